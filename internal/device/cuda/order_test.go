//go:build linux && (amd64 || arm64) && !weft_nocuda

package cuda_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/demo/kernels"
	"github.com/weft-gpu/weft/internal/race"
)

// launch queues a kernel that keeps its checks, and so can be made to panic.
func (f fake) launch(s *weft.Stream, panics bool) {
	x := weft.Make[float32](s, 1)
	if panics {
		f.variable("panics").Store(1)
	}
	kernels.LaunchAdd(s, weft.Over(2), x, x, x)
}

func wantPanic(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*weft.KernelPanic](err); !ok {
		t.Errorf("got %v, want a kernel's panic", err)
	}
}

func TestMarksTellWhichEventsAPanicPrecedes(t *testing.T) {
	f := loadFake(t)
	dev := f.open()
	source, before, behind := dev.NewStream(), dev.NewStream(), dev.NewStream()
	g, err := source.Capture(func(s *weft.Stream) { f.launch(s, false) })
	must(t, err)
	for _, fail := range []func(){
		func() { f.launch(source, true) },
		func() { f.variable("panics").Store(1); g.Launch(source) },
	} {
		f.launch(source, false)
		good := source.Record()
		fail()
		bad := source.Record()
		before.Wait(good)
		behind.Wait(bad)
		source.Reset()
		must(t, errors.Join(before.Sync(), good.Sync(), source.Sync()))
		wantPanic(t, behind.Sync())
		wantPanic(t, bad.Sync())
		behind.Reset()
	}
}

func TestAStreamThatNeverWaitsKeepsFewEvents(t *testing.T) {
	f := loadFake(t)
	dev := f.open()
	a, b := dev.NewStream(), dev.NewStream()
	f.launch(a, false)
	for i := range 20_000 {
		b.Wait(a.Record())
		a.Wait(b.Record())
		if i%1000 == 0 {
			runtime.GC()
		}
	}
	if n := f.variable("objects").Load(); n > 20_000 {
		t.Errorf("40000 events have left %d objects in the driver", n)
	}
}

func TestAGraphIsBuiltOnceForStreamsThatComeAndGo(t *testing.T) {
	f := loadFake(t)
	dev := f.open()
	s := dev.NewStream()
	x := weft.Make[float32](s, 8)
	launch := func(s *weft.Stream) { kernels.LaunchAdd(s, weft.Over(8), x, x, x) }
	g, err := s.Capture(launch)
	must(t, errors.Join(err, s.Close()))
	for range 5 {
		s := dev.NewStream()
		g.Launch(s)
		must(t, errors.Join(s.Close(), g.Update(0, launch)))
	}
	if built, patched := f.variable("instances").Load(), f.variable("patches").Load(); built != 1 || patched != 4 {
		t.Errorf("the graph was built %d times and patched %d times, want 1 and 4", built, patched)
	}
	s = dev.NewStream()
	g.Launch(s)
	if n := testing.AllocsPerRun(10, func() { g.Launch(s) }); n > 0 && !race.Enabled { // which empties pools at random
		t.Errorf("a graph's launch allocates %v times", n)
	}
}

// Under -race, this also checks the compiling of several kernels at once.
func TestAGraphOfSeveralKernelsIsBuilt(t *testing.T) {
	f := loadFake(t)
	s := f.open().NewStream()
	x, a, b := weft.Make[float32](s, 8), weft.Make[uint32](s, 8), weft.Make[uint32](s, 8)
	g, err := s.Capture(func(s *weft.Stream) {
		for range 2 {
			kernels.LaunchAdd(s, weft.Over(8), x, x, x)
			kernels.LaunchBlur(s, weft.Over(4, 2), a, b, 4, 2)
			kernels.LaunchEdges(s, weft.Over(4, 2), b, a, 4, 2)
		}
	})
	must(t, err)
	g.Launch(s)
	must(t, s.Sync())
	if built := f.variable("instances").Load(); built != 1 {
		t.Errorf("the graph was built %d times", built)
	}
}

func TestAFreedBlockIsTakenAgainWithoutACall(t *testing.T) {
	f := loadFake(t)
	s := f.open().NewStream()
	for range 10 {
		x := weft.Make[byte](s, 100)
		wantContents(t, s, x, make([]byte, 100))
		weft.CopyIn(s, x, noise(100))
		x.Free()
	}
	if n := f.variable("allocations").Load(); n != 1 {
		t.Errorf("the driver was asked for %d blocks", n)
	}
}

func TestSmallBlocksAreZeroedInBatches(t *testing.T) {
	f := loadFake(t)
	dev := f.open()
	s, busy := dev.NewStream(), dev.NewStream()
	zeroings := func(makes int) int32 {
		f.variable("zeroings").Store(0)
		for i := range makes {
			n := 100 + i%3
			x := weft.Make[byte](s, n)
			wantContents(t, s, x, make([]byte, n))
			weft.CopyIn(s, x, noise(n))
			x.Free()
			must(t, s.Sync())
		}
		return f.variable("zeroings").Load()
	}
	f.launch(busy, false)
	if n := zeroings(1200); n < 1200 {
		t.Errorf("%d calls zeroed 1200 blocks, so a module was loaded while a kernel ran", n)
	}
	must(t, busy.Sync())
	zeroings(100)
	free, before := f.variable("memory").Load(), f.variable("allocations").Load()
	if n, blocks := zeroings(320), f.variable("allocations").Load()-before; n > 30 || blocks > 3 {
		t.Errorf("320 slices took %d calls to zero, and %d new blocks", n, blocks)
	}
	if dev.Trim(); f.variable("memory").Load() < free+1600 {
		t.Error("Trim has left the spare blocks")
	}
	_, err := s.Handle()
	must(t, err)
	if n := zeroings(50); n != 50 {
		t.Errorf("a stream that another library may capture had %d memsets for 50 slices", n)
	}
}

func TestPrioritiesTakeTheDriversSign(t *testing.T) {
	f := loadFake(t)
	f.open().NewStream(weft.Priority(2))
	if got := f.variable("priority").Load(); got != -2 {
		t.Errorf("the driver got priority %d", got)
	}
}

func TestCopiesBetweenTwoGPUsAndTheHost(t *testing.T) {
	f := loadFake(t)
	f.variable("devices").Store(2)
	streams := []*weft.Stream{f.open().NewStream()}
	for _, name := range []string{"cuda:1", "cpu"} {
		dev, err := weft.OpenNamed(name)
		must(t, err)
		defer dev.Close()
		streams = append(streams, dev.NewStream())
	}
	const n = 100_000
	for _, from := range streams {
		for _, to := range streams {
			for _, s := range []*weft.Stream{from, to} {
				src, dst := weft.Upload(from, noise(n)), weft.Make[byte](to, n)
				s.Wait(from.Record())
				s.Wait(to.Record())
				weft.CopyPeer(s, dst, src)
				src.Free()
				to.Wait(s.Record())
				wantContents(t, to, dst, noise(n))
			}
		}
	}
}

// BenchmarkMakeFree times Weft's own part of an allocation.
func BenchmarkMakeFree(b *testing.B) {
	s := loadFake(b).open().NewStream()
	for i := 0; b.Loop(); i++ {
		if weft.Make[float32](s, 16).Free(); i%1000 == 0 {
			must(b, s.Sync())
		}
	}
}
