package opt

import (
	"math"
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

// narrow computes in 32 bits the 64-bit values that fit, and extends them again. The extensions between
// two such operations cancel. Division by invariants shares its analysis, since the multiplication that
// replaces a division hides the quotient's bounds.
func narrow(u *unit) {
	n := narrowing{values: make([]bool, u.f.NumValues()), operations: map[*ir.Instr]bool{}}
	if n.most = math.MaxInt32; u.request.Target.Lanes {
		n.most, n.flags = math.MaxInt32/2, ir.Small // so that lanes may extend their first value alone
	}
	divisors := map[*ir.Instr]facts.Ref{}
	u.analyse(func(a *ranges, in *ir.Instr) {
		if isDivision(in) {
			if d, ok := a.invariantDivisor(in); ok {
				divisors[in] = d
			}
		}
		n.survey(a, in)
	})
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		if d, ok := divisors[in]; ok && (in.Args[1].Const || len(u.derived) < maxDerived) {
			u.divideByInvariant(r, in, d)
			return true
		}
		return n.visit(r, in)
	})
}

type narrowing struct {
	values     []bool // by ID: fits in an i32
	operations map[*ir.Instr]bool
	most       int64
	flags      ir.Flags // of the extensions
}

func (n *narrowing) survey(a *ranges, in *ir.Instr) {
	isWord := func(v *ir.Value) bool { return v.Type == ir.I64 && a.fits(v, -n.most-1, n.most) }
	isNaturalWord := func(v *ir.Value) bool { return v.Type == ir.I64 && a.fits(v, 0, n.most) }
	if in.Op == ir.OpSExt && n.flags == 0 || in.Op == ir.OpZExt && in.Args[0].Type == ir.I32 && a.graph.Always(a.of(in.Args[0])).Lo < 0 {
		return
	}
	for _, v := range in.Results {
		n.values[v.ID] = isWord(v)
	}
	if isLoop(in) {
		for _, p := range in.Blocks[0].Params {
			n.values[p.ID] = isWord(p)
		}
	}
	switch in.Op {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpShl, ir.OpSelect:
		n.operations[in] = n.values[in.Result().ID]
	case ir.OpDivS, ir.OpRemS, ir.OpMinS, ir.OpMaxS:
		n.operations[in] = n.values[in.Result().ID] && all(in.Args, isWord)
	case ir.OpDivU, ir.OpRemU, ir.OpMinU, ir.OpMaxU:
		n.operations[in] = all(in.Args, isNaturalWord)
	case ir.OpShrS:
		n.operations[in] = isWord(in.Args[0])
	case ir.OpShrU:
		n.operations[in] = isNaturalWord(in.Args[0])
	case ir.OpEq, ir.OpNe, ir.OpLtS, ir.OpLeS, ir.OpLtU, ir.OpLeU, ir.OpSToF:
		n.operations[in] = all(in.Args, isWord)
	}
}

func (n *narrowing) fits(v *ir.Value) bool { return n.values[v.ID] }

func (n *narrowing) extend(r *rewriter, x *ir.Value) *ir.Value {
	return r.compute(&ir.Instr{Op: ir.OpSExt, Flags: n.flags, Args: []*ir.Value{x}}, ir.I64)
}

func (n *narrowing) visit(r *rewriter, in *ir.Instr) bool {
	// pass narrows the values whose receivers fit.
	pass := func(values, receivers []*ir.Value) []*ir.Value {
		for i, v := range receivers {
			if n.fits(v) {
				values[i] = r.resize(values[i], ir.I32)
			}
		}
		return values
	}
	bind := func(old, values []*ir.Value) {
		for i, v := range old {
			if r.values[v.ID] = values[i]; n.fits(v) {
				r.values[v.ID] = n.extend(r, values[i])
			}
		}
	}
	switch {
	case n.operations[in]:
		args, t := r.getAll(in.Args), in.Result().Type
		for i, arg := range args {
			if isCount := i == 1 && in.Op >= ir.OpShl && in.Op <= ir.OpShrU; arg.Type == ir.I64 && !isCount {
				args[i] = r.resize(arg, ir.I32)
			}
		}
		if t == ir.I64 {
			r.set(in.Results, n.extend(r, r.value(in.Op, ir.I32, args...)))
		} else {
			r.set(in.Results, r.value(in.Op, t, args...))
		}
	case in.Op == ir.OpBreak:
		r.copyJump(in, pass(r.getAll(in.Args), in.Target.Results))
	case in.Op == ir.OpContinue:
		r.copyJump(in, pass(r.getAll(in.Args), in.Target.Blocks[0].Params))
	case in.Op.IsConstruct():
		results := ir.Types(pass(r.zeros(ir.Types(in.Results)), in.Results))
		bind(in.Results, r.reshape(in, pass(r.getAll(in.Args), in.Blocks[0].Params), results, bind))
	case slices.ContainsFunc(in.Results, n.fits):
		bind(in.Results, pass(r.emitLike(in, r.getAll(in.Args)), in.Results))
	default:
		return false
	}
	return true
}
