package goruntime

import "math"

// ComplexDivide is x / y, by Smith's method, with the infinities and zeros of C99's annex G.
func ComplexDivide(x, y complex128) complex128 {
	a, b, c, d := real(x), imag(x), real(y), imag(y)
	var re, im float64
	if math.Abs(c) >= math.Abs(d) {
		slope := d / c
		scale := c + slope*d
		re, im = (a+b*slope)/scale, (b-a*slope)/scale
	} else {
		slope := c / d
		scale := d + slope*c
		re, im = (a*slope+b)/scale, (b*slope-a)/scale
	}
	if !math.IsNaN(re) || !math.IsNaN(im) {
		return complex(re, im)
	}

	var scale float64
	switch {
	case y == 0 && !(math.IsNaN(a) && math.IsNaN(b)):
		scale = math.Copysign(math.Inf(1), c)
		return complex(scale*a, scale*b)
	case isInfinite(x) && isFinite(y):
		a, b, scale = direction(a), direction(b), math.Inf(1)
	case isInfinite(y) && isFinite(x):
		c, d = direction(c), direction(d)
	default:
		return complex(re, im)
	}
	return complex(scale*(a*c+b*d), scale*(b*c-a*d))
}

func isInfinite(z complex128) bool { return math.IsInf(real(z), 0) || math.IsInf(imag(z), 0) }

func isFinite(z complex128) bool {
	return math.Abs(real(z)) <= math.MaxFloat64 && math.Abs(imag(z)) <= math.MaxFloat64
}

// direction is ±1 for an infinity and ±0 for all else.
func direction(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Copysign(1, x)
	}
	return math.Copysign(0, x)
}

// PowOfNegativeZero is math.Pow(-0, y) for a finite y other than 0. It replaces the call by which
// math.Pow calls itself.
func PowOfNegativeZero(y float64) float64 {
	size := 0.0
	if y < 0 {
		size = math.Inf(1)
	}
	if isOdd := math.Abs(y-2*math.Trunc(y/2)) == 1; isOdd {
		return -size
	}
	return size
}
