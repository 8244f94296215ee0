package spirv_test

import (
	"math"

	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/tile"
)

//go:generate go tool weft generate

// An exercise is three operands, and what the operations that must round correctly give for them.
type exercise[T float32 | float64] struct{ x, y, z, quotient, root, fused T }

func (e *exercise[T]) divide() { e.quotient = e.x / e.y }

func solveSingle(e *exercise[float32]) {
	e.divide()
	e.root, e.fused = kernel.Sqrt(e.x), kernel.FMA(e.x, e.y, e.z)
}

func solveDouble(e *exercise[float64]) {
	e.divide()
	e.root, e.fused = math.Sqrt(e.x), math.FMA(e.x, e.y, e.z)
}

//weft:kernel
func singles(t kernel.Thread, all []exercise[float32]) { solveSingle(&all[t.Global()]) }

//weft:kernel
func doubles(t kernel.Thread, all []exercise[float64]) {
	solveDouble(&all[t.Global()])
}

// thin has threads that return while the others go on through a loop whose length only memory tells,
// and then through one that ends only as they return.
//
//weft:kernel
func thin(t kernel.Thread, turns, out []int32) {
	me := t.Index().X
	if me%3 == 0 {
		return
	}
	bytes := kernel.Shared[[64]uint8](t)
	for range turns[t.Block().X] {
		bytes[me] += uint8(me)
		t.Sync()
		out[t.Global()] += int32(bytes[(me+1)%64])
		t.Sync()
	}
	for turn := 0; ; turn++ {
		out[t.Global()] += int32(t.SyncCount(true)) + kernel.ShuffleXor(t, int32(turn), 1)
		if turn == me%5 {
			return
		}
	}
}

// guard has threads that return before each of its barriers, and out of a loop around one.
//
//weft:kernel
func guard(t kernel.Thread, n int, out []int32) {
	me, shared := t.Index().X, kernel.Shared[[64]int32](t)
	if me >= n {
		return
	}
	shared[me] = int32(me)
	t.Sync()
	if me%5 != 0 {
		out[t.Global()] = shared[me/2]
		t.Sync()
		if me%7 == 0 {
			out[t.Global()]++
			return
		}
		for range me % 4 {
			out[t.Global()] += int32(t.SyncCount(true))
		}
	}
}

// part has warps that take different numbers of turns, and lanes that come to one barrier in different turns.
//
//weft:kernel
func part(t kernel.Thread, out []int32) {
	sum := int32(t.Lane())
	for range 1 + 2*t.Warp() {
		sum += kernel.ShuffleDown(t, sum, 3) + int32(kernel.Ballot(t, sum%2 == 0)&0xff)
	}
	for turn := range 4 {
		if turn == t.Lane()%4 {
			sum += int32(t.SyncCount(sum%3 == 0))
		}
	}
	out[t.Global()] = sum
}

// queue makes each thread wait for the one after it.
//
//weft:kernel
func queue(t kernel.Thread, out []int32) {
	turn, me := kernel.Atomic(&out[0], kernel.AcqRel, kernel.ScopeDevice), int32(t.BlockDim().X-1-t.Index().X)
	for turn.Load() != me {
	}
	out[1] = 3*out[1] + me
	turn.Store(me + 1)
}

// gather has lanes that leave a spin at different times, and must all be there for what follows.
//
//weft:kernel
func gather(t kernel.Thread, out []int32) {
	for kernel.AtomicLoad(&out[0]) != int32(t.Lane()) {
	}
	kernel.AtomicAdd(&out[0], 1)
	if t.Lane() == 2 {
		return
	}
	out[1+t.Lane()] = kernel.WarpSum(t, int32(t.Lane())) + int32(kernel.Ballot(t, true))<<8
	t.SyncWarp()
	out[64+t.Lane()] = out[2+t.Lane()]
}

// abandon has lanes that wait for one that has panicked.
//
//weft:kernel
func abandon(t kernel.Thread, at int, flags []int32) {
	if t.Lane() == 0 {
		kernel.AtomicStore(&flags[at], 1)
	}
	for kernel.AtomicLoad(&flags[0]) == 0 {
	}
}

// anywhere follows a pointer whose space is known only as it runs.
//
//weft:kernel
func anywhere(t kernel.Thread, out []int32) {
	var own [4]int32
	shared, i := kernel.Shared[[64]int32](t), t.Global()
	choices := [3]*int32{&own[i%4], &shared[t.Index().X], &out[i]}
	*choices[i%3] = int32(i)
	kernel.AtomicAdd(choices[i/3%3], 1000)
	out[i] += 2*own[i%4] + 3*shared[t.Index().X]
}

// stray loads from an address that all lanes share, behind a check that all fail.
//
//weft:kernel
func stray(t kernel.Thread, at int, out []int32) { out[t.Global()] = out[at] }

// strayAlone does so in one thread, whose index the driver then knows.
//
//weft:kernel
func strayAlone(t kernel.Thread, at int, out []int32) {
	if t.Index().X == 0 {
		out[0] = out[at]
	}
}

// strayAfterVote does so in a subgroup that is padded, so that a block of one thread has a condition on its rank.
//
//weft:kernel
func strayAfterVote(t kernel.Thread, at int, out []int32) {
	shared := kernel.Shared[[64]int32](t)
	if shared[t.Index().X] = 1; t.Block().X < at {
		if kernel.All(t, t.Global() == 0 || out[t.Global()-1] == 0) {
			out[at+t.Warp()]++
		}
	}
	out[t.Global()] = shared[t.Index().X]
}

//weft:kernel const=side
func multiply[T kernel.Float16 | int8, S float32 | int32](b tile.Block, n, side int, x, y []T, out []S) {
	const depth = 32
	left, right := tile.View(x, n, n), tile.View(y, n, n)
	top, first := b.Index().X*side, b.Index().Y*side
	sum := tile.Full[S](side, side, 0)
	for k := 0; k < n; k += depth {
		sum = tile.Dot(left.Load(top, k, side, depth), right.Load(k, first, depth, side), sum)
	}
	tile.View(out, n, n).Store(top, first, sum)
}
