package kernels

import (
	"unsafe"

	"github.com/weft-gpu/weft/kernel"
)

// The kernels here stand in for those that keep a tile in shared memory, on a GPU that has too little of it.

// TileBytes is the most shared memory that the kernels of a tile take.
func TileBytes[T Float]() int {
	return int(unsafe.Sizeof(tile[T]{}) + unsafe.Sizeof(slab[T]{}) + unsafe.Sizeof([Tile]T{}))
}

// A column is one of b's, beside a triangle. Both count rows as [Triangle.place] does.
type column[T Float] struct {
	b, data []T
	l       Layout
	a       Triangle
	j       int
}

func (c *column[T]) at(i int) *T { return &c.b[c.l.at(c.a.place(i), c.j, Form{})] }

func (c *column[T]) factor(i, k int) T {
	if i == k && c.a.Unit {
		return 1
	}
	return c.data[c.a.at(c.a.place(i), c.a.place(k), Form{PackedRows: true, PackedCols: true})]
}

// before returns the product of row i of the triangle with the column, short of the diagonal.
func (c *column[T]) before(i int) (sum T) {
	for k := max(i-max(c.a.Below, c.a.Above), 0); k < i; k++ {
		sum += c.factor(i, k) * *c.at(k)
	}
	return sum
}

// SolveColumns is [SolveTile] with a thread for each column.
//
//weft:kernel
func SolveColumns[T Float](t kernel.Thread, b []T, l Layout, alpha T, data []T, a Triangle) {
	c := column[T]{b, data, l, a, t.Global()}
	for i := range a.Rows {
		*c.at(i) = (alpha**c.at(i) - c.before(i)) / c.factor(i, i)
	}
}

// MultiplyColumns is [MultiplyTile] with a thread for each column.
//
//weft:kernel
func MultiplyColumns[T Float](t kernel.Thread, b []T, l Layout, alpha T, data []T, a Triangle) {
	c := column[T]{b, data, l, a, t.Global()}
	for i := a.Rows - 1; i >= 0; i-- {
		*c.at(i) = alpha * (c.before(i) + c.factor(i, i)**c.at(i))
	}
}

const notDefinite = "blas.Cholesky: the matrix is not positive definite"

// FactorRows is [FactorColumns] for the top alone, with a thread for each row.
//
//weft:kernel
func FactorRows[T Float](t kernel.Thread, data []T, a Layout, first int, info []int) {
	pivot, i := kernel.SharedUninit[T](t), t.Index().X
	at := func(i, j int) *T { return &data[a.at(i, j, Form{})] }
	for k := range a.Rows {
		var v T
		mine := k <= i && i < a.Rows
		if mine {
			v = *at(i, k)
			for j := range k {
				v -= *at(i, j) * *at(k, j)
			}
		}
		if i == k {
			*pivot = v
		}
		t.Sync()
		if !(*pivot > 0) { //nolint:staticcheck // a NaN fails too
			if i == 0 {
				report(info, first+k, notDefinite)
			}
			return
		}
		if root := sqrt(*pivot); i == k {
			*at(i, k) = root
		} else if mine {
			*at(i, k) = v / root
		}
		t.Sync()
	}
}
