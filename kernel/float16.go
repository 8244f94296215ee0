package kernel

import (
	"strconv"

	"github.com/weft-gpu/weft/internal/floats"
)

// Float16 is an IEEE 754 binary16 number: 11 significant bits, up to 65504. It is for storage, and
// arithmetic goes through float32. The zero value is 0, and == compares bits.
type Float16 struct{ bits uint16 }

// ToFloat16 rounds x to the nearest Float16, ties to even. Too large a value gives an infinity.
func ToFloat16(x float32) Float16 { return Float16{floats.ToHalf(x)} }

// Float16FromBits returns the Float16 with the given bits.
func Float16FromBits(bits uint16) Float16 { return Float16{bits} }

// Float32 returns x exactly.
func (x Float16) Float32() float32 { return floats.FromHalf(x.bits) }

// Bits returns the bits of x.
func (x Float16) Bits() uint16 { return x.bits }

// String returns x with the fewest digits that identify it. It is for host code.
func (x Float16) String() string { return shortest(x.Float32(), floats.ToHalf) }

// BFloat16 is the upper half of a float32: 8 significant bits, with float32's range. It is for
// storage, and arithmetic goes through float32. The zero value is 0, and == compares bits.
type BFloat16 struct{ bits uint16 }

// ToBFloat16 rounds x to the nearest BFloat16, ties to even.
func ToBFloat16(x float32) BFloat16 { return BFloat16{floats.ToBrain(x)} }

// BFloat16FromBits returns the BFloat16 with the given bits.
func BFloat16FromBits(bits uint16) BFloat16 { return BFloat16{bits} }

// Float32 returns x exactly.
func (x BFloat16) Float32() float32 { return floats.FromBrain(x.bits) }

// Bits returns the bits of x.
func (x BFloat16) Bits() uint16 { return x.bits }

// String returns x with the fewest digits that identify it. It is for host code.
func (x BFloat16) String() string { return shortest(x.Float32(), floats.ToBrain) }

// shortest rounds x to ever more digits, until narrowing the result gives x back.
func shortest(x float32, narrow func(float32) uint16) string {
	for digits := 1; ; digits++ {
		rounded, err := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'g', digits, 32), 32)
		if err == nil && narrow(float32(rounded)) == narrow(x) {
			return strconv.FormatFloat(rounded, 'g', -1, 32)
		}
	}
}
