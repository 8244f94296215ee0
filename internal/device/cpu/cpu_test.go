package cpu_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *weft.Stream {
	dev, err := weft.OpenNamed("cpu")
	if errors.Is(err, weft.ErrUnsupported) {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, dev.Close()) })
	return dev.NewStream()
}

func eachLevel(t *testing.T, test func(*testing.T, *weft.Stream)) {
	for _, level := range []string{"avx2", "avx512"} {
		t.Run(level, func(t *testing.T) {
			t.Setenv("WEFT_CPU", level)
			test(t, open(t))
		})
	}
}

func TestGoStaysInChargeDuringAKernel(t *testing.T) {
	const endless = 1 << 60
	for name, launch := range map[string]func(*weft.Stream, weft.Slice[uint32]){
		"loop": func(s *weft.Stream, out weft.Slice[uint32]) { launchChurn(s, weft.Over(out.Len()), endless, out) },
		"barriers": func(s *weft.Stream, out weft.Slice[uint32]) {
			launchChurnTogether(s, weft.Cover(weft.Dim{X: 128}, out.Len()), endless, out)
		},
	} {
		t.Run(name, func(t *testing.T) { eachLevel(t, func(t *testing.T, s *weft.Stream) { checkResponsive(t, s, launch) }) })
	}
}

func checkResponsive(t *testing.T, s *weft.Stream, launch func(*weft.Stream, weft.Slice[uint32])) {
	var profile bytes.Buffer
	must(t, pprof.StartCPUProfile(&profile))
	launch(s, weft.Make[uint32](s, 1<<16))

	var collections, delays []time.Duration
	// Other processes may hold up most calls, but a kernel that kept its core would hold up all.
	isPrompt := func() bool { return max(slices.Min(collections), slices.Min(delays)) < 10*time.Millisecond }
	for n := 0; n < 15 || n < 500 && !isPrompt(); n++ {
		const deadline = 10 * time.Millisecond
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), deadline)
		if err := s.SyncContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the deadline", err)
		}
		cancel()
		delays, start = append(delays, time.Since(start)-deadline), time.Now()
		runtime.GC()
		collections = append(collections, time.Since(start))
	}
	pprof.StopCPUProfile()
	slices.Sort(collections)
	slices.Sort(delays)
	t.Logf("a collection takes %v (at most %v), and a deadline is passed by %v (at most %v)",
		collections[len(collections)/2], slices.Max(collections), delays[len(delays)/2], slices.Max(delays))
	if !isPrompt() {
		t.Error("Go has to wait for the kernel")
	}
	unzipped, err := gzip.NewReader(&profile)
	must(t, err)
	samples, err := io.ReadAll(unzipped)
	must(t, err)
	if !bytes.Contains(samples, []byte("runtime._ExternalCode")) {
		t.Error("the profile has no sample of the kernel")
	}
}

func TestSetting(t *testing.T) {
	t.Setenv("WEFT_CPU", "go")
	dev, err := weft.OpenNamed("cpu")
	must(t, err)
	if !strings.Contains(dev.String(), "Go function") {
		t.Errorf("the device is %v", dev)
	}
	s := dev.NewStream()
	out := weft.Make[uint32](s, 1000)
	launchChurn(s, weft.Over(1000), 1, out)
	if got, err := weft.Download(s, out); err != nil || got[999] != 999*999+1 {
		t.Errorf("got %v, %v", got, err)
	}
	must(t, dev.Close())

	t.Setenv("WEFT_CPU", "sse")
	if _, err := weft.Open(); err != nil && !strings.Contains(err.Error(), "WEFT_CPU=sse") {
		t.Errorf("got %v", err)
	}
	if _, err := weft.OpenNamed("cpu"); err == nil {
		t.Error("an unknown setting is ignored")
	}
}

func BenchmarkLaunchAndWait(b *testing.B) {
	s := open(b)
	out := weft.Make[uint32](s, 256)
	for b.Loop() {
		launchChurn(s, weft.Over(256), 1, out)
		must(b, s.Sync())
	}
}

// Slices this large are written past the caches, wherever a gang's address is aligned for that.
func TestLargeOutputs(t *testing.T) {
	host := make([]uint32, 1<<24+70)
	eachLevel(t, func(t *testing.T, s *weft.Stream) {
		for _, skip := range []int{0, 1} {
			clear(host)
			out := weft.Borrow(s, host[skip:])
			launchChurn(s, weft.Over(out.Len()), 1, out)
			must(t, weft.CopyOut(s, host[skip:], out))
			for i, got := range host[skip:] {
				if want := uint32(i*i + 1); got != want {
					t.Fatalf("from element %d on, element %d is %d, want %d", skip, i, got, want)
				}
			}
		}
	})
}
