package blas

import (
	"reflect"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
)

// Option is a setting for [Gemm] and [GemmBatched]. The zero Option changes nothing, and of two of a kind the later counts.
type Option struct {
	tf32       bool
	activates  bool
	activation Activation
	bias       weft.Slice[byte]
	biasType   reflect.Type // nil without a bias
	part       product.Part
}

// TF32 allows float32 factors to be rounded to 11 significant bits, so that tensor cores can multiply them.
// It does nothing to other types.
func TF32() Option { return Option{tf32: true} }

// Bias adds bias[j] to column j of the result, before the activation. Its type is the result's.
// To add a number to each row, compute the transposes: Gemm(s, c.T(), alpha, b.T(), a.T(), beta, Bias(bias)).
func Bias[C Result](bias weft.Slice[C]) Option {
	return Option{bias: weft.Reinterpret[byte](bias), biasType: reflect.TypeFor[C]()}
}

// Activate applies f to each result, before it is rounded.
func Activate(f Activation) Option { return Option{activates: true, activation: f} }

// Activation is a function that a product can apply to its results. The zero Activation leaves them as they are.
type Activation int

// The activations. A result of int32 has only ReLU.
const (
	ReLU     = Activation(product.ReLU)     // max(x, 0)
	GELU     = Activation(product.GELU)     // x/2·(1 + erf(x/√2))
	GELUTanh = Activation(product.GELUTanh) // x/2·(1 + tanh(√(2/π)·(x + 0.044715·x³)))
	SiLU     = Activation(product.SiLU)     // x/(1 + exp(−x))
)

func merge(options []Option) (all Option) {
	for i := range options {
		o := &options[i]
		all.tf32 = all.tf32 || o.tf32
		if o.activates {
			all.activation = o.activation
		}
		if o.biasType != nil {
			all.bias, all.biasType = o.bias, o.biasType
		}
	}
	return all
}
