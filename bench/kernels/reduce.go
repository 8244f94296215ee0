package kernels

import "github.com/weft-gpu/weft/kernel"

// Threads is the size of a block in Dot, Reduce and Histogram, which run on any number of blocks.
const Threads = 256

// Dot adds the dot product of x and y to total[0], by way of a tree in shared memory.
//
//weft:kernel
func Dot(t kernel.Thread, total, x, y []float32) {
	part := kernel.Shared[[Threads]float32](t)
	me := t.Index().X
	var sum float32
	for i := t.Global(); i < len(x); i += t.GridDim().X * t.BlockDim().X {
		sum += x[i] * y[i]
	}
	part[me] = sum
	for step := t.BlockDim().X / 2; step > 0; step /= 2 {
		t.Sync()
		if me < step {
			part[me] += part[me+step]
		}
	}
	if me == 0 {
		kernel.AtomicAdd(&total[0], part[0])
	}
}

// Reduce adds the elements of x to total[0], by way of shuffles.
//
//weft:kernel
func Reduce(t kernel.Thread, total, x []float32) {
	var sum float32
	for i := t.Global(); i < len(x); i += t.GridDim().X * t.BlockDim().X {
		sum += x[i]
	}
	for delta := 16; delta > 0; delta /= 2 {
		sum += kernel.ShuffleDown(t, sum, delta)
	}
	if t.Lane() == 0 {
		kernel.AtomicAdd(&total[0], sum)
	}
}

// Bins is the length of Histogram's counts.
const Bins = 256

// Histogram counts the values by their remainder. Each block counts in shared memory first.
//
//weft:kernel
func Histogram(t kernel.Thread, counts, values []uint32) {
	own := kernel.Shared[[Bins]uint32](t)
	for i := t.Global(); i < len(values); i += t.GridDim().X * t.BlockDim().X {
		kernel.AtomicAdd(&own[values[i]%Bins], 1)
	}
	t.Sync()
	for bin := t.Index().X; bin < Bins; bin += t.BlockDim().X {
		kernel.AtomicAdd(&counts[bin], own[bin])
	}
}
