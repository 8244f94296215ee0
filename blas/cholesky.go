package blas

import (
	"cmp"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/kernels"
	"github.com/weft-gpu/weft/internal/lib"
)

// Cholesky replaces a triangle of a symmetric matrix by its factor: the lower L with a = L·Lᵀ, or the upper U with
// a = Uᵀ·U. If the matrix is not positive definite, the stream fails with a [weft.KernelPanic] that says so.
func Cholesky[T Float](s *weft.Stream, a Triangle[T]) {
	if !lib.Failed(s, "blas.Cholesky", a.full("a"), a.writable("a")) {
		cholesky(s, a.lower().band.storage, weft.Slice[int]{})
	}
}

// TryCholesky is [Cholesky], but tells of the outcome in the one element of info, and the stream goes on.
// That is 0, or else the size of the smallest leading block that is not positive definite, and a is then of no use.
func TryCholesky[T Float](s *weft.Stream, a Triangle[T], info weft.Slice[int]) {
	if !lib.Failed(s, "blas.TryCholesky", a.full("a"), a.writable("a"), reportable(info, a.band.storage)) {
		weft.Clear(s, info)
		cholesky(s, a.lower().band.storage, info)
	}
}

func reportable[T any](info weft.Slice[int], a Matrix[T]) error {
	return cmp.Or(lib.Length("info", info, 1), apart("info", View(info, 1, 1), "a", a))
}

func cholesky[T Float](s *weft.Stream, a Matrix[T], info weft.Slice[int]) {
	readers := weft.Make[int32](s, lib.CeilDiv(a.Cols, kernels.Tile))
	defer readers.Free()
	factorStrip(s, a, 0, info, readers)
}

// factorStrip factors a strip of columns, from their diagonal down. The first of them has that number in the whole matrix.
func factorStrip[T Float](s *weft.Stream, a Matrix[T], first int, info weft.Slice[int], readers weft.Slice[int32]) {
	m, n := a.Rows, a.Cols
	if n > kernels.Tile {
		h := half(n, kernels.Tile)
		below, right := a.Slice(h, m, 0, h), a.Slice(h, m, h, n)
		factorStrip(s, a.Slice(0, m, 0, h), first, info, readers)
		updateLower(s, right, -1, 1, [2]Matrix[T]{below, below})
		factorStrip(s, right, first+h, info, readers)
		return
	}
	if n == 0 {
		return
	}
	// Each of FactorColumns's blocks factors the top again, which only a GPU has the processors for.
	rows := n
	if holdsTile[T](s) && !lib.OnCPU(s) {
		rows = m
	}
	if panel := a.Slice(0, rows, 0, n).Lower().band; holdsTile[T](s) {
		kernels.LaunchFactorColumns(s, overColumns(max(rows-n, 1)), panel.elements(), panel.layout, first, info, readers)
	} else {
		kernels.LaunchFactorRows(s, weft.Cover(weft.Dim{X: kernels.Tile}, n), panel.elements(), panel.layout, first, info)
	}
	if rows < m {
		solveTile(s, a.Slice(n, m, 0, n).T(), 1, a.Slice(0, n, 0, n).Lower())
	}
}

// SolveCholesky sets b to a⁻¹·b, given the factor that [Cholesky] has made of a.
func SolveCholesky[T Float](s *weft.Stream, b Matrix[T], a Triangle[T]) {
	if !lib.Failed(s, "blas.SolveCholesky", a.symmetric("a"), applicable(b, a)) {
		Trsm(s, b, 1, a.lower())
		Trsm(s, b, 1, a.lower().T())
	}
}
