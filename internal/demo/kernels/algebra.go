package kernels

import "github.com/weft-gpu/weft/kernel"

// Add sets c to a + b, with one thread for each element.
//
//weft:kernel
func Add(t kernel.Thread, c, a, b []float32) {
	i := t.Global()
	c[i] = a[i] + b[i]
}

// SumThreads is the size of Sum's blocks.
const SumThreads = 256

// Sum adds the elements of x to total[0], on any number of blocks. Each thread sums a share of x,
// each block folds its threads' sums in half until one is left, and that one joins the total.
//
//weft:kernel
func Sum(t kernel.Thread, total, x []float32) {
	var sum float32
	for i := t.Global(); i < len(x); i += t.GridDim().X * SumThreads {
		sum += x[i]
	}
	part := kernel.Shared[[SumThreads]float32](t)
	me := t.Index().X
	part[me] = sum
	for step := SumThreads / 2; step > 0; step /= 2 {
		t.Sync()
		if me < step {
			part[me] += part[me+step]
		}
	}
	if me == 0 {
		kernel.AtomicAdd(&total[0], part[0])
	}
}

// Tile is the width and the height of Matmul's blocks.
const Tile = 16

// Matmul sets c to the product of the n×n matrices a and b, with one thread for each element.
// A block walks along its rows of a and its columns of b a tile at a time, so that each element
// comes from global memory once for the block, not once for each thread.
//
//weft:kernel
func Matmul(t kernel.Thread, c, a, b []float32, n int) {
	tileA := kernel.Shared[[Tile][Tile]float32](t)
	tileB := kernel.Shared[[Tile][Tile]float32](t)
	x, y := t.Index().X, t.Index().Y
	col, row := t.Global2()

	var sum float32
	for start := 0; start < n; start += Tile {
		var fromA, fromB float32 // zero beyond the matrices' edges
		if row < n && start+x < n {
			fromA = a[row*n+start+x]
		}
		if start+y < n && col < n {
			fromB = b[(start+y)*n+col]
		}
		tileA[y][x], tileB[y][x] = fromA, fromB
		t.Sync()
		for k := range Tile {
			sum += tileA[y][k] * tileB[k][x]
		}
		t.Sync()
	}
	if row < n && col < n {
		c[row*n+col] = sum
	}
}
