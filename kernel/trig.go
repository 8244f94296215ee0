package kernel

import "math"

const (
	halfPiHi  = 0x1.921fb6p0
	halfPiMid = -0x1.777a5cp-25
	halfPiLo  = math.Pi/2 - halfPiHi - halfPiMid
)

// Sin returns the sine of x radians, within 2 ULP however large x is.
func Sin(x float32) float32 {
	sin, _ := SinCos(x)
	return sin
}

// Cos returns the cosine of x radians, within 2 ULP however large x is.
func Cos(x float32) float32 {
	_, cos := SinCos(x)
	return cos
}

// SinCos returns Sin(x) and Cos(x), for little more than the cost of one.
func SinCos(x float32) (sin, cos float32) {
	quadrant, r := reduceAngle(Abs(x))
	s := r * r
	p := FMA(-0.00019507884, s, 0.008332106)
	p = FMA(p, s, -0.16666654)
	sin = FMA(p, r*s, r)
	q := FMA(2.4431201e-05, s, -0.0013887304)
	q = FMA(q, s, 0.041666646)
	q = FMA(q, s, -0.5)
	cos = FMA(q, s, 1)
	if quadrant&1 != 0 {
		sin, cos = cos, -sin
	}
	if quadrant&2 != 0 {
		sin, cos = -sin, -cos
	}
	return timesSign(sin, x), cos
}

// Tan returns the tangent of x radians, within 3.5 ULP however large x is.
func Tan(x float32) float32 {
	quadrant, r := reduceAngle(Abs(x))
	s := r * r
	p := FMA(0.0095116105, s, 0.002908881)
	p = FMA(p, s, 0.02456019)
	p = FMA(p, s, 0.05337531)
	p = FMA(p, s, 0.13339227)
	p = FMA(p, s, 0.3333314)
	y := FMA(p, r*s, r)
	if quadrant&1 != 0 {
		y = reciprocal(-y)
	}
	return timesSign(y, x)
}

// reduceAngle returns the low bits of n, and r, such that a = n·π/2 + r and |r| is at most about π/4.
func reduceAngle(a float32) (quadrant uint32, r float32) {
	if a > 0x1p16 && a <= math.MaxFloat32 {
		return reduceLargeAngle(a)
	}
	rounded := FMA(a, 2/math.Pi, rounder)
	n := rounded - rounder
	return math.Float32bits(rounded), FMA(n, -halfPiLo, FMA(n, -halfPiMid, FMA(n, -halfPiHi, a)))
}

// reduceLargeAngle is Payne and Hanek's method. It multiplies a by those 96 bits of 2/π that are
// neither whole turns nor too small to matter.
func reduceLargeAngle(a float32) (quadrant uint32, r float32) {
	const first, second, third = 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041
	bits := math.Float32bits(a)
	mantissa := uint64(bits&(1<<23-1) | 1<<23)
	skip := bits>>23 - (127 + 23 + 2 - 64) // counted from a word of zeros before the first
	w0, w1, w2 := uint64(0), uint64(first), uint64(second)
	if skip >= 128 {
		w0, w1, w2 = second, third, 0
	} else if skip >= 64 {
		w0, w1, w2 = first, second, third
	}
	skip %= 64
	high, low := w0<<skip|w1>>(64-skip), w1<<skip|w2>>(64-skip)
	quarters := mantissa*high + mantissa*(low>>32)>>32 // with 62 bits after the point

	fraction := int64(quarters<<2) >> 2
	hi := float32(fraction)
	angle := wide{hi, float32(fraction - int64(hi))}.mul(wide{halfPiHi * 0x1p-62, halfPiMid * 0x1p-62})
	return uint32((quarters + 1<<61) >> 62), angle.hi + angle.lo
}

// Asin returns the arcsine of x in radians, within 2 ULP.
func Asin(x float32) float32 {
	y, folded := asinFolded(Abs(x))
	if folded {
		y = FMA(y, -2, halfPiHi) + halfPiMid
	}
	return timesSign(y, x)
}

// Acos returns the arccosine of x in radians, within 2 ULP.
func Acos(x float32) float32 {
	y, folded := asinFolded(Abs(x))
	switch {
	case !folded:
		return halfPiHi - (timesSign(y, x) - halfPiMid)
	case x < 0:
		return 2 * (halfPiHi - (y - halfPiMid))
	}
	return 2 * y
}

// asinFolded returns asin a or, where that is too steep for a polynomial, half of acos a.
func asinFolded(a float32) (y float32, folded bool) {
	s := a * a
	if folded = a > 0.57; folded {
		s = FMA(a, -0.5, 0.5)
		a = Sqrt(s)
	}
	p := FMA(0.048991024, s, 0.005432667)
	p = FMA(p, s, 0.034430925)
	p = FMA(p, s, 0.04417162)
	p = FMA(p, s, 0.07502474)
	p = FMA(p, s, 0.16666624)
	return FMA(p*s, a, a), folded
}

// Atan returns the arctangent of x in radians, within 2 ULP.
func Atan(x float32) float32 {
	a := Abs(x)
	steep := a > 1
	if steep {
		a = reciprocal(min(a, 0x1p64))
	}
	y := atanToOne(a)
	if steep {
		y = halfPiHi - (y - halfPiMid)
	}
	return timesSign(y, x)
}

// Atan2 returns the angle of the point (x, y) in radians, from -π to π, within 2.5 ULP.
func Atan2(y, x float32) float32 {
	rise, run := Abs(y), Abs(x)
	slope := min(rise, run) / max(rise, run)
	if rise == run { // also two zeros or two infinities
		slope = min(rise*0x1p100*0x1p100, 1)
	}
	angle := atanToOne(slope)
	if rise > run {
		angle = halfPiHi - (timesSign(angle, x) - halfPiMid)
	} else if isNegative(x) {
		angle = 2*halfPiHi - (angle - 2*halfPiMid)
	}
	return timesSign(angle, y)
}

// atanToOne returns atan a, for a from 0 to 1.
func atanToOne(a float32) float32 {
	s := a * a
	p := FMA(0.0029193782, s, -0.01636305)
	p = FMA(p, s, 0.04320457)
	p = FMA(p, s, -0.07551652)
	p = FMA(p, s, 0.10665768)
	p = FMA(p, s, -0.14211002)
	p = FMA(p, s, 0.19993767)
	p = FMA(p, s, -0.33333153)
	return FMA(p*s, a, a)
}
