package blas

import (
	"fmt"
	"math"
	"reflect"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
)

// Factor is a type that [Gemm] multiplies.
type Factor interface {
	float64 | float32 | kernel.Float16 | kernel.BFloat16 | sm.E4M3 | sm.E5M2 | int8
}

// Result is a type that [Gemm] stores.
type Result interface {
	float64 | float32 | kernel.Float16 | kernel.BFloat16 | int32
}

// Gemm sets c to alpha·a·b + beta·c. These types go together:
//
//	factors                          sums      result
//	float64                          float64   float64
//	float32                          float32   float32
//	Float16, BFloat16, E4M3, E5M2    float32   Float16, BFloat16 or float32
//	int8                             int32     int32
//
// alpha and beta are converted to the type of the sums, and must be whole numbers for int32, which wraps.
// If beta is 0, c is not read. If alpha is 0, a and b are not. c shares no element with a, b or a bias.
// The same call gives the same bits each time on one device.
func Gemm[C Result, E Factor](s *weft.Stream, c Matrix[C], alpha float64, a, b Matrix[E], beta float64, options ...Option) {
	gemm(s, "blas.Gemm", c.Batch(1, 0), alpha, a.Batch(1, 0), b.Batch(1, 0), beta, merge(options))
}

// GemmBatched is [Gemm] for each matrix of c, with those in the same place in a and b. All share the options.
func GemmBatched[C Result, E Factor](s *weft.Stream, c Batch[C], alpha float64, a, b Batch[E], beta float64, options ...Option) {
	gemm(s, "blas.GemmBatched", c, alpha, a, b, beta, merge(options))
}

func gemm[C Result, E Factor](s *weft.Stream, op string, c Batch[C], alpha float64, a, b Batch[E], beta float64, o Option) {
	if lib.Failed(s, op, gemmTypes[C, E](alpha, beta, o.activation), c.writable("c"), a.readable("a"), b.readable("b"), gemmShapes(c, a, b)) ||
		lib.Failed(s, op, batchesApart("c", c, "a", a), batchesApart("c", c, "b", b), gemmBias(c, o)) || c.extent() == 0 {
		return
	}
	if kind := reflect.TypeFor[C]().Kind(); kind != reflect.Float64 && kind != reflect.Int32 {
		alpha, beta = float64(float32(alpha)), float64(float32(beta)) // either may become 0
	}
	p := product.Product[C, E]{
		Shape: product.Shape{Batch: c.Count, M: c.First.Rows, N: c.First.Cols, K: a.First.Cols},
		C:     c.operand(), A: a.operand(), B: b.operand(), Alpha: alpha, Beta: beta,
		Activation: product.Activation(o.activation), TF32: o.tf32, Part: o.part,
	}
	if o.biasType != nil {
		p.Bias = View(weft.Reinterpret[C](o.bias), 1, p.N).Batch(1, 0).operand()
	}
	if p.M > 1 && (p.N == 1 || p.C.Row < p.C.Col) {
		p = p.T()
	}
	if alpha == 0 || p.K == 0 {
		if beta == 1 && p.Epilogue() == (product.Epilogue{AddOld: true}) {
			return
		}
		if p.Alpha, p.K = 0, 0; beta != 0 {
			p.Alpha = math.Copysign(0, -1) // adding this zero keeps the sign of any other
		}
	}
	dispatch(s, &p)
}

func gemmTypes[C Result, E Factor](alpha, beta float64, f Activation) error {
	result, factor := reflect.TypeFor[C](), reflect.TypeFor[E]()
	whole := result.Kind() == reflect.Int32
	var goTogether bool
	switch factor.Kind() {
	case reflect.Float64, reflect.Float32:
		goTogether = result == factor
	case reflect.Int8:
		goTogether = whole
	default:
		goTogether = !whole && result.Kind() != reflect.Float64
	}
	switch {
	case !goTogether:
		return fmt.Errorf("factors of %v do not give a result of %v", factor, result)
	case f < 0 || f > SiLU:
		return fmt.Errorf("there is no activation %d", f)
	case whole && f > ReLU:
		return fmt.Errorf("a result of int32 has no activation but ReLU")
	case whole && (alpha != float64(int32(alpha)) || beta != float64(int32(beta))):
		return fmt.Errorf("alpha is %v and beta is %v, and both must be whole numbers that fit an int32", alpha, beta)
	}
	return nil
}

func gemmShapes[C, E any](c Batch[C], a, b Batch[E]) error {
	if a.Count != c.Count || b.Count != c.Count {
		return fmt.Errorf("c, a and b have %d, %d and %d matrices, and need equal numbers", c.Count, a.Count, b.Count)
	}
	if c, a, b := c.First, a.First, b.First; a.Rows != c.Rows || b.Cols != c.Cols || a.Cols != b.Rows {
		return fmt.Errorf("c is %s, and is not the product of %s and %s", c.shape(), a.shape(), b.shape())
	}
	return nil
}

func gemmBias[C Result](c Batch[C], o Option) error {
	if o.biasType == nil {
		return nil
	}
	if result := reflect.TypeFor[C](); o.biasType != result {
		return fmt.Errorf("the bias has elements of %v, and needs the result's %v", o.biasType, result)
	}
	bias := weft.Reinterpret[C](o.bias)
	if err := lib.Length("the bias", bias, c.First.Cols); err != nil {
		return err
	}
	return batchesApart("c", c, "the bias", View(bias, 1, bias.Len()).Batch(1, 0))
}
