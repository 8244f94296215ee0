package conformance

import (
	"math"

	"github.com/weft-gpu/weft/kernel"
)

// A function is one of package kernel's mathematical functions.
type function int32

const (
	fnAbs function = iota
	fnCopysign
	fnFloor
	fnCeil
	fnTrunc
	fnRound
	fnRoundToEven
	fnFloat16
	fnBFloat16
	fnFMA
	fnSqrt
	fnRsqrt
	fnCbrt
	fnHypot
	fnExp
	fnExp2
	fnExpm1
	fnLog
	fnLog2
	fnLog10
	fnLog1p
	fnPow
	fnSin
	fnCos
	fnTan
	fnAsin
	fnAcos
	fnAtan
	fnAtan2
	fnSinh
	fnCosh
	fnTanh
	fnAsinh
	fnAcosh
	fnAtanh
	fnErf
	fnErfc
	fnFastExp2
	fnFastExp
	fnFastLog2
	fnFastLog
	fnFastSin
	fnFastCos
	fnFastTanh
	fnFastRsqrt
	fnFastSqrt
	fnFastDiv
)

// documented has each function's bound, in the units of errorOf.
var documented = [...]struct {
	name  string
	bound float32
}{
	fnAbs: {"Abs", 0}, fnCopysign: {"Copysign", 0}, fnFloor: {"Floor", 0}, fnCeil: {"Ceil", 0}, fnTrunc: {"Trunc", 0},
	fnRound: {"Round", 0}, fnRoundToEven: {"RoundToEven", 0}, fnFMA: {"FMA", 0.5},
	fnFloat16: {"ToFloat16", 0}, fnBFloat16: {"ToBFloat16", 0},
	fnSqrt: {"Sqrt", 0.5}, fnRsqrt: {"Rsqrt", 2.5}, fnCbrt: {"Cbrt", 1}, fnHypot: {"Hypot", 1.5},
	fnExp: {"Exp", 3.5}, fnExp2: {"Exp2", 2.5}, fnExpm1: {"Expm1", 2},
	fnLog: {"Log", 1}, fnLog2: {"Log2", 2}, fnLog10: {"Log10", 1.5}, fnLog1p: {"Log1p", 2}, fnPow: {"Pow", 1},
	fnSin: {"Sin", 2}, fnCos: {"Cos", 2}, fnTan: {"Tan", 3.5},
	fnAsin: {"Asin", 2}, fnAcos: {"Acos", 2}, fnAtan: {"Atan", 2}, fnAtan2: {"Atan2", 2.5},
	fnSinh: {"Sinh", 2.5}, fnCosh: {"Cosh", 2.5}, fnTanh: {"Tanh", 3.5},
	fnAsinh: {"Asinh", 2.5}, fnAcosh: {"Acosh", 2.5}, fnAtanh: {"Atanh", 2.5},
	fnErf: {"Erf", 2}, fnErfc: {"Erfc", 4},
	fnFastExp2: {"FastExp2", 2.5}, fnFastExp: {"FastExp", 1}, fnFastLog2: {"FastLog2", 1}, fnFastLog: {"FastLog", 1},
	fnFastSin: {"FastSin", 1}, fnFastCos: {"FastCos", 1}, fnFastTanh: {"FastTanh", 1},
	fnFastRsqrt: {"FastRsqrt", 2.5}, fnFastSqrt: {"FastSqrt", 4}, fnFastDiv: {"FastDiv", 3.5},
}

// narrow returns f(x, y) from package kernel. Most functions ignore y.
func (f function) narrow(x, y float32) float32 {
	switch f {
	case fnAbs:
		return kernel.Abs(x)
	case fnCopysign:
		return kernel.Copysign(x, y)
	case fnFloor:
		return kernel.Floor(x)
	case fnCeil:
		return kernel.Ceil(x)
	case fnTrunc:
		return kernel.Trunc(x)
	case fnRound:
		return kernel.Round(x)
	case fnRoundToEven:
		return kernel.RoundToEven(x)
	case fnFloat16:
		return kernel.ToFloat16(x).Float32()
	case fnBFloat16:
		return kernel.ToBFloat16(x).Float32()
	case fnFMA:
		return kernel.FMA(x, y, -1)
	case fnSqrt:
		return kernel.Sqrt(x)
	case fnRsqrt:
		return kernel.Rsqrt(x)
	case fnCbrt:
		return kernel.Cbrt(x)
	case fnHypot:
		return kernel.Hypot(x, y)
	case fnExp:
		return kernel.Exp(x)
	case fnExp2:
		return kernel.Exp2(x)
	case fnExpm1:
		return kernel.Expm1(x)
	case fnLog:
		return kernel.Log(x)
	case fnLog2:
		return kernel.Log2(x)
	case fnLog10:
		return kernel.Log10(x)
	case fnLog1p:
		return kernel.Log1p(x)
	case fnPow:
		return kernel.Pow(x, y)
	case fnSin:
		return kernel.Sin(x)
	case fnCos:
		return kernel.Cos(x)
	case fnTan:
		return kernel.Tan(x)
	case fnAsin:
		return kernel.Asin(x)
	case fnAcos:
		return kernel.Acos(x)
	case fnAtan:
		return kernel.Atan(x)
	case fnAtan2:
		return kernel.Atan2(x, y)
	case fnSinh:
		return kernel.Sinh(x)
	case fnCosh:
		return kernel.Cosh(x)
	case fnTanh:
		return kernel.Tanh(x)
	case fnAsinh:
		return kernel.Asinh(x)
	case fnAcosh:
		return kernel.Acosh(x)
	case fnAtanh:
		return kernel.Atanh(x)
	case fnErf:
		return kernel.Erf(x)
	case fnErfc:
		return kernel.Erfc(x)
	case fnFastExp2:
		return kernel.FastExp2(x)
	case fnFastExp:
		return kernel.FastExp(x)
	case fnFastLog2:
		return kernel.FastLog2(x)
	case fnFastLog:
		return kernel.FastLog(x)
	case fnFastSin:
		return kernel.FastSin(x)
	case fnFastCos:
		return kernel.FastCos(x)
	case fnFastTanh:
		return kernel.FastTanh(x)
	case fnFastRsqrt:
		return kernel.FastRsqrt(x)
	case fnFastSqrt:
		return kernel.FastSqrt(x)
	case fnFastDiv:
		return kernel.FastDiv(x, y)
	}
	panic("no such function")
}

// wide returns f(x, y) from package math, which is exact enough to measure narrow against.
func (f function) wide(x, y float64) float64 {
	switch f {
	case fnCopysign:
		return math.Copysign(x, y)
	case fnFloat16:
		return roundTo(x, 11, 15)
	case fnBFloat16:
		return roundTo(x, 8, 127)
	case fnFMA:
		return x*y - 1
	case fnSqrt, fnFastSqrt:
		return math.Sqrt(x)
	case fnRsqrt, fnFastRsqrt:
		return 1 / math.Sqrt(x)
	case fnHypot:
		return math.Hypot(x, y)
	case fnLog2, fnFastLog2:
		return math.Log(x) * math.Log2E // math.Log2 loses digits just above 1
	case fnPow:
		p := math.Pow(x, y)
		if math.Abs(y) > 1000 && p != 0 && p-p == 0 && math.Abs(x) != 1 { // repeated squaring loses digits
			return math.Copysign(math.Exp(y*math.Log(math.Abs(x))), p)
		}
		return p
	case fnAtan2:
		return math.Atan2(x, y)
	case fnFastDiv:
		return x / y
	case fnExp, fnFastExp:
		return math.Exp(x)
	case fnExp2, fnFastExp2:
		return math.Exp2(x)
	case fnLog, fnFastLog:
		return math.Log(x)
	case fnSin, fnFastSin:
		return math.Sin(x)
	case fnCos, fnFastCos:
		return math.Cos(x)
	case fnTanh, fnFastTanh:
		return math.Tanh(x)
	case fnAbs:
		return math.Abs(x)
	case fnFloor:
		return math.Floor(x)
	case fnCeil:
		return math.Ceil(x)
	case fnTrunc:
		return math.Trunc(x)
	case fnRound:
		return math.Round(x)
	case fnRoundToEven:
		return math.RoundToEven(x)
	case fnCbrt:
		return math.Cbrt(x)
	case fnExpm1:
		return math.Expm1(x)
	case fnLog10:
		return math.Log10(x)
	case fnLog1p:
		return math.Log1p(x)
	case fnTan:
		return math.Tan(x)
	case fnAsin:
		return math.Asin(x)
	case fnAcos:
		return math.Acos(x)
	case fnAtan:
		return math.Atan(x)
	case fnSinh:
		return math.Sinh(x)
	case fnCosh:
		return math.Cosh(x)
	case fnAsinh:
		return math.Asinh(x)
	case fnAcosh:
		return math.Acosh(x)
	case fnAtanh:
		return math.Atanh(x)
	case fnErf:
		return math.Erf(x)
	case fnErfc:
		return math.Erfc(x)
	}
	panic("no such function")
}

// roundTo rounds x to the IEEE format with so many significant bits, and this greatest exponent.
func roundTo(x float64, digits, top int) float64 {
	_, exponent := math.Frexp(x)
	spacing := math.Ldexp(1, max(exponent, 2-top)-digits)
	if x = math.RoundToEven(x/spacing) * spacing; math.Abs(x) >= math.Ldexp(2, top) {
		return x * math.Inf(1)
	}
	return x
}

// errorOf returns how far f is off at (x, y): in ULP or, if its documented bound is a formula, as a
// fraction of that. A wrong special value is infinitely far off.
func (f function) errorOf(x, y float32) float32 {
	got, want := float64(f.narrow(x, y)), f.wide(float64(x), float64(y))
	// An infinity is the step after the greatest float32.
	distance := math.Abs(min(max(got, -0x1p128), 0x1p128) - min(max(want, -0x1p128), 0x1p128))
	exponent := min(max(math.Float64bits(want)>>52&0x7ff, 1023-126), 1023+127)
	unit := math.Float64frombits((exponent - 23) << 52)

	exact := want == 0 || math.IsInf(want, 0) || got == 0 && distance < unit
	if f >= fnFastExp2 {
		if !f.promises(math.Abs(float64(x)), math.Abs(float64(y)), math.Abs(want)) {
			return 0
		}
		exact = math.IsInf(want, 0)
	}
	switch {
	case math.IsNaN(got) && math.IsNaN(want):
		return 0
	case math.IsNaN(distance), exact && math.Float64bits(got) != math.Float64bits(math.Copysign(got, want)),
		exact && got != 0 && got != want:
		return float32(math.Inf(1))
	}
	switch f {
	case fnFastExp:
		unit *= 3 + 1.25*math.Abs(float64(x))
	case fnFastLog2:
		unit = 0x1p-22 * min(max(1, math.Abs(want)), 150)
	case fnFastLog:
		unit = 0x1p-21 * min(max(1, math.Abs(want)), 150)
	case fnFastSin, fnFastCos:
		unit = 0x1p-20
	case fnFastTanh:
		unit = 0x1p-21
	}
	return float32(distance / unit)
}

// promises tells whether the bound of the Fast function f covers arguments and a result of these sizes.
func (f function) promises(x, y, result float64) bool {
	flushed := func(size float64) bool { return size != 0 && size < 0x1.001p-126 }
	switch {
	case flushed(x) || flushed(result):
		return false
	case f == fnFastSin || f == fnFastCos:
		return x <= 2*math.Pi
	}
	return f != fnFastDiv || !flushed(y) && y <= 0x1p126
}

// sample returns the kth arguments for f. The first 2³² samples have every float32 as x, unless
// crowded is set, which moves half of them to the moderate sizes where the functions bend.
func (f function) sample(k uint32, crowded bool) (x, y float32) {
	moderate := func(bits uint32) uint32 { return bits&0x87ffffff + (127-8)<<23 }
	xBits, yBits := k*0x9e3779b1, uint32(uint64(k)*0xc13fa9a902a6328f>>32)
	if crowded && k%2 == 1 {
		xBits = moderate(xBits)
	}
	x = math.Float32frombits(xBits)
	switch {
	case k%8 < 2:
		return x, math.Float32frombits(yBits)
	case f != fnPow:
		return x, x * math.Float32frombits(moderate(yBits))
	}
	// An exponent that spreads the powers over all of float32's range.
	y = float32(int32(yBits)) * (105.0 / (1 << 31)) / kernel.Log(kernel.Abs(x))
	if x < 0 {
		y = kernel.Trunc(y)
	}
	return x, y
}
