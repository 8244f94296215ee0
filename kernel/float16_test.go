package kernel

import (
	"math"
	"strconv"
	"testing"
)

// A format is a 16-bit float type, seen through its bits.
type format struct {
	name           string
	fraction, bias int
	widen          func(uint16) float32
	narrow         func(float32) uint16
	text           func(uint16) string
}

var formats = []format{
	{
		"Float16", 10, 15,
		func(b uint16) float32 { return Float16FromBits(b).Float32() },
		func(x float32) uint16 { return ToFloat16(x).Bits() },
		func(b uint16) string { return Float16FromBits(b).String() },
	},
	{
		"BFloat16", 7, 127,
		func(b uint16) float32 { return BFloat16FromBits(b).Float32() },
		func(x float32) uint16 { return ToBFloat16(x).Bits() },
		func(b uint16) string { return BFloat16FromBits(b).String() },
	},
}

func (f format) infinity() uint16 { return uint16(2*f.bias+1) << f.fraction }

// size is IEEE 754's value for the bits without their sign. Infinity counts as the next number.
func (f format) size(bits uint16) float64 {
	exponent, fraction := int(bits>>f.fraction), int(bits)&(1<<f.fraction-1)
	if exponent > 0 {
		fraction += 1 << f.fraction
	}
	return math.Ldexp(float64(fraction), max(exponent, 1)-f.bias-f.fraction)
}

func TestEverySmallFloatWidensExactly(t *testing.T) {
	for _, f := range formats {
		for bits := range uint16(1 << 15) {
			want := float32(f.size(bits))
			switch got, negated := f.widen(bits), f.widen(bits|1<<15); {
			case bits > f.infinity():
				if got == got || negated == negated {
					t.Fatalf("%s %#04x gives %v and %v, want NaNs", f.name, bits, got, negated)
				}
			case bits == f.infinity():
				want = float32(math.Inf(1))
				fallthrough
			default:
				if math.Float32bits(got) != math.Float32bits(want) || math.Float32bits(negated) != math.Float32bits(-want) {
					t.Fatalf("%s %#04x gives %v and %v, want ±%v", f.name, bits, got, negated, want)
				}
			}
		}
	}
}

// Each small float is the result for a range of float32 values. This checks both ends of every range.
func TestEverySmallFloatIsRoundedTo(t *testing.T) {
	for _, f := range formats {
		check := func(x float32, want uint16) {
			if got, negated := f.narrow(x), f.narrow(-x); got != want || negated != want|1<<15 {
				t.Fatalf("±%v gives %s %#04x and %#04x, want %#04x with each sign", x, f.name, got, negated, want)
			}
		}
		for bits := range f.infinity() {
			tie := float32((f.size(bits) + f.size(bits+1)) / 2)
			check(float32(f.size(bits)), bits)
			check(math.Nextafter32(tie, 0), bits)
			check(tie, bits+bits&1)
			check(math.Nextafter32(tie, math.MaxFloat32), bits+1)
		}
		check(math.SmallestNonzeroFloat32, 0)
		check(math.MaxFloat32, f.infinity())
		check(float32(math.Inf(1)), f.infinity())
		for _, nan := range []uint32{0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff} {
			if got := f.narrow(math.Float32frombits(nan)); got&^(1<<15) <= f.infinity() {
				t.Errorf("the NaN %#x gives %s %#04x", nan, f.name, got)
			}
		}
	}
}

func TestEverySmallFloatPrintsAsItself(t *testing.T) {
	for _, f := range formats {
		for bits := range f.infinity() + 1 {
			if x, err := strconv.ParseFloat(f.text(bits), 32); err != nil || f.narrow(float32(x)) != bits {
				t.Fatalf("%s %#04x prints as %s (%v)", f.name, bits, f.text(bits), err)
			}
		}
		for want, x := range map[string]float64{"0.1": 0.1, "-3": -3, "-0": math.Copysign(0, -1), "NaN": math.NaN(), "-Inf": math.Inf(-1)} {
			if got := f.text(f.narrow(float32(x))); got != want {
				t.Errorf("%s prints %s as %s", f.name, want, got)
			}
		}
	}
}
