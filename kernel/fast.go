package kernel

import (
	"math"

	"github.com/weft-gpu/weft/internal/floats"
)

// FastExp2 is the hardware's 2ˣ, within 2.5 ULP. Like all the Fast functions, it treats subnormal
// arguments and results as zero.
func FastExp2(x float32) float32 { return floats.FastExp2(x) }

// FastExp returns eˣ, within 3 + 1.25|x| ULP.
func FastExp(x float32) float32 { return floats.FastExp2(x * math.Log2E) }

// FastLog2 is the hardware's base-2 logarithm. Its error is at most 2⁻²²·max(1, |result|).
func FastLog2(x float32) float32 { return floats.FastLog2(x) }

// FastLog returns the natural logarithm, with an error of at most 2⁻²¹·max(1, |result|).
func FastLog(x float32) float32 { return floats.FastLog2(x) * math.Ln2 }

// FastSin is the hardware's sine. Its error is at most 2⁻²⁰ for |x| ≤ 2π, and grows beyond.
func FastSin(x float32) float32 { return floats.FastSin(x) }

// FastCos is the hardware's cosine. Its error is at most 2⁻²⁰ for |x| ≤ 2π, and grows beyond.
func FastCos(x float32) float32 { return floats.FastCos(x) }

// FastTanh returns the hyperbolic tangent with an error of at most 2⁻²¹, so that results near zero
// have few correct digits.
func FastTanh(x float32) float32 {
	return FMA(floats.FastRcp(floats.FastExp2(x*(2*math.Log2E))+1), -2, 1)
}

// FastRsqrt is the hardware's 1/√x, within 2.5 ULP.
func FastRsqrt(x float32) float32 { return floats.FastRsqrt(x) }

// FastSqrt returns √x, within 4 ULP.
func FastSqrt(x float32) float32 { return floats.FastRcp(floats.FastRsqrt(x)) }

// FastDiv returns x/y, within 3.5 ULP for |y| ≤ 2¹²⁶. A larger y counts as infinite.
func FastDiv(x, y float32) float32 { return x * floats.FastRcp(y) }
