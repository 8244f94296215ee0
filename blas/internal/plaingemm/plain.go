// Package plaingemm computes any product with one thread for each result.
package plaingemm

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
)

//go:generate go tool weft generate

type matrix[T any] struct {
	data    []T
	strides product.Strides
}

func (m matrix[T]) at(batch, row, col int) *T { return &m.data[m.strides.At(batch, row, col)] }

func argument[T any](m product.Matrix[T]) matrixArgs[T] { return matrixArgs[T]{m.Data, m.Strides} }

// Run computes p with sums of type S. Its K may be 0.
func Run[S product.Sum, C product.Result, E product.Factor](s *weft.Stream, p *product.Product[C, E]) {
	launchPlain(s, weft.Over(p.N, p.M, p.Batch), argument(p.C), argument(p.Bias), argument(p.A), argument(p.B),
		p.K, S(p.Alpha), S(p.Beta), p.Epilogue())
}

//weft:kernel const=e
func plain[S product.Sum, C product.Result, E product.Factor](t kernel.Thread, c, bias matrix[C], a, b matrix[E], k int, alpha, beta S, e product.Epilogue) {
	col, row, batch := t.Global3()
	if !e.Part.Has(row, col) {
		return
	}
	var sum S
	for i := range k {
		sum += product.Widen[S](*a.at(batch, row, i)) * product.Widen[S](*b.at(batch, i, col))
	}
	sum *= alpha
	if e.AddOld {
		sum += beta * product.Widen[S](*c.at(batch, row, col))
	}
	if e.AddBias {
		sum += product.Widen[S](*bias.at(0, row, col))
	}
	*c.at(batch, row, col) = product.Narrow[C](product.Activate(e.Activation, sum))
}

var (
	_ = Run[float64, float64, float64]
	_ = Run[float32, float32, float32]
	_ = Run[int32, int32, int8]
	_ = Run[float32, kernel.BFloat16, kernel.BFloat16]
	_ = Run[float32, kernel.Float16, kernel.BFloat16]
	_ = Run[float32, float32, kernel.BFloat16]
	_ = Run[float32, kernel.BFloat16, kernel.Float16]
	_ = Run[float32, kernel.Float16, kernel.Float16]
	_ = Run[float32, float32, kernel.Float16]
	_ = Run[float32, kernel.BFloat16, sm.E4M3]
	_ = Run[float32, kernel.Float16, sm.E4M3]
	_ = Run[float32, float32, sm.E4M3]
	_ = Run[float32, kernel.BFloat16, sm.E5M2]
	_ = Run[float32, kernel.Float16, sm.E5M2]
	_ = Run[float32, float32, sm.E5M2]
)
