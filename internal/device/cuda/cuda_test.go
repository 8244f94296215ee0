//go:build linux && (amd64 || arm64) && !weft_nocuda

package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device/cuda"
	"github.com/weft-gpu/weft/internal/devices"
	"github.com/weft-gpu/weft/internal/devtime"
)

func TestMissingGPUIsExplained(t *testing.T) {
	t.Setenv("WEFT_DEVICE", "")
	check := func(t *testing.T, reason string) {
		wantError(t, devices.List()[0].Missing, reason)
		_, err := weft.OpenNamed("cuda")
		wantError(t, err, reason)
		dev, err := weft.Open()
		if must(t, err); dev.Name() != "cpu" && !strings.HasPrefix(dev.Name(), "vulkan") {
			t.Errorf("Open gives %v, want cpu, or a real GPU through Vulkan", dev)
		}
		must(t, dev.Close())
	}
	cuda.UseDriver(t, "/nonexistent/libcuda.so.1")
	check(t, "no NVIDIA driver")
	for _, c := range []struct {
		variable string
		value    int32
		reason   string
	}{
		{"version", 11080, "driver is too old: it has CUDA 11.8"},
		{"init_result", 100, "no GPU"},
		{"init_result", 803, "different versions"},
		{"major", 6, "Fake GPU has compute capability 6.0"},
	} {
		loadFake(t).variable(c.variable).Store(c.value)
		check(t, c.reason)
	}
}

func TestBrokenGPUIsNoReasonToFallBack(t *testing.T) {
	t.Setenv("WEFT_DEVICE", "")
	f := loadFake(t)
	if gpu := devices.List()[0]; !gpu.Default || gpu.Description != "Fake GPU, sm_90, 1.0 GiB, CUDA 12.4" {
		t.Errorf("the first device is %+v", gpu)
	}
	_, err := weft.OpenNamed("cuda:1")
	wantError(t, err, "the last is cuda:0")

	f.variable("memory").Store(0)
	if _, err := weft.Open(); !errors.Is(err, weft.ErrOutOfMemory) || f.variable("objects").Load() != 0 {
		t.Errorf("got %v with %d objects left, want ErrOutOfMemory and none", err, f.variable("objects").Load())
	}
}

// withAndWithoutPools runs test on a GPU with the stream-ordered allocator, and on one without it.
func withAndWithoutPools(t *testing.T, test func(t *testing.T, f fake, dev *weft.Device)) {
	for pools, name := range []string{"plain", "pools"} {
		t.Run(name, func(t *testing.T) {
			f := loadFake(t)
			f.variable("pools").Store(int32(pools))
			test(t, f, f.open())
		})
	}
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return data
}

func wantContents(t *testing.T, s *weft.Stream, x weft.Slice[byte], want []byte) {
	t.Helper()
	if got, err := weft.Download(s, x); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes came back changed (error: %v)", len(want), err)
	}
}

func TestCopies(t *testing.T) {
	withAndWithoutPools(t, func(t *testing.T, _ fake, dev *weft.Device) {
		var all sync.WaitGroup
		for _, n := range []int{2, 4000, 4097, 64 << 10, 64<<10 + 1, 1<<20 + 3, 33 << 20} {
			all.Go(func() {
				s := dev.NewStream()
				wantContents(t, s, weft.Make[byte](s, n), make([]byte, n))
				host := noise(n)
				x := weft.Upload(s, host)
				clear(host)
				weft.Copy(s, x.Slice(1, n), x.Slice(0, n-1))
				weft.Copy(s, x.Slice(0, n-2), x.Slice(2, n))
				want := noise(n)
				copy(want[1:], want)
				copy(want, want[2:])
				wantContents(t, s, x, want)
			})
		}
		all.Wait()
	})
}

func TestFreeWaitsForOtherStreams(t *testing.T) {
	withAndWithoutPools(t, func(t *testing.T, _ fake, dev *weft.Device) {
		maker, user := dev.NewStream(), dev.NewStream()
		x, y := weft.Upload(maker, noise(100)), weft.Make[byte](maker, 100)
		must(t, maker.Sync())
		weft.Copy(user, y, x)
		x.Free()
		must(t, maker.Close())
		wantContents(t, user, y, noise(100))
	})
}

func TestFullGPUCollectsAndRetries(t *testing.T) {
	withAndWithoutPools(t, func(t *testing.T, f fake, dev *weft.Device) {
		const size = 1 << 20
		f.variable("memory").Store(2 * size)
		s := dev.NewStream()
		kept := weft.Make[byte](s, size)
		for range 5 {
			other := dev.NewStream()
			weft.Make[byte](other, size)
			must(t, other.Sync())
		}
		weft.Make[byte](s, size+1)
		if err := s.Sync(); !errors.Is(err, weft.ErrOutOfMemory) {
			t.Errorf("got %v, want ErrOutOfMemory", err)
		}
		s.Reset()
		wantContents(t, s, kept, make([]byte, size))
	})
}

func TestWaitersOnManyStreamsHoldNoThreads(t *testing.T) {
	f := loadFake(t)
	dev := f.open()
	f.variable("stalled").Store(1)
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	var ended sync.WaitGroup
	for i := range 1000 {
		s := dev.NewStream()
		x := weft.Upload(s, []byte{byte(i)})
		ended.Go(func() { wantContents(t, s, x, []byte{byte(i)}) })
	}
	s := dev.NewStream()
	weft.Make[byte](s, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.SyncContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	f.variable("stalled").Store(0)
	ended.Wait()
	if made := threads.Count() - before; made > 2*runtime.GOMAXPROCS(0)+100 {
		t.Errorf("1000 waiters took %d more threads", made)
	}
}

func TestLostContextOutlastsReset(t *testing.T) {
	f := loadFake(t)
	s := f.open().NewStream()
	weft.Make[byte](s, 1)
	f.variable("failure").Store(700)
	wantError(t, s.Sync(), "context is lost")
	s.Reset()
	wantError(t, s.Sync(), "context is lost")
}

func TestMeasureReadsTheGPUsClock(t *testing.T) {
	s := loadFake(t).open().NewStream()
	elapsed, err := devtime.Measure(s, func() { weft.Make[byte](s, 1) })
	if err != nil || elapsed != 1500*time.Microsecond {
		t.Errorf("got %v, %v, want the stand-in's 1.5ms", elapsed, err)
	}
}
