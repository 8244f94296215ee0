package blas_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/lib/libtest"
)

// fetch returns the elements, and zeros where there are none.
func (x stored[T]) fetch(rows, cols int) table {
	x.Helper()
	all := libtest.Download(x, x.s, x.all)
	m := tabulate(rows, cols, func(i, j int) float64 {
		if at := x.place(i, j); at >= 0 {
			return float64(all[at])
		}
		return 0
	})
	x.want(m, 0, "the filler")
	return m
}

func (r rig[T]) wantClose(got, want table, epsilons float64, what string) {
	r.Helper()
	for k, v := range want.data {
		if !(math.Abs(got.data[k]-v) <= epsilons*r.epsilon()) {
			r.Fatalf("%s of %d×%d: element (%d, %d) is %v, want %v", what, want.rows, want.cols, k/want.cols, k%want.cols, got.data[k], v)
		}
	}
}

func (r rig[T]) wantPanic(message string) {
	r.Helper()
	err := r.s.Sync()
	r.s.Reset()
	if p, ok := errors.AsType[*weft.KernelPanic](err); !ok || !strings.Contains(p.Message, message) {
		r.Errorf("got error %v, want a panic with %q", err, message)
	}
}

func (r rig[T]) wantInfo(info weft.Slice[int], want int) {
	r.Helper()
	if got := libtest.Download(r, r.s, info)[0]; got != want {
		r.Errorf("info is %d, want %d", got, want)
	}
}

func (r rig[T]) uniform(rows, cols int) table {
	return tabulate(rows, cols, func(int, int) float64 { return float64(2*r.Float32() - 1) })
}

// wantLU requires factors whose product is a with its rows swapped. Partial pivoting keeps L within 1.
func (r rig[T]) wantLU(a, factors table, pivots []int) {
	r.Helper()
	order := make([]int, a.rows)
	for i := range order {
		order[i] = i
	}
	for k, p := range pivots {
		order[k], order[p] = order[p], order[k]
	}
	l := form{unit: true}.triangular(tabulate(a.rows, len(pivots), factors.at))
	u := tabulate(len(pivots), a.cols, func(i, j int) float64 {
		if j < i {
			return 0
		}
		return factors.at(i, j)
	})
	if slices.ContainsFunc(l.data, func(v float64) bool { return !(math.Abs(v) <= 1) }) {
		r.Errorf("L of %d×%d has an element beyond 1", a.rows, a.cols)
	}
	r.wantClose(l.times(u), tabulate(a.rows, a.cols, func(i, j int) float64 { return a.at(order[i], j) }), 4*float64(len(pivots)+4), "L·U")
}

func TestLU(t *testing.T) { inBothTypes(t, luAndSolve, luAndSolve) }

func luAndSolve[T blas.Float](r rig[T]) {
	for _, size := range upTo(r.s,
		[][2]int{{0, 0}, {0, 3}, {1, 1}, {35, 35}, {3, 40}, {260, 5}, {390, 3}},
		[][2]int{{64, 64}, {197, 197}, {100, 170}, {1025, 70}},
		[][2]int{{777, 777}, {33000, 33}, {100003, 5}},
	) {
		a0 := r.uniform(size[0], size[1])
		a, as := r.matrix(a0, destination)
		pivots := weft.MakeUninit[int](r.s, min(size[0], size[1]))
		blas.LU(r.s, a, pivots)
		r.wantLU(a0, as.fetch(size[0], size[1]), libtest.Download(r, r.s, pivots))
		if n := size[0]; n == size[1] {
			for _, k := range []int{1, 33} {
				b0 := a0.times(r.uniform(n, k))
				b, bs := r.matrix(b0, destination)
				blas.SolveLU(r.s, b, a, pivots)
				r.wantClose(a0.times(bs.fetch(n, k)), b0, 8*float64(n)*math.Sqrt(float64(n)), "SolveLU")
			}
		}
	}
}

func TestSingular(t *testing.T) { inBothTypes(t, singular, singular) }

func singular[T blas.Float](r rig[T]) {
	const n = 36
	a0 := r.uniform(n, n)
	for i := range n {
		a0.data[i*n+33], a0.data[i*n+35] = 0, 0
	}
	pivots, info := weft.MakeUninit[int](r.s, n), weft.MakeUninit[int](r.s, 1)
	a, as := r.matrix(a0, destination)
	blas.TryLU(r.s, a, pivots, info)
	r.wantInfo(info, 34)
	r.wantLU(a0, as.fetch(n, n), libtest.Download(r, r.s, pivots))

	// Among equals the first row is the pivot, and one that repeats it cancels exactly.
	square := func(x ...T) blas.Matrix[T] { return blas.View(weft.Upload(r.s, x), 2, 2) }
	pivots = pivots.Slice(0, 2)
	blas.TryLU(r.s, square(-49, 1, 49, 1), pivots, info)
	r.wantInfo(info, 0)
	if got := libtest.Download(r, r.s, pivots); got[0] != 0 {
		r.Errorf("the pivots of a tie are %v", got)
	}
	blas.LU(r.s, square(49, 1, 49, 1), pivots)
	r.wantPanic("blas.LU: the matrix is singular")

	nan := T(math.NaN())
	a = square(1, 2, nan, 3)
	blas.LU(r.s, a, pivots)
	if got := libtest.Download(r, r.s, a.Data); got[3] == got[3] {
		r.Errorf("the factors of a matrix with a NaN are %v", got)
	}
	for _, bad := range [][]int{{2, 1}, {-1, 1}, {1, 0}} {
		blas.SolveLU(r.s, square(1, 2, 3, 4), a, weft.Upload(r.s, bad))
		r.wantPanic("a pivot is not one that LU could have chosen")
	}
}

func TestCholesky(t *testing.T) { inBothTypes(t, choleskyAndSolve, choleskyAndSolve) }

func choleskyAndSolve[T blas.Float](r rig[T]) {
	for _, n := range upTo(r.s, []int{0, 1, 35}, []int{64, 200}, []int{777}) {
		for _, f := range r.forms(form{}) {
			factor := f.triangular(r.dominant(n))
			a0 := factor.times(factor.t())
			if f.upper {
				a0 = factor.t().times(factor)
			}
			a, as := r.triangle(a0, destination, f)
			blas.Cholesky(r.s, a)
			as.want(factor, 100, "Cholesky of %d, %+v", n, f)
			x0 := r.integers(n, 3)
			b, bs := r.matrix(a0.times(x0), destination)
			blas.SolveCholesky(r.s, b, a)
			bs.want(x0, 500, "SolveCholesky of %d, %+v", n, f)
		}
	}
}

// The smallest pivots have no inverse in their type.
func TestCholeskyOfExtremeScales(t *testing.T) {
	inBothTypes(t, choleskyOfScales[float32](0x1p-70, 0x1p60), choleskyOfScales[float64](0x1p-520, 0x1p500))
}

func choleskyOfScales[T blas.Float](roots ...T) func(rig[T]) {
	return func(r rig[T]) {
		for _, root := range roots {
			if root < 1 && lib.OnVulkan(r.s) { // which may flush subnormals
				continue
			}
			x := root * root
			a := weft.Upload(r.s, []T{4 * x, 0, 2 * x, 10 * x})
			blas.Cholesky(r.s, blas.View(a, 2, 2).Lower())
			for i, want := range []T{2, 0, 1, 3} {
				if got := libtest.Download(r, r.s, a)[i] / root; !(math.Abs(float64(got-want)) < 1e-5) {
					r.Errorf("element %d of the factor is %v times %v, want %v", i, got, root, want)
				}
			}
		}
	}
}

func TestIndefinite(t *testing.T) { inBothTypes(t, indefinite, indefinite) }

func indefinite[T blas.Float](r rig[T]) {
	const n = 66
	info := weft.MakeUninit[int](r.s, 1)
	for _, c := range []struct {
		row, info int
		diagonal  float64
	}{{0, 1, 0}, {65, 66, -1}, {3, 4, math.NaN()}, {3, 0, 1}} {
		a0 := r.dominant(n)
		a0.data[c.row*(n+1)] = c.diagonal
		blas.TryCholesky(r.s, in(r.triangle(a0, source, form{})), info)
		r.wantInfo(info, c.info)
	}
	blas.Cholesky(r.s, blas.View(weft.Upload(r.s, []T{1, 2, 2, 1}), 2, 2).Upper())
	r.wantPanic("blas.Cholesky: the matrix is not positive definite")
}
