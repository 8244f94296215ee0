// Package product describes a matrix product and its epilogue, for the packages that compute one.
package product

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
)

// Factor is a type that can be multiplied.
type Factor interface {
	float64 | float32 | kernel.Float16 | kernel.BFloat16 | sm.E4M3 | sm.E5M2 | int8
}

// Sum is a type that products are added in.
type Sum interface{ float64 | float32 | int32 }

// Result is a type that sums are stored as.
type Result interface {
	Sum | kernel.Float16 | kernel.BFloat16
}

// Strides count the elements from one matrix of a batch, one row and one column to the next.
type Strides struct{ Batch, Row, Col int }

// At returns the index of an element.
func (s Strides) At(batch, row, col int) int { return batch*s.Batch + row*s.Row + col*s.Col }

// Matrix is a batch of matrices. Data ends at its last element.
type Matrix[T any] struct {
	Data weft.Slice[T]
	Strides
}

// T returns the transpose of m.
func (m Matrix[T]) T() Matrix[T] { return Matrix[T]{m.Data, Strides{m.Batch, m.Col, m.Row}} }

// Shape is that of Batch products of M×K by K×N.
type Shape struct{ Batch, M, N, K int }

// Product sets C to Activation(Alpha·A·B + Beta·C + Bias).
//
// Package blas has checked it, and hands it on in this form: every side is at least 1, and Alpha is not 0.
// A side of one element has a stride of 0. C's columns are no further apart than its rows, unless M is 1.
type Product[C Result, E Factor] struct {
	Shape
	C           Matrix[C]
	A, B        Matrix[E]
	Alpha, Beta float64
	// Bias is empty, or M×N with one row repeated (strides 0 and 1) or one column (1 and 0).
	// If that has a single element, both strides are 0.
	Bias       Matrix[C]
	Activation Activation
	// TF32 allows float32 factors to be rounded.
	TF32 bool
	// Part may be a triangle only for float32 and float64, without TF32, and not on cpu.
	Part Part
}

// T returns the product that computes the transpose of C, over the same elements.
func (p Product[C, E]) T() Product[C, E] {
	p.M, p.N, p.Part = p.N, p.M, -p.Part
	p.C, p.A, p.B, p.Bias = p.C.T(), p.B.T(), p.A.T(), p.Bias.T()
	return p
}

// Epilogue returns the steps that follow p's sums.
func (p *Product[C, E]) Epilogue() Epilogue {
	return Epilogue{AddOld: p.Beta != 0, AddBias: p.Bias.Data.Len() > 0, Activation: p.Activation, Part: p.Part}
}
