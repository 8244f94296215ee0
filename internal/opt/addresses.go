package opt

import "github.com/weft-gpu/weft/internal/ir"

// splitAddresses rebuilds each address as what its loop leaves alone, then what the loop changes, then a
// constant. The first part can be hoisted, neighbours share the second, and the third is free.
func splitAddresses(u *unit) {
	loopOf := map[*ir.Instr]*ir.Instr{} // the innermost
	params := map[*ir.Value]*ir.Instr{}
	walk(u.f.Body, nil, func(in *ir.Instr, open []*ir.Instr) {
		if n := len(open); n > 0 && isLoop(open[n-1]) {
			loopOf[in] = open[n-1]
		} else if n > 0 {
			loopOf[in] = loopOf[open[n-1]]
		}
		for _, b := range in.Blocks {
			for _, p := range b.Params {
				params[p] = in
			}
		}
	})
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		if in.Op != ir.OpLoad && in.Op != ir.OpStore && !in.Op.IsAtomic() {
			return false
		}
		loop := loopOf[in]
		s := splitter{rewriter: r, budget: maxSplitTerms, isInvariant: func(v *ir.Value) bool {
			return loop != nil && loopOf[v.Def] != loop && params[v] != loop
		}}
		args := r.getAll(in.Args)
		args[0] = s.address(in.Args[0])
		r.set(in.Results, r.emitLike(in, args)...)
		return true
	})
}

const maxSplitTerms = 32

type splitter struct {
	*rewriter
	isInvariant func(*ir.Value) bool
	budget      int
}

// terms is a sum.
type terms struct {
	invariant, varying *ir.Value
	constant           int64
}

func (s *splitter) address(p *ir.Value) *ir.Value {
	type step struct {
		elem *ir.Type
		terms
	}
	var steps []step
	var offset int64
	for ; p.Op() == ir.OpField || p.Op() == ir.OpIndex; p = p.Arg(0) {
		if t := p.Def.Type; p.Op() == ir.OpField {
			offset += t.Offsets[p.Def.Int]
		} else {
			index := s.split(p.Arg(1))
			steps, offset = append([]step{{t, index}}, steps...), offset+index.constant*t.Size
		}
	}
	p = s.get(p)
	for _, step := range steps {
		p = s.index(step.elem, p, step.invariant)
	}
	for _, step := range steps {
		p = s.index(step.elem, p, step.varying)
	}
	return s.index(ir.I8, p, s.long(offset))
}

func (s *splitter) split(v *ir.Value) terms {
	zero := s.long(0)
	if v.Const {
		return terms{zero, zero, v.Bits}
	}
	s.budget--
	switch op := v.Op(); {
	case s.budget < 0:
	case op == ir.OpAdd || op == ir.OpSub:
		x, y := s.split(v.Arg(0)), s.split(v.Arg(1))
		return terms{
			s.binary(op, x.invariant, y.invariant), s.binary(op, x.varying, y.varying),
			ir.Eval(op, ir.I64, ir.I64, x.constant, y.constant, 0),
		}
	case op == ir.OpMul && v.Arg(1).Const:
		x, c := s.split(v.Arg(0)), v.Arg(1).Bits
		return terms{s.with(op, x.invariant, c), s.with(op, x.varying, c), x.constant * c}
	case op == ir.OpMul && s.isInvariant(v.Arg(0)) != s.isInvariant(v.Arg(1)):
		varying, factor := v.Arg(0), v.Arg(1)
		if s.isInvariant(varying) {
			varying, factor = factor, varying
		}
		x, factor := s.split(varying), s.get(factor)
		return terms{s.binary(op, s.with(ir.OpAdd, x.invariant, x.constant), factor), s.binary(op, x.varying, factor), 0}
	}
	if s.isInvariant(v) {
		return terms{s.get(v), zero, 0}
	}
	return terms{zero, s.get(v), 0}
}
