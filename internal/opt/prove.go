package opt

import (
	"math"
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

// prove removes the checks that cannot fail in this launch, and simplifies what ranges decide.
func prove(u *unit) {
	roots := FindRoots(u.f)
	instead := map[*ir.Instr]func(r *rewriter) *ir.Value{} // nil removes a check
	u.analyse(func(a *ranges, in *ir.Instr) {
		if in.Op == ir.OpCheck {
			if a.proven = a.cannotFail(in, roots); a.proven {
				instead[in] = nil
			}
		} else if simpler := a.simpler(in); simpler != nil {
			instead[in] = simpler
		}
	})
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		simpler, found := instead[in]
		if simpler != nil {
			r.set(in.Results, simpler(r))
		}
		return found
	})
}

func (a *ranges) cannotFail(check *ir.Instr, roots Roots) bool {
	cond := check.Args[0]
	// A nil check that always fails takes the condition of its branch, which may compare anything.
	if check.Text == ir.NilFault && cond.Op() == ir.OpNe && cond.Arg(1).Const && cond.Arg(1).Type == ir.Ptr {
		return !slices.ContainsFunc(roots.Of(cond.Arg(0)), func(root *ir.Value) bool { return root.Const || root.Op() == ir.OpLoad })
	}
	holds := a.at(cond)
	if op := cond.Op(); (op == ir.OpLeU || op == ir.OpLeS) && cond.Arg(0).Type == ir.I64 {
		if gap, ok := a.difference(cond.Arg(1), cond.Arg(0)); ok {
			g, half := a.graph, facts.Span{Hi: math.MaxInt64 / 2}
			ordered := g.Apply(ir.OpAnd, ir.Bool, ir.Bool, g.Within(gap, half), g.Within(a.at(cond.Arg(0)), half))
			holds = g.Apply(ir.OpOr, ir.Bool, ir.Bool, holds, ordered)
		}
	}
	return a.graph.Holds(holds)
}

// difference bounds x - y where the two have a part in common, as the ends of a subslice do.
func (a *ranges) difference(x, y *ir.Value) (facts.Ref, bool) {
	xBase, xOffset := plusConstant(x)
	yBase, yOffset := plusConstant(y)
	if xBase == yBase {
		return a.graph.Int(xOffset - yOffset), true
	}
	if rest := addend(x, y); rest != nil {
		return a.at(rest), true
	}
	for i := 0; i < 4 && x.Op() == ir.OpMul && y.Op() == ir.OpMul; i++ {
		if factor := x.Arg(i / 2); factor == y.Arg(i%2) {
			rest, ok := a.difference(x.Arg(1-i/2), y.Arg(1-i%2))
			return a.graph.Binary(ir.OpMul, rest, a.at(factor)), ok
		}
	}
	return 0, false
}

// simpler returns a way to build a simpler result for in, or nil.
func (a *ranges) simpler(in *ir.Instr) func(r *rewriter) *ir.Value {
	if !in.Op.IsArithmetic() || !isTracked(in.Result().Type) || !in.Args[0].Type.IsInt() {
		return nil
	}
	g, t := a.graph, in.Result().Type
	x, y := in.Args[0], in.Args[len(in.Args)-1]
	as := func(op ir.Op) func(r *rewriter) *ir.Value {
		return func(r *rewriter) *ir.Value { return r.binary(op, r.get(x), r.get(y)) }
	}
	if always := g.Always(a.of(in.Result())); always.IsPoint() {
		return func(r *rewriter) *ir.Value { return r.f.Const(t, always.Lo) }
	}
	switch in.Op {
	case ir.OpLtU, ir.OpLeU: // a check then matches the condition of its loop
		if y.Const && y.Bits >= math.MaxInt32 && g.Holds(a.of(in.Result())) { // version's tests of magnitude
			return func(r *rewriter) *ir.Value { return r.f.Bool(true) }
		}
		if g.Always(a.of(x)).Lo >= 0 && g.Always(a.of(y)).Lo >= 0 {
			return as(in.Op + ir.OpLtS - ir.OpLtU)
		}
	case ir.OpDivS, ir.OpRemS:
		if y.Const && y.Bits > 0 && a.isNatural(x) {
			return as(in.Op + ir.OpDivU - ir.OpDivS)
		}
	case ir.OpMinS, ir.OpMaxS:
		holds := g.Certain
		if y.Const && (y.Bits < facts.Any(t).Lo/2 || y.Bits > facts.Any(t).Hi/2) && t.Size >= 4 {
			holds = g.Holds // few launches come near a clamp against overflow
		}
		for i, v := range in.Args {
			if holds(g.Apply(ir.OpLeS, t, ir.Bool, a.of(v), a.of(in.Args[1-i]))) {
				if in.Op == ir.OpMaxS {
					v = in.Args[1-i]
				}
				return func(r *rewriter) *ir.Value { return r.get(v) }
			}
		}
	case ir.OpSExt, ir.OpZExt: // neighbouring elements then share an address
		base, c := plusConstant(x)
		span := facts.Any(x.Type)
		if in.Op == ir.OpZExt {
			span.Lo = 0
		}
		if c != 0 && a.fits(base, max(span.Lo, span.Lo-c), min(span.Hi, span.Hi-c)) {
			return func(r *rewriter) *ir.Value { return r.with(ir.OpAdd, r.value(in.Op, t, r.get(base)), c) }
		}
	}
	return nil
}
