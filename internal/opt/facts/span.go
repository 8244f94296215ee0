package facts

import (
	"math"
	"math/bits"

	"github.com/weft-gpu/weft/internal/ir"
)

// Span bounds a value, in the form of ir.Value.Bits. It is empty if Lo > Hi: no thread gets there.
type Span struct {
	Lo, Hi int64
	Zeros  uint8 // how many low bits are known to be zero
}

var (
	empty  = Span{Lo: 1, Hi: 0}
	yes    = Point(1)
	no     = Point(0)
	either = Span{Lo: 0, Hi: 1}
)

// Point is the span of one value.
func Point(x int64) Span { return Span{x, x, uint8(bits.TrailingZeros64(uint64(x)))} }

// Any is the span of every value of the scalar type t.
func Any(t *ir.Type) Span {
	switch {
	case t == ir.Bool:
		return either
	case t.IsInt():
		hi := int64(math.MaxInt64) >> (64 - t.Bits())
		return Span{Lo: -hi - 1, Hi: hi}
	}
	return Span{Lo: math.MinInt64, Hi: math.MaxInt64}
}

// IsPoint reports whether s holds exactly one value.
func (s Span) IsPoint() bool { return s.Lo == s.Hi }

func (s Span) isEmpty() bool { return s.Lo > s.Hi }

func (s Span) within(outer Span) bool {
	return s.isEmpty() || s.Lo >= outer.Lo && s.Hi <= outer.Hi && s.Zeros >= outer.Zeros
}

// tidy moves the ends inward to values that have the low zeros.
func (s Span) tidy() Span {
	if s.isEmpty() {
		return empty
	}
	mask := int64(1)<<min(s.Zeros, 62) - 1
	if s.Hi &^= mask; s.Lo > s.Hi {
		return empty
	}
	if s.Lo = (s.Lo + mask) &^ mask; s.IsPoint() {
		return Point(s.Lo)
	}
	return s
}

func join(x, y Span) Span {
	switch {
	case x.isEmpty():
		return y
	case y.isEmpty():
		return x
	}
	return Span{min(x.Lo, y.Lo), max(x.Hi, y.Hi), min(x.Zeros, y.Zeros)}
}

func meet(x, y Span) Span {
	return Span{max(x.Lo, y.Lo), min(x.Hi, y.Hi), max(x.Zeros, y.Zeros)}.tidy()
}

func verdict(always, never bool) Span {
	switch {
	case always:
		return yes
	case never:
		return no
	}
	return either
}

// apply bounds the result of an arithmetic operation.
func apply(op ir.Op, from, to *ir.Type, x, y, z Span) Span {
	switch {
	case x.isEmpty() || y.isEmpty() || z.isEmpty():
		return empty
	case from == ir.Ptr && op.IsIntCompare():
		return either
	case x.IsPoint() && y.IsPoint() && z.IsPoint():
		return Point(ir.Eval(op, from, to, x.Lo, y.Lo, z.Lo))
	case op.IsIntCompare():
		return compare(op, x, y)
	}
	whole := Any(to)
	s, ok := bound(op, from, x, y)
	if !ok || s.Lo < whole.Lo || s.Hi > whole.Hi {
		s.Lo, s.Hi = whole.Lo, whole.Hi
	}
	s.Zeros = min(lowZeros(op, x, y), uint8(to.Bits()))
	return s.tidy()
}

func compare(op ir.Op, x, y Span) Span {
	if op == ir.OpLtU || op == ir.OpLeU {
		if x.Lo < 0 || y.Lo < 0 {
			return verdict(x.Lo >= 0 && y.Hi < 0, x.Hi < 0 && y.Lo >= 0)
		}
	}
	switch op {
	case ir.OpEq:
		return verdict(false, meet(x, y).isEmpty())
	case ir.OpNe:
		return verdict(meet(x, y).isEmpty(), false)
	case ir.OpLtS, ir.OpLtU:
		return verdict(x.Hi < y.Lo, x.Lo >= y.Hi)
	}
	return verdict(x.Hi <= y.Lo, x.Lo > y.Hi)
}

// bound gives the ends of a result as if it did not wrap, or false if it has none.
func bound(op ir.Op, from *ir.Type, x, y Span) (Span, bool) {
	natural := x.Lo >= 0 && y.Lo >= 0
	switch op {
	case ir.OpAdd:
		return corners(x, y, addExact)
	case ir.OpSub:
		return corners(x, y, subExact)
	case ir.OpMul:
		return corners(x, y, mulExact)
	case ir.OpShl:
		s, ok := corners(x, Span{Lo: 1 << (y.Lo & 63), Hi: 1 << (y.Hi & 63)}, mulExact)
		return s, ok && y.Lo >= 0 && y.Hi < 63
	case ir.OpDivS, ir.OpDivU:
		if y.Lo <= 0 || op == ir.OpDivU && x.Lo < 0 {
			return Span{}, false
		}
		return corners(x, y, func(a, b int64) (int64, bool) { return a / b, true })
	case ir.OpRemS:
		return Span{Lo: max(min(x.Lo, 0), 1-y.Hi), Hi: min(max(x.Hi, 0), y.Hi-1)}, y.Lo > 0
	case ir.OpRemU:
		return Span{Hi: y.Hi - 1}, y.Lo > 0
	case ir.OpShrS, ir.OpShrU:
		if op == ir.OpShrU && x.Lo < 0 {
			return Span{Hi: int64(ir.Unsigned(from, -1) >> uint64(y.Lo))}, y.Lo > 0
		}
		if y.Lo < 0 {
			y = Span{Hi: 64}
		}
		return corners(x, y, func(a, b int64) (int64, bool) { return a >> b, true })
	case ir.OpMinS, ir.OpMinU:
		if op == ir.OpMinU && !natural {
			return belowNatural(x, y)
		}
		return Span{Lo: min(x.Lo, y.Lo), Hi: min(x.Hi, y.Hi)}, true
	case ir.OpMaxS, ir.OpMaxU:
		return Span{Lo: max(x.Lo, y.Lo), Hi: max(x.Hi, y.Hi)}, op == ir.OpMaxS || natural
	case ir.OpAnd:
		return belowNatural(x, y)
	case ir.OpOr:
		return Span{Lo: max(x.Lo, y.Lo), Hi: 1<<bits.Len64(uint64(x.Hi|y.Hi)) - 1}, natural
	case ir.OpXor:
		return Span{Hi: 1<<bits.Len64(uint64(x.Hi|y.Hi)) - 1}, natural
	case ir.OpPopCount, ir.OpLeadingZeros, ir.OpTrailingZeros:
		return Span{Hi: int64(from.Bits())}, true
	case ir.OpTrunc, ir.OpSExt:
		return x, true
	case ir.OpZExt:
		if x.Lo < 0 {
			return Span{Hi: int64(ir.Unsigned(from, -1))}, true
		}
		return x, true
	}
	return Span{}, false
}

// belowNatural bounds a result that, unsigned, exceeds neither operand.
func belowNatural(x, y Span) (Span, bool) {
	switch {
	case x.Lo < 0:
		return Span{Hi: y.Hi}, y.Lo >= 0
	case y.Lo < 0:
		return Span{Hi: x.Hi}, true
	}
	return Span{Hi: min(x.Hi, y.Hi)}, true
}

func lowZeros(op ir.Op, x, y Span) uint8 {
	switch op {
	case ir.OpAdd, ir.OpSub, ir.OpOr, ir.OpXor, ir.OpMinS, ir.OpMinU, ir.OpMaxS, ir.OpMaxU:
		return min(x.Zeros, y.Zeros)
	case ir.OpMul:
		return x.Zeros + y.Zeros
	case ir.OpShl:
		return x.Zeros + uint8(min(max(y.Lo, 0), 64))
	case ir.OpAnd:
		return max(x.Zeros, y.Zeros)
	case ir.OpTrunc, ir.OpSExt, ir.OpZExt:
		return x.Zeros
	}
	return 0
}

// corners bounds a function that is monotonic in each operand.
func corners(x, y Span, f func(a, b int64) (int64, bool)) (Span, bool) {
	a, okA := f(x.Lo, y.Lo)
	b, okB := f(x.Lo, y.Hi)
	c, okC := f(x.Hi, y.Lo)
	d, okD := f(x.Hi, y.Hi)
	return Span{Lo: min(a, b, c, d), Hi: max(a, b, c, d)}, okA && okB && okC && okD
}

func addExact(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }
func subExact(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func mulExact(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return int64(lo), int64(hi)-(a>>63)&b-(b>>63)&a == int64(lo)>>63
}

// narrowed bounds x, given that "x op y" holds, or "y op x" if flipped.
func narrowed(op ir.Op, flipped bool, x, y Span) Span {
	if x.isEmpty() || y.isEmpty() {
		return empty
	}
	var gap int64
	if op == ir.OpLtS || op == ir.OpLtU {
		gap = 1
	}
	unsigned := op == ir.OpLtU || op == ir.OpLeU
	switch {
	case op == ir.OpEq:
		return meet(x, y)
	case op == ir.OpNe:
		switch {
		case !y.IsPoint():
		case x == y:
			return empty
		case x.Lo == y.Lo:
			x.Lo++
		case x.Hi == y.Lo:
			x.Hi--
		}
	case unsigned && (y.Lo < 0 || flipped && x.Lo < 0):
	case flipped:
		x.Lo = max(x.Lo, min(y.Lo, math.MaxInt64-gap)+gap)
	default:
		x.Hi = min(x.Hi, max(y.Hi, math.MinInt64+gap)-gap)
		if unsigned {
			x.Lo = max(x.Lo, 0)
		}
	}
	return x.tidy()
}
