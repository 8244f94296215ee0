package kernel

import "github.com/weft-gpu/weft/internal/floats"

// Erf returns the error function of x, within 2 ULP.
func Erf(x float32) float32 {
	a, s := Abs(x), x*x
	p := FMA(7.806903e-05, s, -0.0007997853) // erf(a)/a - 1, up to 1
	p = FMA(p, s, 0.005187162)
	p = FMA(p, s, -0.026853347)
	p = FMA(p, s, 0.11283579)
	p = FMA(p, s, -0.37612626)
	p = FMA(p, s, 0.12837917)
	y := FMA(a, p, a)

	above := a - 1
	q := FMA(-0.0014619849, above, 0.012530918) // log₂ erfc(a) from 1 to 4, and ever less from there
	q = FMA(q, above, -0.05879563)
	q = FMA(q, above, -1.2166356)
	q = FMA(q, above, -3.8072016)
	q = FMA(q, above, -2.668417)
	if far := 1 - floats.FastExp2(q); a >= 1 {
		y = far
	}
	return timesSign(y, x)
}

// Erfc returns 1 - Erf(x), within 4 ULP even where that is tiny.
func Erfc(x float32) float32 {
	a := min(Abs(x), 10.1) // where the result has reached zero

	// (a+2)·exp(a²)·erfc(a) is a gentle function of a/(a+2).
	r := floats.FastRcp(a + 2)
	r = FMA(FMA(-a, r, FMA(r, -2, 1)), r, r)
	q := FMA(a, r, -0.5)
	p := FMA(-0.023246871, q, -0.13557994)
	p = FMA(p, q, -0.09352784)
	p = FMA(p, q, 0.19472234)
	p = FMA(p, q, 0.2060324)
	p = FMA(p, q, -0.34403723)
	p = FMA(p, q, -0.29149446)
	p = FMA(p, q, 1.1178856)
	p = FMA(p, q, -1.3743217)
	y := FMA(p, q, 1.0215827) * r

	// Times exp(-a²), without rounding the square. A short ln 2 has an exact multiple.
	const ln2Short = 0x1.62e4p-1
	n, whole := log2OfExp(-a * a)
	r = FMA(whole, ln2Short-ln2Hi-ln2Lo, FMA(-a, a, whole*-ln2Short))
	y = FMA(y, FMA(expSlope(r), r, r), y) * pow2(n+64) * 0x1p-64
	if x < 0 {
		y = 2 - y
	}
	return y
}
