package blas

import (
	"cmp"
	"fmt"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/kernels"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
)

// Symm sets c to alpha·a·b + beta·c, for a symmetric a. For b·a, pass the transposes of c and b.
// If beta is 0, c is not read. If alpha is 0, a and b are not.
func Symm[T Float](s *weft.Stream, c Matrix[T], alpha T, a Triangle[T], b Matrix[T], beta T) {
	n := a.size()
	if lib.Failed(s, "blas.Symm", a.symmetric("a"), a.full("a"), c.writable("c"), c.is("c", n, c.Cols), b.is("b", n, c.Cols),
		apart("c", c, "a", a.band.storage), apart("c", c, "b", b)) || c.empty() {
		return
	}
	if alpha == 0 {
		assign(s, c.band(), 0, c, beta)
		return
	}
	// Gemm takes a's rows written out, as many at a time as fit in the scratch memory.
	const mostScratch = 1 << 26
	height := min(n, max(mostScratch/n/256, 1)*256)
	rows := weft.MakeUninit[T](s, height*n)
	defer rows.Free()
	lower := a.lower().band
	for top := 0; top < n; top += height {
		count := min(height, n-top)
		kernels.LaunchMirror(s, weft.Over(n, count), rows, lower.elements(), lower.layout, top)
		Gemm(s, c.Slice(top, top+count, 0, c.Cols), float64(alpha), View(rows, count, n), b, float64(beta))
	}
}

// Syrk sets a symmetric c to alpha·a·aᵀ + beta·c. For aᵀ·a, pass the transpose of a.
// If beta is 0, c is not read. If alpha is 0, a is not.
func Syrk[T Float](s *weft.Stream, c Triangle[T], alpha T, a Matrix[T], beta T) {
	if !lib.Failed(s, "blas.Syrk", rankUpdatable(c, a, a)) {
		updateLower(s, c.lower().band.storage, alpha, beta, [2]Matrix[T]{a, a})
	}
}

// Syr2k sets a symmetric c to alpha·(a·bᵀ + b·aᵀ) + beta·c, in the manner of [Syrk].
func Syr2k[T Float](s *weft.Stream, c Triangle[T], alpha T, a, b Matrix[T], beta T) {
	if !lib.Failed(s, "blas.Syr2k", rankUpdatable(c, a, b)) {
		updateLower(s, c.lower().band.storage, alpha, beta, [2]Matrix[T]{a, b}, [2]Matrix[T]{b, a})
	}
}

func rankUpdatable[T any](c Triangle[T], a, b Matrix[T]) error {
	return cmp.Or(c.full("c"), c.writable("c"), a.is("a", c.size(), a.Cols), b.is("b", c.size(), a.Cols),
		apart("c", c.band.storage, "a", a), apart("c", c.band.storage, "b", b))
}

// updateLower sets c, on and below its diagonal, to alpha times the sum of each pair's a·bᵀ, plus beta·c.
// c may be taller than it is wide.
func updateLower[T Float](s *weft.Stream, c Matrix[T], alpha, beta T, pairs ...[2]Matrix[T]) {
	depth := pairs[0][0].Cols
	if alpha == 0 || depth == 0 || c.empty() {
		assign(s, c.Lower().band, 0, c, beta)
		return
	}
	if lib.OnCPU(s) {
		updateStrips(s, c, alpha, beta, pairs)
		return
	}
	for _, p := range pairs {
		gemm(s, "blas.Gemm", c.Batch(1, 0), float64(alpha), p[0].Batch(1, 0), p[1].Slice(0, c.Cols, 0, depth).T().Batch(1, 0),
			float64(beta), Option{part: product.Lower})
		beta = 1
	}
}

// updateStrips is updateLower for a Gemm that stores whole tiles. It computes a strip of columns at a time, from the
// diagonal down, in scratch memory.
func updateStrips[T Float](s *weft.Stream, c Matrix[T], alpha, beta T, pairs [][2]Matrix[T]) {
	depth, width := pairs[0][0].Cols, min(c.Cols, 128) // wider ones waste work above the diagonal
	scratch := weft.MakeUninit[T](s, c.Rows*width)
	defer scratch.Free()
	for left := 0; left < c.Cols; left += width {
		right := min(left+width, c.Cols)
		strip := c.Slice(left, c.Rows, left, right)
		sum := like(scratch, strip)
		for i, p := range pairs {
			Gemm(s, sum, 1, p[0].Slice(left, c.Rows, 0, depth), p[1].Slice(left, right, 0, depth).T(), float64(i))
		}
		assign(s, strip.Lower().band, alpha, sum, beta)
	}
}

// like views data as a matrix of m's shape, which runs the same way.
func like[T any](data weft.Slice[T], m Matrix[T]) Matrix[T] {
	if m.RowStride < m.ColStride {
		return View(data, m.Cols, m.Rows).T()
	}
	return View(data, m.Rows, m.Cols)
}

// assign sets c's elements to alpha·a + beta·c, and does not read what it would multiply by 0.
func assign[T Float](s *weft.Stream, c Band[T], alpha T, a Matrix[T], beta T) {
	if alpha == 0 && beta == 1 {
		return
	}
	if !c.layout.ByRows() {
		c, a = c.T(), a.T()
	}
	l, from := c.layout, a.band()
	kernels.LaunchAssign(s, weft.Over(l.Cols, l.Rows), c.elements(), l, alpha, from.elements(), from.layout, beta, l.Form(), from.layout.Form())
}

// Trmm sets b to alpha·a·b, for a triangular a. For b·a, pass the transposes of both.
// If alpha is 0, neither is read.
func Trmm[T Float](s *weft.Stream, b Matrix[T], alpha T, a Triangle[T]) {
	switch {
	case lib.Failed(s, "blas.Trmm", applicable(b, a)) || b.empty():
	case alpha == 0:
		assign(s, b.band(), 0, b, 0)
	default:
		multiplyTriangle(s, b, alpha, a)
	}
}

// Trsm sets b to alpha·a⁻¹·b, for a triangular a. For b·a⁻¹, pass the transposes of both.
// If alpha is 0, neither is read. A zero on the diagonal gives infinities or NaNs.
func Trsm[T Float](s *weft.Stream, b Matrix[T], alpha T, a Triangle[T]) {
	switch {
	case lib.Failed(s, "blas.Trsm", applicable(b, a)) || b.empty():
	case alpha == 0:
		assign(s, b.band(), 0, b, 0)
	case b.Cols == 1:
		Scal(s, b.Col(0), alpha)
		Trsv(s, b.Col(0), a)
	default:
		solveTriangle(s, b, alpha, a)
	}
}

func applicable[T any](b Matrix[T], a Triangle[T]) error {
	return cmp.Or(a.triangular("a"), a.full("a"), b.writable("b"), b.is("b", a.size(), b.Cols), apart("b", b, "a", a.band.storage))
}

// A span is the rows or columns from lo up to hi.
type span struct{ lo, hi int }

// halves cuts a's rows in two. The first half does not depend on the second.
func (a Triangle[T]) halves() (first, second span) {
	n := a.size()
	middle := half(n, kernels.Tile)
	if a.upper {
		return span{middle, n}, span{0, middle}
	}
	return span{0, middle}, span{middle, n}
}

// half returns about half of n, which is more than unit, in whole units. Blocks then stay aligned for Gemm.
func half(n, unit int) int { return lib.CeilDiv(n, 2*unit) * unit }

// split returns b's rows and a's triangle for each half, and the block of a that takes the first to the second.
func split[T any](b Matrix[T], a Triangle[T]) (b1, b2 Matrix[T], a1, a2 Triangle[T], link Matrix[T]) {
	first, second := a.halves()
	return b.Slice(first.lo, first.hi, 0, b.Cols), b.Slice(second.lo, second.hi, 0, b.Cols),
		a.slice(first.lo, first.hi), a.slice(second.lo, second.hi), a.band.storage.Slice(second.lo, second.hi, first.lo, first.hi)
}

func multiplyTriangle[T Float](s *weft.Stream, b Matrix[T], alpha T, a Triangle[T]) {
	if a.size() <= kernels.Tile {
		launch, config := kernels.LaunchMultiplyTile[T], overColumns(b.Cols)
		if !holdsTile[T](s) {
			launch, config = kernels.LaunchMultiplyColumns[T], weft.Over(b.Cols)
		}
		launch(s, config, b.band().elements(), b.band().layout, alpha, a.band.elements(), a.tile())
		return
	}
	b1, b2, a1, a2, link := split(b, a)
	multiplyTriangle(s, b2, alpha, a2)
	Gemm(s, b2, float64(alpha), link, b1, 1)
	multiplyTriangle(s, b1, alpha, a1)
}

func solveTriangle[T Float](s *weft.Stream, b Matrix[T], alpha T, a Triangle[T]) {
	if a.size() <= kernels.Tile {
		solveTile(s, b, alpha, a)
		return
	}
	b1, b2, a1, a2, link := split(b, a)
	solveTriangle(s, b1, alpha, a1)
	Gemm(s, b2, -1, link, b1, float64(alpha))
	solveTriangle(s, b2, 1, a2)
}

// holdsTile reports whether a block's shared memory holds a tile of a triangle.
func holdsTile[T Float](s *weft.Stream) bool {
	return kernels.TileBytes[T]() <= lib.SharedRoom(s, kernels.TileBlock.X*kernels.TileBlock.Y)
}

func solveTile[T Float](s *weft.Stream, b Matrix[T], alpha T, a Triangle[T]) {
	if !holdsTile[T](s) {
		kernels.LaunchSolveColumns(s, weft.Over(b.Cols), b.band().elements(), b.band().layout, alpha, a.band.elements(), a.tile())
		return
	}
	kernels.LaunchSolveTile(s, overColumns(b.Cols), b.band().elements(), b.band().layout, alpha,
		a.band.elements(), a.tile(), a.band.kind == packedStorage)
}

func (a Triangle[T]) tile() kernels.Triangle {
	return kernels.Triangle{Layout: a.band.layout, Upper: a.upper, Unit: a.unit}
}

func overColumns(n int) weft.Config { return weft.Cover(kernels.TileBlock, n) }

// is requires m to be readable, and of that shape.
func (m Matrix[T]) is(name string, rows, cols int) error {
	if m.Rows != rows || m.Cols != cols {
		return fmt.Errorf("%s is %s, and needs to be %d×%d", name, m.shape(), rows, cols)
	}
	return m.readable(name)
}
