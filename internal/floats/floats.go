// Package floats defines, in plain Go, the float32 operations that hardware has and package math
// lacks. The front end turns each function into one IR operation, and the IR is defined by them.
package floats

import "math"

// FMA returns x*y + z, rounded once.
func FMA(x, y, z float32) float32 {
	product, addend := float64(float64(x)*float64(y)), float64(z)
	sum := product + addend
	if math.Float64bits(sum)&(1<<28-1) != 0 { // not halfway between two float32 values
		return float32(sum)
	}
	// Rounding the float64 sum to odd keeps the second rounding, to float32, from going astray.
	back := sum - product
	lost := (product - (sum - back)) + (addend - back)
	if bits := math.Float64bits(sum); bits&1 == 0 && (lost < 0 || lost > 0) {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return float32(sum)
}

// ToHalf rounds x to the nearest IEEE binary16 and returns its bits.
func ToHalf(x float32) uint16 {
	sign := uint16(math.Float32bits(x)>>16) & 0x8000
	switch size := math.Abs(float64(x)); {
	case math.IsNaN(size):
		return 0x7fff
	case size >= 65520:
		return sign | 0x7c00
	case size < 0x1p-14:
		return sign | uint16(math.RoundToEven(size*0x1p24))
	}
	bits := math.Float32bits(x)&^(1<<31) - (127-15)<<23
	return sign | uint16((bits+0xfff+bits>>13&1)>>13)
}

// FromHalf returns the IEEE binary16 number with these bits.
func FromHalf(h uint16) float32 {
	sign, rest := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case rest >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | rest<<13)
	case rest < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(rest)*0x1p-24))
	}
	return math.Float32frombits(sign | (rest<<13 + (127-15)<<23))
}

// ToBrain rounds x to the nearest bfloat16 and returns its bits.
func ToBrain(x float32) uint16 {
	if math.IsNaN(float64(x)) {
		return 0x7fff
	}
	bits := math.Float32bits(x)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBrain returns the bfloat16 number with these bits.
func FromBrain(b uint16) float32 { return math.Float32frombits(uint32(b) << 16) }
