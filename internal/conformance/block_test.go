package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

// treeSum has threads that return while the others go on to more barriers.
//
//weft:kernel
func treeSum(t kernel.Thread, in, out []int64) {
	part, me := kernel.Shared[[128]int64](t), t.Index().X
	if t.Global() >= len(in) {
		return // its part stays zero
	}
	part[me] = in[t.Global()]
	for step := 64; step > 0; step /= 2 {
		if me >= step {
			return
		}
		t.Sync()
		part[me] += part[me+step]
	}
	out[t.Block().X] = part[0]
}

func TestBarriersWithReturnedThreads(t *testing.T) {
	each(t, func(r *trial) {
		for _, threads := range []int{128, 100, 33, 1} {
			in := random[int64](3*threads-threads/2, -1<<40, 1<<40)
			want := make([]int64, 3)
			for i, v := range in {
				want[i/threads] += v
			}
			out := zeros[int64](r, 3)
			launchTreeSum(r.s, grid(3, threads), upload(r, in), out)
			expect(r, fmt.Sprint("with ", threads, " threads, out"), out, want...)
		}
	})
}

//weft:kernel
func transposeTiles(t kernel.Thread, width, height int, in, out []float32) {
	const side = 16
	tile, me, block := kernel.SharedUninit[[side][side + 1]float32](t), t.Index(), t.Block()
	if x, y := t.Global2(); x < width && y < height {
		tile[me.Y][me.X] = in[y*width+x]
	}
	t.Sync()
	if x, y := block.Y*side+me.X, block.X*side+me.Y; x < height && y < width {
		out[y*height+x] = tile[me.X][me.Y]
	}
}

func TestSharedTile(t *testing.T) {
	const width, height = 37, 21
	in := random[float32](width*height, 0, 1e6)
	each(t, func(r *trial) {
		out := zeros[float32](r, len(in))
		launchTransposeTiles(r.s, weft.Cover(weft.Dim{X: 16, Y: 16}, width, height), width, height, upload(r, in), out)
		expect(r, "out", out, tabulate(len(in), func(i int) float32 { return in[i%height*width+i/height] })...)
	})
}

func scratch[T any](t kernel.Thread, n int) []T { return kernel.SharedSlice[T](t, n) }

func tally(t kernel.Thread) *int32 { return kernel.Shared[int32](t) }

// sharedKinds dirties all its shared memory, so that a later block on the same processor shows
// whether it was zeroed again.
//
//weft:kernel
func sharedKinds(t kernel.Thread, extra int, out []trace) {
	me, n := t.Index().X, t.BlockDim().X
	odd, wide := scratch[uint8](t, n+extra), scratch[int64](t, n)
	first, second := tally(t), tally(t)
	mixed, raw := kernel.Shared[[3]particle](t), kernel.SharedSliceUninit[int16](t, 2*n)

	var h trace
	h.step(int(odd[len(odd)-1-me]) + int(wide[me]) + int(*first+*second) + mixed[me%3].y)
	t.Sync()
	odd[len(odd)-1-me], wide[me], raw[2*me] = uint8(me+1), -1-int64(me), int16(t.Global())
	kernel.AtomicAdd(first, 1)
	kernel.AtomicAdd(second, 100)
	if me < 3 {
		mixed[me] = particle{-1, point{me, t.Block().X}}
	}
	t.Sync()
	other := (me + 5) % n
	h.step(int(odd[extra+other]) + int(wide[other])<<8 + int(raw[2*other])<<16)
	h.step(int(*first)<<16 + int(*second) + mixed[me%3].dot(point{3, 5}))
	h.step(len(odd)<<16 + cap(raw))
	out[t.Global()] = h
}

func TestSharedMemory(t *testing.T) {
	agree(t, func(r *trial) {
		launchSharedKinds(r.s, grid(3, 70), 3, zeros[trace](r, 3*70))
	})
}

// This has more large blocks than a GPU holds at once.
func TestMuchSharedMemory(t *testing.T) {
	for _, extra := range []int{30_001, 60_001} { // within what Vulkan's drivers give, and beyond the 48 KiB that CUDA gives unasked
		agree(t, func(r *trial) {
			if extra > 48<<10 && r.on("vulkan") {
				r.Skip("Vulkan's drivers have less")
			}
			launchSharedKinds(r.s, grid(500, 7), extra, zeros[trace](r, 500*7))
		})
	}
}

func TestImpossibleSharedMemory(t *testing.T) {
	each(t, func(r *trial) {
		for _, extra := range []int{1 << 20, 1 << 32, 1 << 62, -100} {
			launchSharedKinds(r.s, grid(1, 8), extra, zeros[trace](r, 8))
			if err := r.wait(); !strings.Contains(fmt.Sprint(err), "shared memory") {
				r.Errorf("with %d more bytes, got %v, want an error about shared memory", extra, err)
			}
			r.s.Reset()
		}
	})
}

// relax runs until the block agrees that nothing has changed, through global memory.
//
//weft:kernel
func relax(t kernel.Thread, heights []int32, rounds []int) {
	i, n := t.Global(), t.BlockDim().X
	left := i - t.Index().X + (t.Index().X+n-1)%n
	for {
		next := min(heights[i], heights[left]+1)
		changed := t.SyncCount(next != heights[i])
		rounds[i] += 1000 + changed
		if changed == 0 {
			return
		}
		heights[i] = next
		t.Sync()
	}
}

func TestBarrierOrdersGlobalMemory(t *testing.T) {
	agree(t, func(r *trial) {
		launchRelax(r.s, grid(2, 75), upload(r, random[int32](150, 0, 300)), zeros[int](r, 150))
	})
}

type votes struct {
	ballot, live     uint32
	any, all, unless bool
	count            int
	neighbour        int32
}

// rank counts the threads before t in its block.
func rank(t kernel.Thread) int { return t.Warp()*32 + t.Lane() }

//weft:kernel
func vote(t kernel.Thread, gone uint32, out []votes) {
	mail, me := kernel.Shared[[96]int32](t), rank(t)
	if gone>>t.Lane()&1 != 0 {
		return
	}
	o := &out[me]
	o.ballot, o.live = kernel.Ballot(t, me%3 == 0), kernel.Ballot(t, true)
	o.any, o.all, o.unless = kernel.Any(t, me == 37), kernel.All(t, me != 37), kernel.All(t, gone>>t.Lane()&1 == 0)
	o.count = t.SyncCount(me%2 == 1)
	if t.Warp() != 1 { // warps may part ways
		mail[me] = int32(me)
		t.SyncWarp()
		o.neighbour = mail[me^1]
	}
}

// eachWarpShape calls launch with whole and partial warps, and masks of lanes that return at once.
func eachWarpShape(launch func(config weft.Config, threads int, gone uint32)) {
	for _, size := range []weft.Dim{{X: 64, Y: 1}, {X: 45, Y: 1}, {X: 7, Y: 10}} {
		for _, gone := range []uint32{0, 1, 0xffff0000, 0xa5a5a5a5, ^uint32(1 << 5)} {
			launch(weft.Grid(weft.Dim{X: 1}, size), size.X*size.Y, gone)
		}
	}
}

func TestVotes(t *testing.T) {
	agree(t, func(r *trial) {
		eachWarpShape(func(config weft.Config, threads int, gone uint32) {
			launchVote(r.s, config, gone, zeros[votes](r, threads))
		})
		out := zeros[votes](r, 40)
		launchVote(r.s, grid(1, 40), 1<<1, out)
		expect(r, "thread 0", out.Slice(0, 1), votes{0x49249249, 0xfffffffd, false, true, true, 18, 0})
		expect(r, "thread 39", out.Slice(39, 40), votes{0x90, 0xfd, true, false, true, 18, 0})
	})
}

type shuffles[T number] struct {
	from, up, down, xor  [3]T
	sum, least, greatest T
	prefix               T
}

//weft:kernel
func shuffle[T number](t kernel.Thread, gone uint32, in []T, out []shuffles[T]) {
	if gone>>t.Lane()&1 != 0 {
		return
	}
	v, o := in[rank(t)], &out[rank(t)]
	for i, n := range [3]int{3, t.Lane()*5 - 7, 32} {
		o.from[i], o.xor[i] = kernel.Shuffle(t, v, n), kernel.ShuffleXor(t, v, n)
		o.up[i], o.down[i] = kernel.ShuffleUp(t, v, n), kernel.ShuffleDown(t, v, n)
	}
	o.sum, o.least, o.greatest = kernel.WarpSum(t, v), kernel.WarpMin(t, v), kernel.WarpMax(t, v)
	for step := 1; step < 32; step *= 2 {
		if below := kernel.ShuffleUp(t, v, step); t.Lane() >= step {
			v += below
		}
	}
	o.prefix = v
}

func checkShuffles[T number](t *testing.T, value func(i int) T) {
	agree(t, func(r *trial) {
		in := upload(r, tabulate(70, value))
		eachWarpShape(func(config weft.Config, threads int, gone uint32) {
			launchShuffle(r.s, config, gone, in, zeros[shuffles[T]](r, threads))
		})
		out := zeros[shuffles[T]](r, 6)
		launchShuffle(r.s, grid(1, 6), 0, upload(r, []T{1, 2, 3, 4, 5, 6}), out)
		expect(r, "lane 4 of 6", out.Slice(4, 5), shuffles[T]{[3]T{4, 0, 1}, [3]T{2, 5, 5}, [3]T{0, 0, 5}, [3]T{0, 0, 5}, 21, 1, 6, 15})
	})
}

func TestShuffles(t *testing.T) {
	t.Run("int8", func(t *testing.T) { checkShuffles(t, func(i int) int8 { return int8(i*37 + 1) }) })
	t.Run("uint32", func(t *testing.T) { checkShuffles(t, func(i int) uint32 { return uint32(i+1) * 0x9e3779b1 }) })
	t.Run("int", func(t *testing.T) { checkShuffles(t, func(i int) int { return (i + 1) * 0x1e3779b97f4a7c15 }) })
	t.Run("float32", func(t *testing.T) { checkShuffles(t, func(i int) float32 { return 1 / float32(2*i-41) }) })
	t.Run("float64", func(t *testing.T) { checkShuffles(t, func(i int) float64 { return 1 / float64(2*i-41) }) })
}

// reconverge has lanes that leave a loop at different times, and must all be back for the vote.
//
//weft:kernel
func reconverge(t kernel.Thread, out [][2]int) {
	h := loops(t.Global())
	if h%5 == 0 {
		return
	}
	out[t.Global()] = [2]int{int(kernel.Ballot(t, h%2 == 0)), kernel.WarpSum(t, int(h))}
}

func TestLanesMeetAfterDiverging(t *testing.T) {
	agree(t, func(r *trial) { launchReconverge(r.s, grid(2, 80), zeros[[2]int](r, 160)) })
}

// keepArrays reads arrays at indices that only the launch knows, several barriers after it has written them.
//
//weft:kernel
func keepArrays(t kernel.Thread, n int, early [3]int32, out []int32) {
	i := t.Index().Y*t.BlockDim().X + t.Index().X
	if i < n { //weft:ignore the others reach no barrier
		least := kernel.WarpMin(t, int32(i))
		t.Sync()
		late := [4]int32{least, int32(i), out[i], 7}
		t.Sync()
		out[i] = 1000*early[(n&7)%3] + late[(t.Block().X+n)%4]
	}
	out[i]++ // the others do not just return, so Vulkan takes a state machine
}

// keepArgument indexes an array among arguments that are too large for Vulkan's push constants.
//
//weft:kernel
func keepArgument(t kernel.Thread, n int, _ [8]int, kept [3]int32, _ [10]int, out []uint64) {
	size := t.BlockDim().X * t.BlockDim().Y
	i := t.Block().X*size + t.Index().Y*t.BlockDim().X + t.Index().X
	_, _ = kernel.SharedSlice[float32](t, size), kernel.Shared[[5]uint64](t)
	if i < n { //weft:ignore the others reach no barrier
		t.Sync()
		t.Sync()
		out[i] = uint64(i)*31 + uint64(kept[(n&7)%3])
	}
	out[i]++
}

func TestArraysOutlastBarriers(t *testing.T) {
	agree(t, func(r *trial) {
		block, array := weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 8, Y: 6}), [3]int32{3, -5, 11}
		for _, n := range []int{48, 41, 34} {
			launchKeepArrays(r.s, block, n, array, zeros[int32](r, 48))
			launchKeepArgument(r.s, block, n, [8]int{}, array, [10]int{}, zeros[uint64](r, 48))
		}
	})
}

//weft:kernel
func diverge(t kernel.Thread, barriers bool, out []uint32) {
	switch low := t.Index().X < 16; {
	case barriers && low: //weft:ignore a planted fault
		t.Sync()
		out[0] = 1
	case barriers: //weft:ignore a planted fault
		out[1] = 1
		t.Sync()
	case low: //weft:ignore a planted fault
		out[0] = kernel.Ballot(t, true)
	default:
		out[1] = kernel.Shuffle(t, out[2], 0)
	}
}

func TestDivergenceIsReported(t *testing.T) {
	each(t, func(r *trial) {
		if !r.on("debug") && !r.on("sim") {
			r.Skip("only debug and sim look for it")
		}
		for barriers, want := range map[bool]string{true: "same Sync", false: "same warp operation"} {
			launchDiverge(r.s, grid(1, 17), barriers, zeros[uint32](r, 3))
			if err := fmt.Sprint(r.wait()); !strings.Contains(err, want) || !strings.Contains(err, "block_test.go:") {
				r.Errorf("got %s, want an error with a line and %q", err, want)
			}
			r.s.Reset()
		}
	})
}
