package kernel

import (
	"math"

	"github.com/weft-gpu/weft/internal/floats"
)

// The polynomials in this package are minimax fits, with each coefficient rounded to float32 before
// the higher ones were fitted. Most functions compute every case and then choose, since the lanes
// of a warp would run all the branches anyway. A conversion float32(x) of an argument keeps the
// caller's multiplication from fusing into a step that must be exact.

const (
	signBit      = 1 << 31
	infinityBits = 0x7f800000
	leastNormal  = 0x1p-126

	// Adding rounder to a float32 below 2²² rounds it to an integer, which the low bits then hold.
	rounder = 0x1.8p23
)

// Abs returns the absolute value of x.
func Abs(x float32) float32 { return float32(math.Abs(float64(x))) }

// Copysign returns a value with the magnitude of x and the sign of sign.
func Copysign(x, sign float32) float32 {
	return math.Float32frombits(math.Float32bits(x)&^signBit | math.Float32bits(sign)&signBit)
}

// Floor returns the greatest integer that is not above x.
func Floor(x float32) float32 { return float32(math.Floor(float64(x))) }

// Ceil returns the least integer that is not below x.
func Ceil(x float32) float32 { return float32(math.Ceil(float64(x))) }

// Trunc returns the integer part of x.
func Trunc(x float32) float32 { return float32(math.Trunc(float64(x))) }

// Round returns the nearest integer, with ties away from zero.
func Round(x float32) float32 {
	const belowHalf = 0.5 - 0x1p-25 // a whole half would carry this very number up to 1
	return Trunc(float32(x) + Copysign(belowHalf, x))
}

// RoundToEven returns the nearest integer, with ties to even.
func RoundToEven(x float32) float32 { return float32(math.RoundToEven(float64(x))) }

// FMA returns x*y + z, rounded once.
func FMA(x, y, z float32) float32 { return floats.FMA(x, y, z) }

// Sqrt returns the square root of x, correctly rounded.
func Sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// Rsqrt returns 1/√x, within 2.5 ULP.
func Rsqrt(x float32) float32 {
	subnormal := Abs(x) < leastNormal
	if subnormal {
		x *= 0x1p24
	}
	y := floats.FastRsqrt(x)
	if subnormal {
		y *= 0x1p12
	}
	return y
}

// Cbrt returns the cube root of x, within 1 ULP.
func Cbrt(x float32) float32 {
	a, scale := Abs(x), float32(1)
	if a < 0x1p-96 { // the residual below would underflow
		a, scale = a*0x1p72, 0x1p-24
	}
	slope := floats.FastExp2(floats.FastLog2(a) * (-2.0 / 3))
	y := a * slope
	y = FMA(FMA(-y*y, y, a), slope*(1.0/3), y) // Newton's step
	if !isPositiveFinite(a) {
		y = a
	}
	return Copysign(y*scale, x)
}

// Hypot returns √(x² + y²), within 1.5 ULP and without needless overflow or underflow.
func Hypot(x, y float32) float32 {
	x, y = Abs(x), Abs(y)
	large, small := max(x, y), min(x, y)
	in, out := float32(1), float32(1)
	if large > 0x1p50 {
		in, out = 0x1p-90, 0x1p90
	} else if large < 0x1p-50 {
		in, out = 0x1p90, 0x1p-90
	}
	large, small = large*in, small*in
	h := Sqrt(FMA(large, large, small*small)) * out
	if x > math.MaxFloat32 || y > math.MaxFloat32 { // even if the other is NaN
		h = math.Float32frombits(infinityBits)
	}
	return h
}

func isPositiveFinite(x float32) bool { return math.Float32bits(x)-1 < infinityBits-1 }

func isNegative(x float32) bool { return math.Float32bits(x)&signBit != 0 }

// timesSign negates y if x has its sign bit set. It ends the odd functions, which work on |x|.
func timesSign(y, x float32) float32 {
	return math.Float32frombits(math.Float32bits(y) ^ math.Float32bits(x)&signBit)
}

// reciprocal returns 1/x almost correctly rounded, if that and x are both normal numbers.
func reciprocal(x float32) float32 {
	r := floats.FastRcp(x)
	return FMA(FMA(-x, r, 1), r, r)
}
