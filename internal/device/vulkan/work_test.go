package vulkan_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan"
)

// A mirror is a slice, and what it should hold.
type mirror struct {
	weft.Slice[byte]
	want []byte
}

func (m mirror) part(lo, n int) mirror { return mirror{m.Slice.Slice(lo, lo+n), m.want[lo : lo+n]} }

// TestRandomWork passes work of every kind from stream to stream, so the validation layer sees every barrier and semaphore.
func TestRandomWork(t *testing.T) {
	const size = 700 << 10 // three pieces of a large copy
	for seed, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			dev, _ := open(t, vulkan.First(t), w)
			source := rand.NewChaCha8([32]byte{byte(seed)})
			random := rand.New(source)
			streams := []*weft.Stream{dev.NewStream(), dev.NewStream(), dev.NewStream(weft.Priority(1))}
			s := streams[0]
			var mirrors []mirror
			for _, fresh := range []func(*weft.Stream, int) weft.Slice[byte]{weft.Make[byte], weft.Make[byte], weft.MakePinned[byte], weft.MakeUnified[byte]} {
				mirrors = append(mirrors, mirror{fresh(s, size), make([]byte, size)})
			}
			for range 600 {
				n := 1 + random.IntN(size>>(5*random.IntN(4)))
				some := func() mirror { return mirrors[random.IntN(len(mirrors))].part(random.IntN(size-n+1), n) }
				switch dst, src := some(), some(); random.IntN(10) {
				case 0:
					next := streams[random.IntN(len(streams))]
					next.Wait(s.Record())
					s = next
				case 1:
					_, _ = source.Read(dst.want) // it never fails
					weft.CopyIn(s, dst.Slice, dst.want)
				case 2:
					wantContents(t, s, src.Slice, src.want)
				case 3:
					i := random.IntN(2)
					mirrors[i].Free()
					mirrors[i] = mirror{weft.Make[byte](s, size), make([]byte, size)}
				case 4:
					g, err := s.Capture(func(s *weft.Stream) { queueOne(s, random, dst, src); queueOne(s, random, src, some()) })
					must(t, err)
					g.Launch(s)
					g.Close()
				default:
					queueOne(s, random, dst, src)
				}
			}
			for _, m := range mirrors {
				wantContents(t, s, m.Slice, m.want)
			}
		})
	}
}

// queueOne queues work that a graph can hold.
func queueOne(s *weft.Stream, random *rand.Rand, dst, src mirror) {
	switch n := dst.Len(); random.IntN(4) {
	case 0:
		weft.Clear(s, dst.Slice)
		clear(dst.want)
	case 1:
		weft.Copy(s, dst.Slice, src.Slice)
		copy(dst.want, src.want)
	case 2:
		rows, from := min(n/5, 1+random.IntN(130)), slices.Clone(src.want) // by regions, or by a kernel
		weft.CopyStrided(s, dst.Slice, weft.Strides{Y: 5}, src.Slice, weft.Strides{Y: 4}, 3, rows)
		for y := range rows {
			copy(dst.want[5*y:][:3], from[4*y:])
		}
	case 3:
		n = min(n, 2000)
		launchAdd(s, weft.Over(n), dst.Slice, 7)
		for i := range n {
			dst.want[i] += 7
		}
	}
}

func TestStridedCopyOfManyRows(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), discrete)
	const rows, planes = 1000, 3
	s, cube, want := dev.NewStream(), make([]int32, 4*rows*planes), make([]int32, rows*planes)
	for i := range want {
		cube[4*i+1], want[i] = int32(i), int32(i)
	}
	column := weft.Make[int32](s, len(want))
	weft.CopyStrided(s, column, weft.Strides{}, weft.Upload(s, cube).Slice(1, len(cube)), weft.Strides{Y: 4, Z: 4 * rows}, 1, rows, planes)
	wantContents(t, s, column, want)
}

func TestLargeCopies(t *testing.T) {
	const size, guard = vulkan.LargeCopy + 4, 16
	dev, backend := open(t, vulkan.First(t), discrete)
	s, want := dev.NewStream(), make([]byte, 2*size+3*guard)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want) // it never fails
	all, probes := mirror{weft.Upload(s, want), want}, backend.Programs()
	for _, c := range []struct {
		name        string
		to, from, n int
		launches    bool
	}{
		{"a smaller one", guard, size + guard, size - 8, false},
		{"an odd length", guard, size + guard, size - 1, false},
		{"an odd place", guard + 1, size + 2*guard, size, false},
		{"words", size + guard + 4, 8, size, true},
		{"vectors", guard, size + 2*guard - 4, size - 4, true},
		{"overlapping upwards", guard + 64, guard, size, true},
		{"overlapping downwards", guard, guard + 64, size, true},
	} {
		dst, src := all.part(c.to, c.n), all.part(c.from, c.n)
		weft.Copy(s, dst.Slice, src.Slice)
		copy(dst.want, src.want)
		wantContents(t, s, all.Slice, want)
		if launched := backend.Programs() > probes; launched != c.launches {
			t.Errorf("%s: a kernel has copied: %v", c.name, launched)
		}
	}

	dst, src := all.part(size+guard, size), all.part(4, size)
	g, err := s.Capture(func(s *weft.Stream) {
		weft.Clear(s, src.part(0, guard).Slice)
		weft.Copy(s, dst.Slice, src.Slice)
	})
	must(t, err)
	defer g.Close()
	g.Launch(s)
	clear(src.want[:guard])
	copy(dst.want, src.want)
	wantContents(t, s, all.Slice, want)
}

func TestABusyStreamGathersItsWork(t *testing.T) {
	dev, backend := open(t, vulkan.First(t), discrete)
	s := dev.NewStream()
	x, values := weft.Make[int32](s, 100), [100]int32{}
	launchSpread(s, weft.Over(100), x, values)
	release := hold(t, s)
	const launches = 640
	for i := range launches {
		values[i%100] = 1 // each launch needs its own copy
		launchSpread(s, weft.Over(100), x, values)
		values[i%100] = 0
	}
	release()
	wantContents(t, s, x, append(slices.Repeat([]int32{7}, 40), slices.Repeat([]int32{6}, 60)...))
	if n := backend.Submissions(); n > launches/16 {
		t.Errorf("%d launches took %d submissions", launches, n)
	}
}

func TestAnEventPassesBeforeTheWorkBehindIt(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), asItIs)
	s := dev.NewStream()
	start, release := s.Record(), hold(t, s)
	end := s.Record()
	hold(t, s)
	release()
	if took, err := end.Since(start); err != nil || took <= 0 {
		t.Errorf("got %v, %v", took, err)
	}
}

func TestEachUseOfABatchHasItsOwnTimes(t *testing.T) {
	const pause = 5 * time.Millisecond
	for _, w := range []way{asItIs, {name: "read by the host", hostTimes: true}} {
		t.Run(w.name, func(t *testing.T) {
			dev, _ := open(t, vulkan.First(t), w)
			s := dev.NewStream()
			for range 4 {
				began := time.Now()
				start := s.Record()
				must(t, start.Sync())
				time.Sleep(pause)
				took, err := s.Record().Since(start)
				if most := time.Since(began); err != nil || took < pause*9/10 || took > most*11/10 {
					t.Fatalf("got %v and %v, want %v to %v", took, err, pause, most)
				}
			}
		})
	}
}

func TestFreedMemoryServesOtherStreamsOnlyLater(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), discrete)
	s, other := dev.NewStream(), dev.NewStream()
	release := hold(t, s)
	x := weft.Make[byte](s, 2<<20)
	address := x.Address()
	x.Free()
	if weft.MakeUninit[byte](other, 2<<20).Address() == address {
		t.Error("another stream got the memory before its work was done")
	}
	if x = weft.Make[byte](s, 2<<20); x.Address() != address {
		t.Error("the stream did not get its own memory again")
	}
	x.Free()
	release()
	if must(t, s.Sync()); weft.MakeUninit[byte](other, 2<<20).Address() != address {
		t.Error("the memory did not go back to the pool")
	}
}

func TestAGridRunsInSeveralDispatches(t *testing.T) {
	dev, _ := open(t, vulkan.First(t).WithGroupLimit(2), asItIs)
	s := dev.NewStream()
	var want []weft.Dim
	for i := range 5 * 4 * 3 {
		want = append(want, weft.Dim{X: i % 5, Y: i / 5 % 4, Z: i / 20})
	}
	out := weft.Make[weft.Dim](s, len(want))
	launchPlace(s, weft.Grid(weft.Dim{X: 5, Y: 4, Z: 3}, weft.Dim{X: 1}), out)
	wantContents(t, s, out, want)
}

func TestGridBarriersOnSeveralQueues(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), discrete)
	blocks := 1
	if p := dev.Properties(); p.GridBarrier {
		blocks = p.Multiprocessors
	}
	start := make([]int32, 32*blocks)
	for i := range start {
		start[i] = int32(i)
	}
	streams, slicesOf := []*weft.Stream{dev.NewStream(), dev.NewStream()}, map[*weft.Stream]weft.Slice[int32]{}
	for _, s := range streams {
		slicesOf[s] = weft.Upload(s, start)
		launchRotate(s, weft.Cover(weft.Dim{X: 32}, len(start)), slicesOf[s])
	}
	for s, x := range slicesOf {
		wantContents(t, s, x, slices.Concat(start[32:], start[:32]))
		launchRotate(s, weft.Cover(weft.Dim{X: 32}, len(start)+1), x)
		wantError(t, s.Sync(), "too many blocks for a grid barrier")
	}
}

func TestAPanicCrossesQueuesAndGraphs(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), discrete)
	s, behind := dev.NewStream(), dev.NewStream()
	x := weft.Make[byte](s, 1)
	g, err := s.Capture(func(s *weft.Stream) { launchAdd(s, weft.Over(2), x, 1) })
	must(t, err)
	for range 2 {
		release := hold(t, s)
		good := s.Record()
		g.Launch(s)
		behind.Wait(s.Record())
		release()
		if p, ok := errors.AsType[*device.Panic](behind.Sync()); !ok || p.Thread[0] != 1 {
			t.Fatalf("got %v, want thread 1's panic", behind.Sync())
		}
		must(t, good.Sync())
		s.Reset()
		behind.Reset()
	}
}

func TestAThousandStreamsHoldNoThreads(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), discrete)
	s := dev.NewStream()
	release := holdLong(t, s)
	held, threads := s.Record(), pprof.Lookup("threadcreate")
	before := threads.Count()
	var queued, ended sync.WaitGroup
	queued.Add(1000)
	for range 1000 {
		ended.Go(func() {
			s := dev.NewStream()
			s.Wait(held)
			queued.Done()
			if err := errors.Join(s.Sync(), s.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	queued.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := held.SyncContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the waiters have nothing to wait for: the event gives %v", err)
	}
	release()
	if ended.Wait(); threads.Count()-before > 2*runtime.GOMAXPROCS(0)+24 {
		t.Errorf("1000 waiters took %d more threads", threads.Count()-before)
	}
}
