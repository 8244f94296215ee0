package kernel

import "math"

// Pow returns xʸ, within 1 ULP.
func Pow(x, y float32) float32 {
	a := Abs(x)
	power := expWide(logWide(a).mul(wide{hi: y}))
	switch {
	case y == 0 || a == 1 && (x > 0 || Abs(y) > math.MaxFloat32):
		return 1
	case y != y || x != x:
		return x + y
	case !isPositiveFinite(a) || Abs(y) > math.MaxFloat32:
		power = 0
		if (a > 1) == (y > 0) {
			power = math.Float32frombits(infinityBits)
		}
	case x < 0 && Trunc(y) != y:
		return float32(math.NaN())
	}
	if Abs(FMA(Trunc(0.5*y), -2, y)) == 1 { // y is odd
		power = timesSign(power, x)
	}
	return power
}

// logWide returns ln a to about 32 bits, as Pow multiplies its error by up to 100.
func logWide(a float32) wide {
	// ln(1+f) = 2 atanh z = 2(z + z³/3 + z⁵/5 + …), where z = f/(f+2).
	_, e, f := logParts(a, halfSqrt2Bits)
	r := reciprocal(f + 2)
	z := wide{hi: float32(f * r)}
	z.lo = FMA(-z.hi, f, FMA(z.hi, -2, f)) * r
	s := z.mul(z)
	p := FMA(0.11709817, s.hi, 0.14273545)
	p = FMA(p, s.hi, 0.20000076)
	const third = 0x1.555556p-2
	atanh := z.add(z.mul(s).mul(sum(third, FMA(p, s.hi, 1.0/3-third))))
	log := wide{ln2Hi, ln2Lo}.mul(wide{hi: e}).add(wide{2 * atanh.hi, 2 * atanh.lo})
	return sum(log.hi, log.lo)
}

// expWide returns eˣ.
func expWide(x wide) float32 {
	if Abs(x.hi) > 110 {
		x = wide{hi: Copysign(110, x.hi)}
	}
	n, whole := log2OfExp(x.hi)
	r, rest := FMA(whole, -ln2Hi, x.hi), FMA(whole, -ln2Lo, x.lo)
	y := sum(1, r)
	y.lo = FMA(expSlope(r), r, y.lo)
	return ldexp(y.hi+FMA(rest, y.hi+y.lo, y.lo), n)
}

// A wide is the number hi + lo, with nearly twice the digits of a float32.
type wide struct{ hi, lo float32 }

// sum returns a + b exactly, if a is zero or at least as large as b.
func sum(a, b float32) wide {
	hi := a + b
	return wide{hi, a - hi + b}
}

// add returns x + y, if x is zero or at least as large as y.
func (x wide) add(y wide) wide {
	s := sum(x.hi, y.hi)
	return wide{s.hi, s.lo + (x.lo + y.lo)}
}

func (x wide) mul(y wide) wide {
	hi := float32(x.hi * y.hi)
	return wide{hi, FMA(x.hi, y.lo, FMA(x.lo, y.hi, FMA(x.hi, y.hi, -hi)))}
}
