// Package data makes the benchmark's inputs and summarises its outputs, on the device.
//
// An input is a function of its index, so Weft, the peer and the reference in plain Go see the same
// gigabytes without copying them. ../peers has the same functions in CUDA C++ and C.
package data

import (
	"math"

	"github.com/weft-gpu/weft/bench/kernels"
	"github.com/weft-gpu/weft/kernel"
)

//go:generate go tool weft generate

// Bits returns element i of the random sequence that seed names. It ends as MurmurHash3 does.
func Bits(seed uint32, i int) uint32 {
	h := uint32(i) + seed*0x9e3779b9
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

// Uniform returns a number from base up to base+1.
func Uniform(seed uint32, i int, base float32) float32 {
	return base + float32(Bits(seed, i)>>8)/(1<<24)
}

// Body returns a body in the unit cube.
func Body(i int) kernels.Body {
	return kernels.Body{X: Uniform(1, i, 0), Y: Uniform(2, i, 0), Z: Uniform(3, i, 0), Mass: Uniform(4, i, 0)}
}

// Activation returns a number from -4 up to 4.
func Activation(i int) float32 { return 8 * Uniform(1, i, -0.5) }

// The sparse matrix has RowLength entries in the average row, within band columns after the diagonal.
const (
	RowLength = 16
	band      = 4096
)

// RowStart returns the index of a row's first entry.
func RowStart(row int) int { return row*RowLength + int(Bits(3, row)%RowLength) }

// Column returns the column of entry k in a matrix of n rows and columns.
func Column(k, n int) int { return (k/RowLength + int(Bits(4, k)%band)) % n }

// FillBits fills x from [Bits].
//
//weft:kernel
func FillBits(t kernel.Thread, x []uint32, seed uint32) { x[t.Global()] = Bits(seed, t.Global()) }

// FillUniform fills x from [Uniform].
//
//weft:kernel
func FillUniform(t kernel.Thread, x []float32, seed uint32, base float32) {
	x[t.Global()] = Uniform(seed, t.Global(), base)
}

// FillBodies fills x from [Body].
//
//weft:kernel
func FillBodies(t kernel.Thread, x []kernels.Body) { x[t.Global()] = Body(t.Global()) }

// FillActivations fills x from [Activation].
//
//weft:kernel
func FillActivations(t kernel.Thread, x []float32) { x[t.Global()] = Activation(t.Global()) }

// FillSparse lays out the sparse matrix, with one thread for each element of columns.
//
//weft:kernel
func FillSparse(t kernel.Thread, starts, columns []int32) {
	i := t.Global()
	if i < len(starts) {
		starts[i] = int32(RowStart(i))
	}
	columns[i] = int32(Column(i, len(starts)-1))
}

// Lanes is the most samples and sums in a summary. As a prime, it shares no period with the data.
const Lanes = 4099

// Position returns the index of a lane's sample among n elements. The first and the last are sampled.
func Position(lane, lanes, n int) int { return lane * (n - 1) / max(lanes-1, 1) }

// summarise gives each lane one element of x, and the sum of every len(sums)th element.
func summarise[T float32 | uint32](lane int, samples, sums []float64, x []T) {
	samples[lane] = float64(x[Position(lane, len(samples), len(x))])
	var sum float64
	for i := lane; i < len(x); i += len(sums) {
		sum += float64(x[i])
	}
	sums[lane] = sum
}

// SummariseFloats takes samples of x, and sums to which every element contributes.
//
//weft:kernel
func SummariseFloats(t kernel.Thread, samples, sums []float64, x []float32) {
	summarise(t.Global(), samples, sums, x)
}

// SummariseWords is SummariseFloats for integers.
//
//weft:kernel
func SummariseWords(t kernel.Thread, samples, sums []float64, x []uint32) {
	summarise(t.Global(), samples, sums, x)
}

// Poison fills x with a value that no check accepts, which shows up elements that are never written.
//
//weft:kernel
func Poison(t kernel.Thread, x []uint32) { x[t.Global()] = math.MaxUint32 }
