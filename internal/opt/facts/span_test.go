package facts

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-gpu/weft/internal/ir"
)

var intTypes = []*ir.Type{ir.I8, ir.I16, ir.I32, ir.I64}

type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(1, 2))} }

// value favours small numbers and the neighbours of powers of two, where arithmetic wraps.
func (d dice) value(t *ir.Type) int64 {
	x := d.Int64() >> d.IntN(64)
	switch d.IntN(4) {
	case 0:
		x = d.Int64N(70)
	case 1:
		x = 1<<d.IntN(t.Bits()) + d.Int64N(3) - 1
	case 2:
		x = 1<<(t.Bits()-1) - d.Int64N(3)
	}
	if d.IntN(3) == 0 {
		x = -x
	}
	return ir.Normalize(t, x)
}

// span returns some values of type t, and the least span that holds them.
func (d dice) span(t *ir.Type) (Span, []int64) {
	s, zeros := empty, d.IntN(4)/3*d.IntN(t.Bits())
	values := make([]int64, 1+d.IntN(4))
	for i := range values {
		values[i] = ir.Normalize(t, d.value(t)<<zeros)
		s = join(s, Point(values[i]))
	}
	return s, values
}

func TestApplyBoundsEval(t *testing.T) {
	d := newDice()
	for op := ir.OpAdd; op <= ir.OpZExt; op++ {
		if op > ir.OpLeU && op < ir.OpTrunc {
			continue
		}
		for range 10000 {
			i, j := d.IntN(4), d.IntN(4)
			from, second, to := intTypes[i], intTypes[i], intTypes[i]
			switch {
			case op >= ir.OpShl && op <= ir.OpShrU:
				second = intTypes[j]
			case op.IsIntCompare():
				to = ir.Bool
			case op >= ir.OpTrunc && (i == j || op == ir.OpTrunc != (j < i)):
				continue
			case op >= ir.OpTrunc:
				to = intTypes[j]
			}
			x, xs := d.span(from)
			y, ys := d.span(second)
			s := apply(op, from, to, x, y, no)
			if !s.within(Any(to)) {
				t.Fatalf("%s %s %v, %v gives %v, beyond its type", op, from, x, y, s)
			}
			for _, a := range xs {
				for _, b := range ys {
					if v := ir.Eval(op, from, to, a, b, 0); !Point(v).within(s) {
						t.Fatalf("%s %s %v, %v gives %v, but %d, %d gives %d", op, from, x, y, s, a, b, v)
					}
				}
			}
		}
	}
}

func TestNarrowedKeepsWhatSatisfiesTheCondition(t *testing.T) {
	d := newDice()
	for range 100000 {
		op, typ, flipped := ir.OpEq+ir.Op(d.IntN(6)), intTypes[d.IntN(4)], d.IntN(2) == 0
		x, xs := d.span(typ)
		y, ys := d.span(typ)
		s := narrowed(op, flipped, x, y)
		for _, a := range xs {
			holds := slices.ContainsFunc(ys, func(b int64) bool {
				if flipped {
					return ir.Eval(op, typ, ir.Bool, b, a, 0) != 0
				}
				return ir.Eval(op, typ, ir.Bool, a, b, 0) != 0
			})
			if holds && !Point(a).within(s) || !s.within(x) {
				t.Fatalf("%v given %s %v (flipped: %t) is %v, which is wrong for %d", x, op, y, flipped, s, a)
			}
		}
	}
}

func TestReciprocal(t *testing.T) {
	const top = 1<<31 - 1
	d := newDice()
	for range 100000 {
		divisor := max(d.value(ir.I32)&top, 1)
		magic, shift := Reciprocal(divisor)
		last := top / divisor * divisor
		for _, n := range []int64{0, divisor - 1, divisor, last - 1, last, top, d.Int64N(top)} {
			if got := int64(uint64(2*n) * uint64(uint32(magic)) >> 32 >> shift); got != n/divisor {
				t.Fatalf("%d / %d gives %d", n, divisor, got)
			}
		}
	}
}
