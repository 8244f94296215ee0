// Package accepted holds kernels that the front end must compile.
package accepted

import (
	"fmt"
	"math"

	"github.com/weft-gpu/weft/internal/frontend/testdata/other"
	"github.com/weft-gpu/weft/kernel"
)

// The target is checked first and once, and lines count code alone.
//
// ir: `extract #1 %3 :3` `check` `extract #1 %2` `check` `fmul` `fadd` `store`
// no ir: `check` `check` `check`
// no ir: `rounded`
//
//weft:kernel
func saxpy(t kernel.Thread, a float32, x, y []float32) {
	i := t.Global()

	// Neither this line nor the one above has a rank.
	y[i] += a * x[i]
}

// ir: `extract #1 %2` `check` `extract #1 %1` `check` `store`
//
//weft:kernel
func targetLast(t kernel.Thread, to []kernel.Dim, from []int) {
	to[t.Global()].Y = from[1]
}

// ir: `fmul.*\n.*rounded` `fmul.*\n.*rounded` `fmul.*\n.*fadd`
//
//weft:kernel
func unfused(t kernel.Thread, x, y, z float32, out []float32) {
	out[0] = float32(x*y) + z
	p := x * z
	out[1] = float32(p) + y
	out[2] = y*z + x
}

// ir: `out of range \[%u\]`
//
//weft:kernel
func unsignedIndex(t kernel.Thread, i uint32, out []int) { out[i] = 1 }

// ir: `\n\t%\d+ i64 = loop` `\n\tstore`
//
//weft:kernel
func afterLoop(t kernel.Thread, in, out []int) {
	sum := 0
	for i := 0; i < len(in); i++ {
		sum += in[i]
	}
	out[0] = sum
}

// ir: `loop L0 .*\(%\d+ i64\)` `var <i64>`
// no ir: `loop.* ptr`
//
//weft:kernel
func capturedCounter(t kernel.Thread, out []int) {
	for i := 0; i < len(out); i++ {
		func() { out[i] = i }()
	}
}

// no ir: `nil pointer`
//
//weft:kernel
func plainAddresses(t kernel.Thread, in []kernel.Dim) {
	var local [4]kernel.Dim
	local[t.Lane()].X = in[0].Y + int(other.Primes[t.Lane()])
	in[1] = local[2]
}

const verbose = false

// no ir: `call`
//
//weft:kernel
func ruledOut(t kernel.Thread, out []int) {
	if verbose && len(out) > 0 {
		fmt.Println(out)
	}
}

// ir: `print "%d%% %t \(%f%Fi\) %u %s\\n"` `check "accepted.code\(%d\)" bool\(0\).*\+explicit`
//
//weft:kernel
func messages(t kernel.Thread, n int8, z complex64, u uint) {
	print(n, "% ", n > 0, " ", z, " ", u, " ", "abc"[n:], "\n")
	type code int
	panic(code(n))
}

type scene struct {
	size   struct{ w, h int32 }
	planes [2][]float32
	_      int
	inner  struct{ ids []int16 }
}

//weft:kernel const=s
func flattened(t kernel.Thread, s scene, n int) {
	s.planes[n][s.size.w] = float32(s.inner.ids[0])
}

//weft:kernel
func depends(t kernel.Thread, out []float64) {
	var r other.Ring[float64]
	r.Push(math.Sin(out[0]))
	kernel.AtomicAdd(&out[other.Primes[t.Lane()]], r.Items[0])
}

// ir: `shared <\[64\]f32> i64\(1\) :` `shared <i32> %\d+ \+uninit` `sync` `synccount` `ballot`
//
//weft:kernel
func cooperation(t kernel.Thread, n int, out []float32) {
	part := kernel.Shared[[64]float32](t)
	counts := kernel.SharedSliceUninit[int32](t, n)
	t.Sync()
	counts[t.Warp()] = int32(t.SyncCount(n > 0)) + int32(kernel.Ballot(t, n > 1))
	wait := t.SyncWarp
	wait()
	x, y, z := t.Global3()
	part[x+y+z+t.Block().Y+t.GridDim().Z] = kernel.WarpSum(t, out[0]) + kernel.ShuffleUp(t, out[1], 1)
	kernel.AtomicMax(&counts[0], kernel.ShuffleDown(t, counts[1], 2))
	kernel.AtomicCompareAndSwap(&out[1], 1, kernel.ToFloat16(part[0]).Float32())
	kernel.Atomic(&out[2], kernel.AcqRel, kernel.ScopeBlock).Or(kernel.ToBFloat16(part[1]).Float32())
	kernel.AtomicStore(&out[3], kernel.AtomicLoad(&out[4]))
	kernel.Fence(kernel.SeqCst, kernel.ScopeDevice)
}
