package kernel

import (
	"math"

	"github.com/weft-gpu/weft/internal/floats"
)

// Each Hi is the nearest float32, and its Lo is the rest.
const (
	ln2Hi   = 0x1.62e43p-1
	ln2Lo   = math.Ln2 - ln2Hi
	log2eHi = 0x1.715476p0
	log2eLo = math.Log2E - log2eHi
)

// Exp returns eˣ, within 3.5 ULP.
func Exp(x float32) float32 {
	// eˣ = 2ⁿ·2ʳ. Where 2ⁿ would not be a normal number, r takes up the difference.
	const bias = rounder + 127
	biased := min(max(FMA(x, log2eHi, bias), bias-126), bias+127)
	r := FMA(x, log2eLo, FMA(x, log2eHi, bias-biased))
	return floats.FastExp2(r) * math.Float32frombits(math.Float32bits(biased)<<23)
}

// Exp2 returns 2ˣ, within 2.5 ULP.
func Exp2(x float32) float32 {
	subnormal := x < -126
	if subnormal {
		x = float32(x) + 64
	}
	y := floats.FastExp2(x)
	if subnormal {
		y *= 0x1p-64
	}
	return y
}

// Expm1 returns eˣ - 1, within 2 ULP even where x is near zero.
func Expm1(x float32) float32 {
	n, p := expParts(min(max(x, -20), 89))
	half := pow2(n - 1) // 2ⁿ itself may overflow
	y := 2 * FMA(half, p, half-0.5)
	if Abs(x) < 0x1p-25 {
		y = x
	}
	return y
}

// Sinh returns the hyperbolic sine of x, within 2.5 ULP.
func Sinh(x float32) float32 {
	a, s := Abs(x), x*x
	p := FMA(0.0002037334, s, 0.008330271)
	p = FMA(p, s, 0.16666716)
	y := FMA(a, p*s, a)
	if half := halfExp(a); a >= 1 {
		y = FMA(floats.FastRcp(half), -0.25, half)
	}
	return timesSign(y, x)
}

// Cosh returns the hyperbolic cosine of x, within 2.5 ULP.
func Cosh(x float32) float32 {
	half := halfExp(Abs(x))
	return FMA(floats.FastRcp(half), 0.25, half)
}

// Tanh returns the hyperbolic tangent of x, within 3.5 ULP.
func Tanh(x float32) float32 {
	a, s := Abs(x), x*x
	p := FMA(-0.005692296, s, 0.020628167)
	p = FMA(p, s, -0.053736515)
	p = FMA(p, s, 0.13331406)
	p = FMA(p, s, -0.3333328)
	y := FMA(a, p*s, a)
	if far := FastTanh(a); a >= 0.625 {
		y = far
	}
	return timesSign(y, x)
}

// halfExp returns eᵃ/2 for a ≥ 0.
func halfExp(a float32) float32 {
	n, p := expParts(min(a, 90))
	return ldexp(1+p, n-1)
}

// expParts returns n and p such that eˣ = 2ⁿ(1+p), for |x| up to a few hundred.
func expParts(x float32) (n int32, p float32) {
	n, whole := log2OfExp(x)
	r := FMA(whole, -ln2Lo, FMA(whole, -ln2Hi, x))
	return n, FMA(expSlope(r), r, r)
}

// log2OfExp returns the integer nearest to x/ln 2, in both types.
func log2OfExp(x float32) (int32, float32) {
	rounded := FMA(x, log2eHi, rounder)
	return int32(math.Float32bits(rounded) - math.Float32bits(rounder)), rounded - rounder
}

// expSlope returns (eʳ - 1 - r)/r, for |r| ≤ ln(2)/2.
func expSlope(r float32) float32 {
	p := FMA(0.0013869678, r, 0.008366452)
	p = FMA(p, r, 0.041667446)
	p = FMA(p, r, 0.16666545)
	return FMA(p, r, 0.49999997) * r
}

// pow2 returns 2ⁿ, for n from -126 to 127.
func pow2(n int32) float32 { return math.Float32frombits(uint32(n+127) << 23) }

// ldexp returns x·2ⁿ for twice the range of pow2. If x is near 1 it rounds at most once.
func ldexp(x float32, n int32) float32 { return x * pow2(n>>1) * pow2(n-n>>1) }
