package debug

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/kernel"
)

// What every device must do is in internal/conformance. These tests are for what only debug does.

func grid(blocks, threads int, body func(kernel.Thread)) *device.Launch {
	return &device.Launch{
		Kernel: &device.Kernel{Name: "k"}, Grid: [3]int{blocks, 1, 1}, Block: [3]int{threads, 1, 1}, Body: body,
	}
}

func mustRun(t testing.TB, l *device.Launch) {
	t.Helper()
	if err := run(t.Context(), l); err != nil {
		t.Fatal(err)
	}
}

// below returns the position of the line n after its call.
func below(n int) string {
	_, file, line, _ := runtime.Caller(1)
	return position{file, line + n}.String()
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestOverRunsExactlyItsExtent(t *testing.T) {
	var visits [3][5][7]int32
	l := grid(0, 0, func(t kernel.Thread) {
		x, y, z := t.Global3()
		visits[z][y][x]++
	})
	l.Grid, l.Block, l.Over, l.Extent = [3]int{2, 3, 2}, [3]int{4, 2, 2}, true, [3]int{7, 5, 3}
	mustRun(t, l)
	if got := fmt.Sprint(visits); strings.Count(got, "1") != 3*5*7 {
		t.Errorf("visits = %s, want all 1", got)
	}
}

func TestOrderIsDeterministic(t *testing.T) {
	order := func() []int32 {
		var next int32
		log := make([]int32, 2*40*100)
		mustRun(t, grid(2, 40, func(t kernel.Thread) {
			for range 100 {
				log[kernel.AtomicAdd(&next, 1)] = int32(t.Global())
			}
		}))
		return log
	}
	want := order()
	var launches sync.WaitGroup
	for range 4 {
		launches.Go(func() {
			if !slices.Equal(order(), want) {
				t.Error("concurrent launches ran their threads in another order")
			}
		})
	}
	launches.Wait()
}

func barrier(t kernel.Thread) { t.Sync() }

func TestDivergenceNamesBothLines(t *testing.T) {
	first, second := below(3), below(5)
	wantError(t, run(t.Context(), grid(1, 64, func(t kernel.Thread) {
		if t.Warp() == 0 {
			t.Sync()
		} else {
			t.Sync()
		}
	})), first, second, "thread [32 0 0]", "same Sync")

	first, second = below(3), below(5)
	wantError(t, run(t.Context(), grid(1, 64, func(t kernel.Thread) {
		if t.Lane() < 5 {
			kernel.WarpSum(t, 1)
		} else {
			t.Sync()
		}
	})), first, second, "thread [5 0 0]", "same warp operation")

	first, second = below(3), below(5)
	wantError(t, run(t.Context(), grid(1, 2, func(t kernel.Thread) {
		if t.Lane() == 0 {
			barrier(t)
		} else {
			barrier(t)
		}
	})), "called from "+first, "called from "+second)

	wantError(t, run(t.Context(), grid(1, 2, func(t kernel.Thread) {
		_ = t.Lane() == 0 && kernel.Any(t, true) || kernel.Any(t, true)
	})), "another call on that line")
}

func counter(t kernel.Thread) *int32 { return kernel.Shared[int32](t) }

//go:noinline
func counterNotInlined(t kernel.Thread) *int32 { return counter(t) }

func TestSharedIsOneAllocationForEachCallPath(t *testing.T) {
	var got [2][3][4]*int32
	mustRun(t, grid(2, 3, func(t kernel.Thread) {
		got[t.Block().X][t.Index().X] = [4]*int32{counter(t), counter(t), counterNotInlined(t), counterNotInlined(t)}
	}))
	distinct := map[*int32]bool{}
	for _, block := range got {
		if block[0] != block[1] || block[0] != block[2] {
			t.Errorf("the threads of a block got different memory: %v", block)
		}
		for _, p := range block[0] {
			distinct[p] = true
		}
	}
	if len(distinct) != 8 {
		t.Errorf("2 blocks with 4 calls got %d allocations", len(distinct))
	}
}

func TestSharedUninitIsJunk(t *testing.T) {
	var narrow float32
	var wide float64
	mustRun(t, grid(1, 1, func(t kernel.Thread) {
		narrow, wide = kernel.SharedUninit[[3]float32](t)[2], kernel.SharedSliceUninit[float64](t, 2)[1]
	}))
	if !math.IsNaN(float64(narrow)) || !math.IsNaN(wide) {
		t.Errorf("got %v and %v, want NaNs", narrow, wide)
	}
}

func TestSharedSizes(t *testing.T) {
	at := below(4)
	launch := func(length func(t kernel.Thread) int) error {
		return run(t.Context(), grid(2, 2, func(t kernel.Thread) {
			kernel.Shared[[1024]byte](t)
			kernel.SharedSlice[int32](t, length(t))
		}))
	}
	for _, n := range []int{0, 226 << 8} {
		if err := launch(func(kernel.Thread) int { return n }); err != nil {
			t.Errorf("length %d: %v", n, err)
		}
	}
	wantError(t, launch(func(kernel.Thread) int { return 226<<8 + 1 }), at, "shared memory", "232452 bytes", "232448")
	wantError(t, launch(func(kernel.Thread) int { return math.MaxInt }), at, "shared memory", fmt.Sprint(math.MaxInt))
	wantError(t, launch(func(kernel.Thread) int { return -3 }), at, "shared memory", "-3")
	wantError(t, launch(func(t kernel.Thread) int { return 5 + t.Index().X }), at, "shared memory", "5 for one and 6")
	wantError(t, launch(func(t kernel.Thread) int { return 7 + t.Block().X }), at, "shared memory", "7 for one and 8")
}

func TestPanicIsReportedInUserCode(t *testing.T) {
	var zero uint
	at := below(3)
	err := run(t.Context(), grid(3, 70, func(t kernel.Thread) {
		if t.Sync(); t.Global() == 100 {
			bits.Div(0, 1, zero)
		}
		t.Sync()
	}))
	p, ok := errors.AsType[*device.Panic](err)
	if !ok || (position{p.File, p.Line}).String() != at || p.Block != [3]int{1} || p.Thread != [3]int{30} ||
		p.Message != "runtime error: integer divide by zero" {
		t.Errorf("got %#v, want a division by zero in thread 30 of block 1 at %s", err, at)
	}

	at = below(1)
	wantError(t, run(t.Context(), grid(1, 1, func(kernel.Thread) { kernel.AtomicAdd((*int32)(nil), 1) })), at, "nil pointer")
}

func TestPanicMessage(t *testing.T) {
	type (
		code  int8
		text  string
		phase complex64
		pair  struct{ a, b int }
	)
	for want, v := range map[string]any{
		"plain": "plain", "-7": -7, "true": true, "1e+06": 1e6, "0.1": float32(0.1), "(1-2i)": 1 - 2i,
		"failed": errors.New("failed"), "1s": time.Second,
		"debug.code(3)": code(3), `debug.text("a")`: text("a"), "debug.phase(0+1i)": phase(1i), "(debug.pair) {1 2}": pair{1, 2},
	} {
		if got := panicMessage(v); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTrimmedFileNames(t *testing.T) {
	m := sourceMap{weft: "github.com/weft-gpu/weft@v1.0.0/", modules: []string{"app", "lib"}}
	for file, want := range map[string]bool{
		"math/bits/bits.go": true, "<autogenerated>": true, m.weft + "kernel/warp.go": true,
		m.weft + "par/scan.go": false, "app/main.go": false, "lib@v0.0.0/lib.go": false, "./main.go": false,
	} {
		if got := m.isLibrary(file); got != want {
			t.Errorf("isLibrary(%q) = %v", file, got)
		}
	}
}

func TestSpinningEnds(t *testing.T) {
	before := runtime.NumGoroutine()
	var never int32
	spin := func(t kernel.Thread) {
		if t.Global() == 9 {
			panic("the last thread gives up")
		}
		for kernel.AtomicLoad(&never) == 0 {
		}
	}
	wantError(t, run(t.Context(), grid(1, 10, spin)), "the last thread gives up")

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := run(ctx, grid(1, 9, spin)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	for deadline := time.Now().Add(5 * time.Second); runtime.NumGoroutine() > before; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines were left behind", runtime.NumGoroutine()-before)
		}
	}
}

func BenchmarkMillionThreads(b *testing.B) {
	x := make([]float32, 1<<20)
	for b.Loop() {
		mustRun(b, grid(len(x)/256, 256, func(t kernel.Thread) { x[t.Global()]++ }))
	}
}

func BenchmarkMillionAtomics(b *testing.B) {
	var n int32
	for b.Loop() {
		mustRun(b, grid(4096, 256, func(kernel.Thread) { kernel.AtomicAdd(&n, 1) }))
	}
}

func BenchmarkMillionSyncs(b *testing.B) {
	for b.Loop() {
		mustRun(b, grid(256, 256, func(t kernel.Thread) {
			for range 16 {
				t.Sync()
			}
		}))
	}
}
