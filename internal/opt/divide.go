package opt

import (
	"math"
	"math/bits"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

// maxDerived bounds the arguments that divisions add to a launch.
const maxDerived = 32

func isDivision(in *ir.Instr) bool { return in.Op >= ir.OpDivS && in.Op <= ir.OpRemU }

// finishDivision gives in its result, from the quotient.
func (r *rewriter) finishDivision(in *ir.Instr, quotient *ir.Value) {
	result := r.resize(quotient, in.Result().Type)
	if in.Op == ir.OpRemS || in.Op == ir.OpRemU {
		result = r.binary(ir.OpSub, r.arg(in, 0), r.binary(ir.OpMul, result, r.arg(in, 1)))
	}
	r.set(in.Results, result)
}

// invariantDivisor reports whether the launch determines the divisor of in, and both operands are
// natural numbers below 2³¹. The host can then supply a reciprocal.
func (a *ranges) invariantDivisor(in *ir.Instr) (facts.Ref, bool) {
	g, d := a.graph, a.of(in.Args[1])
	return d, (in.Args[1].Const || !a.request.Modest) && g.Now(d).IsPoint() &&
		a.within(a.at(in.Args[0]), 0, math.MaxInt32) && a.within(d, 1, math.MaxInt32) && g.Holds(g.Single(d))
}

func (u *unit) divideByInvariant(r *rewriter, in *ir.Instr, divisor facts.Ref) {
	word := func(value facts.Ref) *ir.Value { return r.resize(u.derive(&r.builder, value), ir.I32) }
	magic, shift := u.graph.Reciprocal(divisor)
	x := r.resize(r.arg(in, 0), ir.I32)
	result := r.binary(ir.OpShrU, r.binary(ir.OpMulHiU, r.with(ir.OpMul, x, 2), word(magic)), word(shift))
	if in.Op == ir.OpRemS || in.Op == ir.OpRemU {
		result = r.binary(ir.OpSub, x, r.binary(ir.OpMul, result, r.resize(r.arg(in, 1), ir.I32)))
	}
	r.set(in.Results, r.resize(result, in.Result().Type))
}

// divideByConstants follows Granlund and Montgomery, "Division by invariant integers using multiplication".
func divideByConstants(u *unit) {
	if !contains(u.f.Body, isDivision) {
		return
	}
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		if !isDivision(in) || !in.Args[1].Const || in.Args[1].Bits == 0 {
			return false
		}
		x, d := r.arg(in, 0), in.Args[1]
		t := ir.Int(max(x.Type.Size, 4))
		if in.Op == ir.OpDivS || in.Op == ir.OpRemS {
			r.finishDivision(in, r.signedQuotient(r.resize(x, t), d.Bits))
		} else {
			r.finishDivision(in, r.unsignedQuotient(r.convert(ir.OpZExt, x, t), ir.Unsigned(d.Type, d.Bits)))
		}
		return true
	})
}

// scaledRatio is ⌊n × 2^width / d⌋ + 1, for n below d.
func scaledRatio(n, d uint64, width int) int64 {
	q, _ := bits.Div64(n>>(64-width), n<<width, d)
	return int64(q + 1)
}

func (b *builder) unsignedQuotient(x *ir.Value, d uint64) *ir.Value {
	shift := bits.Len64(d - 1)
	if d&(d-1) == 0 {
		return b.with(ir.OpShrU, x, int64(shift))
	}
	high := b.with(ir.OpMulHiU, x, scaledRatio(1<<shift-d, d, x.Type.Bits()))
	mean := b.binary(ir.OpAdd, high, b.with(ir.OpShrU, b.binary(ir.OpSub, x, high), 1))
	return b.with(ir.OpShrU, mean, int64(shift-1))
}

func (b *builder) signedQuotient(x *ir.Value, d int64) *ir.Value {
	magnitude, width := uint64(max(d, -d)), x.Type.Bits()
	shift, sign := int64(bits.Len64(magnitude-1)), b.with(ir.OpShrS, x, int64(width-1))
	var q *ir.Value
	if magnitude&(magnitude-1) == 0 {
		q = b.with(ir.OpShrS, b.binary(ir.OpAdd, x, b.with(ir.OpAnd, sign, int64(magnitude-1))), shift)
	} else {
		high := b.binary(ir.OpAdd, x, b.with(ir.OpMulHiS, x, scaledRatio(1<<(shift-1), magnitude, width)))
		q = b.binary(ir.OpSub, b.with(ir.OpShrS, high, shift-1), sign)
	}
	if d < 0 {
		return b.binary(ir.OpSub, b.f.Zero(x.Type), q)
	}
	return q
}
