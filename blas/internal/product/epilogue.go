package product

import (
	"math"

	"github.com/weft-gpu/weft/kernel"
)

// Epilogue says what becomes of a sum once it is scaled by alpha. A kernel takes it as a const parameter.
type Epilogue struct {
	AddOld     bool // times beta; without this, C must not be read
	AddBias    bool
	Activation Activation
	Part       Part
}

// Part is the elements of C that a product computes. It neither reads nor writes the others.
type Part int8

// The parts. Each triangle has the diagonal, and is the negative of its transpose.
const (
	Whole Part = 0
	Lower Part = 1
	Upper Part = -1
)

// Has reports whether an element is in p.
func (p Part) Has(row, col int) bool {
	return p == Whole || p == Lower && row >= col || p == Upper && row <= col
}

// Meets reports whether any element of a tile is in p.
func (p Part) Meets(top, left, rows, cols int) bool {
	return p.Has(top+rows-1, left) || p.Has(top, left+cols-1)
}

// Activation is a function that is applied to each result. Sums of int32 have only the first two.
type Activation uint8

// The activations, in the order of package blas's.
const (
	Identity Activation = iota
	ReLU
	GELU
	GELUTanh
	SiLU
)

// Activate returns f(x).
func Activate[S Sum](f Activation, x S) S {
	if f == ReLU {
		return max(x, 0)
	}
	switch v := any(x).(type) {
	case float32:
		return S(f.apply32(v))
	case float64:
		return S(f.apply64(v))
	}
	return x
}

// GELUTanh's ½(1 + tanh u) is the sigmoid of 2u, which is cheaper and does not cancel. These give 2u.
const (
	geluLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic  = 0.044715 * geluLinear
)

func (f Activation) apply32(x float32) float32 {
	switch f {
	case GELU:
		return x / 2 * (1 + kernel.Erf(x*(1/math.Sqrt2)))
	case GELUTanh:
		return kernel.FastDiv(x, 1+kernel.Exp(-x*(geluLinear+geluCubic*x*x)))
	case SiLU:
		return kernel.FastDiv(x, 1+kernel.Exp(-x))
	}
	return x
}

func (f Activation) apply64(x float64) float64 {
	switch f {
	case GELU:
		return x / 2 * (1 + math.Erf(x*(1/math.Sqrt2)))
	case GELUTanh:
		return x / (1 + math.Exp(-x*(geluLinear+geluCubic*x*x)))
	case SiLU:
		return x / (1 + math.Exp(-x))
	}
	return x
}

// Widen returns x as a sum, exactly.
func Widen[S Sum, T Factor | int32](x T) S {
	switch v := any(x).(type) {
	case float64:
		return S(v)
	case float32:
		return S(v)
	case int32:
		return S(v)
	case int8:
		return S(v)
	case interface{ Float32() float32 }:
		return S(v.Float32())
	}
	panic("unreachable")
}

// Narrow rounds a sum to a result.
func Narrow[C Result, S Sum](x S) (c C) {
	switch p := any(&c).(type) {
	case *kernel.Float16:
		*p = kernel.ToFloat16(float32(x))
	case *kernel.BFloat16:
		*p = kernel.ToBFloat16(float32(x))
	case *S:
		*p = x
	}
	return c
}
