package kernels

import "github.com/weft-gpu/weft/kernel"

// Empty does nothing, which leaves the cost of a launch.
//
//weft:kernel
func Empty(t kernel.Thread) {}

// Copy copies src to dst.
//
//weft:kernel
func Copy(t kernel.Thread, dst, src []float32) {
	i := t.Global()
	dst[i] = src[i]
}

// Triad sets a to b + scale×c.
//
//weft:kernel
func Triad(t kernel.Thread, a, b, c []float32, scale float32) {
	i := t.Global()
	a[i] = b[i] + scale*c[i]
}

// A block of Transpose has Tile×TileRows threads, and one of TiledMatmul has Tile×Tile.
const (
	Tile     = 32
	TileRows = 8
)

// Transpose sets dst to the transpose of the n×n matrix src, where n is a multiple of Tile. A tile
// passes through shared memory, so that both the reads and the writes run along rows.
//
//weft:kernel
func Transpose(t kernel.Thread, dst, src []float32, n int) {
	tile := kernel.Shared[[Tile][Tile + 1]float32](t) // the padding spreads a column over the banks
	x, y := t.Index().X, t.Index().Y
	left, top := t.Block().X*Tile, t.Block().Y*Tile
	for j := 0; j < Tile; j += TileRows {
		tile[y+j][x] = src[(top+y+j)*n+left+x]
	}
	t.Sync()
	for j := 0; j < Tile; j += TileRows {
		dst[(left+y+j)*n+top+x] = tile[x][y+j]
	}
}

// Stencil2D sets each inner point of an n×n grid to the mean of its four neighbours, and copies the edge.
//
//weft:kernel
func Stencil2D(t kernel.Thread, dst, src []float32, n int) {
	x, y := t.Global2()
	i := y*n + x
	if x == 0 || y == 0 || x == n-1 || y == n-1 {
		dst[i] = src[i]
		return
	}
	dst[i] = 0.25 * (src[i-1] + src[i+1] + src[i-n] + src[i+n])
}

// Stencil3D takes one step of heat diffusion in an n×n×n grid, and copies its faces.
//
//weft:kernel
func Stencil3D(t kernel.Thread, dst, src []float32, n int) {
	x, y, z := t.Global3()
	i := (z*n+y)*n + x
	if x == 0 || y == 0 || z == 0 || x == n-1 || y == n-1 || z == n-1 {
		dst[i] = src[i]
		return
	}
	dst[i] = 0.4*src[i] + 0.1*(src[i-1]+src[i+1]+src[i-n]+src[i+n]+src[i-n*n]+src[i+n*n])
}

// SparseProduct sets y to the product of a matrix in compressed sparse rows and x, with one thread
// for each row.
//
//weft:kernel
func SparseProduct(t kernel.Thread, y []float32, starts, columns []int32, values, x []float32) {
	row := t.Global()
	var sum float32
	for k := int(starts[row]); k < int(starts[row+1]); k++ {
		sum += values[k] * x[columns[k]]
	}
	y[row] = sum
}
