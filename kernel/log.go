package kernel

import (
	"math"

	"github.com/weft-gpu/weft/internal/floats"
)

const (
	log10eHi = 0x1.bcb7b2p-2
	log10eLo = math.Log10E - log10eHi

	twoThirdsBits = 0x3f2aaaab
	halfSqrt2Bits = 0x3f3504f3
	exponentMask  = 0xff800000 // with the sign, for a difference of exponents
)

// Log returns the natural logarithm of x, within 1 ULP.
func Log(x float32) float32 {
	x, e, f := logParts(x, twoThirdsBits)
	return logOrSpecial(x, FMA(e, ln2Hi, FMA(logSlope(f), f, f)))
}

// Log2 returns the base-2 logarithm of x, within 2 ULP.
func Log2(x float32) float32 {
	x, e, f := logParts(x, twoThirdsBits)
	return logOrSpecial(x, e+FMA(f, log2eHi, FMA(logSlope(f), log2eHi, log2eLo)*f))
}

// Log10 returns the base-10 logarithm of x, within 1.5 ULP.
func Log10(x float32) float32 {
	const (
		twoHi = 0x1.344136p-2
		twoLo = math.Ln2/math.Ln10 - twoHi
	)
	x, e, f := logParts(x, twoThirdsBits)
	rest := FMA(e, twoLo, FMA(logSlope(f), log10eHi, log10eLo)*f)
	return logOrSpecial(x, FMA(e, twoHi, FMA(f, log10eHi, rest)))
}

// Log1p returns the natural logarithm of 1 + x, within 2 ULP even where x is near zero.
func Log1p(x float32) float32 {
	// The rounded sum only chooses e. Then f = x·2⁻ᵉ + (2⁻ᵉ - 1) loses none of x's digits.
	sum := 1 + float32(x)
	shift := (math.Float32bits(sum) - twoThirdsBits) & exponentMask
	f := math.Float32frombits(math.Float32bits(x)-shift) + FMA(math.Float32frombits(math.Float32bits(4)-shift), 0.25, -1)
	y := FMA(float32(int32(shift)), ln2Hi*0x1p-23, FMA(logSlope(f), f, f))
	if x == 0 {
		y = x
	}
	return logOrSpecial(sum, y)
}

// Asinh returns the inverse hyperbolic sine of x, within 2.5 ULP.
func Asinh(x float32) float32 {
	a := Abs(x)
	return timesSign(logOfArea(a, FMA(a, a/(1+Sqrt(FMA(a, a, 1))), a)), x)
}

// Acosh returns the inverse hyperbolic cosine of x, within 2.5 ULP.
func Acosh(x float32) float32 {
	above := max(float32(x), 0) - 1 // the root is NaN below 1, but would not be below -1
	return logOfArea(x, above+Sqrt(FMA(above, above, 2*above)))
}

// Atanh returns the inverse hyperbolic tangent of x, within 2.5 ULP.
func Atanh(x float32) float32 {
	a := Abs(x)
	return timesSign(0.5*Log1p(2*a/(1-a)), x)
}

// logOfArea returns ln(1+excess), or ln 2a if a is so large that its square may have overflowed.
func logOfArea(a, excess float32) float32 {
	var doubling float32
	if a > 0x1p24 {
		excess, doubling = a, ln2Hi
	}
	return Log1p(excess) + doubling
}

// logParts returns e and f such that x = 2ᵉ(1+f), where 1+f is between the float32 with the bits
// least and twice that. It also returns x, scaled up if it was subnormal.
func logParts(x float32, least uint32) (normal, e, f float32) {
	if x < leastNormal {
		x, e = x*0x1p23, -23
	}
	shift := (math.Float32bits(x) - least) & exponentMask
	return x, FMA(float32(int32(shift)), 0x1p-23, e), math.Float32frombits(math.Float32bits(x)-shift) - 1
}

// logSlope returns (ln(1+f) - f)/f, for |f| ≤ 1/3.
func logSlope(f float32) float32 {
	p := FMA(-0.12880042, f, 0.13984594)
	p = FMA(p, f, -0.121874794)
	p = FMA(p, f, 0.14005734)
	p = FMA(p, f, -0.16680196)
	p = FMA(p, f, 0.20010427)
	p = FMA(p, f, -0.24999806)
	p = FMA(p, f, 0.33333215)
	return FMA(p, f, -0.5) * f
}

// logOrSpecial returns y, unless the logarithm of x is an infinity or NaN, in whatever base.
func logOrSpecial(x, y float32) float32 {
	if !isPositiveFinite(x) {
		y = floats.FastLog2(x)
	}
	return y
}
