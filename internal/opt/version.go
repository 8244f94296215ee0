package opt

import (
	"math"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

const maxVersionedSize = 2000

// version gives a loop a copy without the checks that can be made before it starts, for the first and
// the last turn. If those fail, the loop runs as written, and so reports the right index and line.
func version(u *unit) {
	var dropped map[*ir.Instr]bool
	if !contains(u.f.Body, isLoop) || !containsOp(u.f.Body, ir.OpCheck) {
		return
	}
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		if !isLoop(in) || !isPlain(in) || size(in.Blocks[0]) > maxVersionedSize {
			return dropped[in]
		}
		c := r.sourceJumps().counter(in)
		if c == nil {
			return false
		}
		v := versioner{rewriter: r, counter: c, linear: map[*ir.Value]bool{}}
		safe, covered := v.precondition()
		if len(covered) == 0 {
			return false
		}
		for _, check := range in.Blocks[0].Instrs {
			if covered[check] && check.Pos != nil {
				check.Pos = new(*check.Pos) // tells its copies from the other checks on its line
				u.note(check, CheckBeforeLoop)
			}
		}
		args := r.getAll(in.Args)
		r.set(in.Results, r.branch(safe, ir.Types(in.Results), func(label *ir.Instr, fast bool) {
			if !fast {
				r.leave(label, r.rarely(in, args)...)
				return
			}
			dropped = covered
			r.leave(label, r.copyConstruct(in, args)...)
			dropped = nil
		})...)
		return true
	})
}

type versioner struct {
	*rewriter
	counter *counter
	linear  map[*ir.Value]bool
	safe    *ir.Value
}

func (v *versioner) need(cond *ir.Value) { v.safe = v.binary(ir.OpAnd, v.safe, cond) }

func (v *versioner) needWithin(x *ir.Value, lo, hi int64) {
	v.need(v.binary(ir.OpLeU, v.with(ir.OpSub, x, lo), v.long(hi-lo)))
}

func (v *versioner) wide(x *ir.Value) *ir.Value { return v.resize(v.get(x), ir.I64) }

// precondition returns a condition under which the covered checks all pass.
func (v *versioner) precondition() (safe *ir.Value, covered map[*ir.Instr]bool) {
	c := v.counter
	v.safe, covered = v.f.Bool(true), map[*ir.Instr]bool{}
	first, passed := v.wide(c.loop.Args[c.index]), false
	for _, in := range c.loop.Blocks[0].Instrs {
		if passed = passed || in == c.guard; in.Op != ir.OpCheck {
			continue
		}
		switch cond := in.Args[0]; {
		case !c.inside[cond]:
			v.need(v.get(cond))
		case cond.Op() >= ir.OpLtS && cond.Op() <= ir.OpLeU && v.isLinear(cond.Arg(0)) && v.isLinear(cond.Arg(1)):
			last := v.last(first, passed)
			var ends [2][2]*ir.Value
			for i, side := range cond.Def.Args {
				ends[i] = v.ends(side, first, last)
			}
			v.need(v.binary(cond.Op(), ends[0][0], ends[1][0]))
			v.need(v.binary(cond.Op(), ends[0][1], ends[1][1]))
		default:
			continue
		}
		covered[in] = true
	}
	return v.safe, covered
}

// The precondition keeps to magnitudes at which no sum or product wraps.
const (
	maxMagnitude = 1 << 60
	maxDistance  = 1 << 40
	maxSlope     = 1 << 20
)

// last bounds the counter in the part of the body before or after its guard.
func (v *versioner) last(first *ir.Value, afterGuard bool) *ir.Value {
	c := v.counter
	// Counting down is counting up in the negated values.
	forward := func(x *ir.Value) *ir.Value { return v.with(ir.OpMul, x, c.sign()) }
	step, limit, ahead := forward(v.wide(c.step)), forward(v.wide(c.limit)), v.long(0)
	if c.ahead != nil {
		ahead = forward(v.wide(c.ahead))
	}
	v.needWithin(step, 1, maxDistance)
	v.needWithin(ahead, 0, maxDistance)
	top := min(facts.Any(c.param.Type).Hi, maxMagnitude)
	for _, x := range []*ir.Value{forward(first), limit} {
		if c.param.Type == ir.I64 {
			v.needWithin(x, -top, top)
		} else {
			v.need(v.binary(ir.OpLeS, v.binary(ir.OpAdd, x, v.binary(ir.OpAdd, step, ahead)), v.long(top)))
		}
	}
	distance := v.binary(ir.OpSub, v.binary(ir.OpSub, limit, ahead), forward(first))
	if !c.inclusive {
		distance = v.with(ir.OpAdd, distance, -1)
	}
	if !afterGuard {
		distance = v.binary(ir.OpAdd, distance, step)
	}
	distance = v.with(ir.OpMaxS, distance, 0)
	v.needWithin(distance, 0, maxDistance)
	if step.Const && step.Bits > 0 {
		distance = v.binary(ir.OpMul, v.binary(ir.OpDivU, distance, step), step)
	}
	return v.binary(ir.OpAdd, first, forward(distance))
}

func (v *versioner) isCounter(x *ir.Value) bool {
	return x == v.counter.param || x.Op() == ir.OpSExt && x.Arg(0) == v.counter.param
}

// isLinear reports whether x is an i64 of the form a×counter + b, for invariant a and b.
func (v *versioner) isLinear(x *ir.Value) bool {
	inside := v.counter.inside
	if x.Type != ir.I64 || !inside[x] || v.isCounter(x) {
		return x.Type == ir.I64
	}
	linear, known := v.linear[x]
	if op := x.Op(); !known && (op == ir.OpAdd || op == ir.OpSub || op == ir.OpMul && (!inside[x.Arg(0)] || !inside[x.Arg(1)])) {
		linear = all(x.Def.Args, v.isLinear)
		v.linear[x] = linear
	}
	return linear
}

// ends returns x at both ends of the loop, and sees to it that x runs straight between them.
func (v *versioner) ends(x, first, last *ir.Value) [2]*ir.Value {
	ends := [2]*ir.Value{v.substitute(x, first), v.substitute(x, last)}
	if !v.counter.inside[x] {
		return ends
	}
	slope := v.slope(x, map[*ir.Value]*ir.Value{})
	if !slope.Const || slope.Bits > maxSlope || slope.Bits < -maxSlope {
		v.needWithin(slope, math.MinInt32, math.MaxInt32)
		v.needWithin(v.binary(ir.OpSub, last, first), math.MinInt32/2, math.MaxInt32/2)
	}
	for _, end := range ends {
		v.need(v.binary(ir.OpLeS, v.long(0), end))
	}
	return ends
}

func (v *versioner) substitute(x, counter *ir.Value) *ir.Value {
	done := map[*ir.Value]*ir.Value{}
	var compute func(x *ir.Value) *ir.Value
	compute = func(x *ir.Value) *ir.Value {
		switch {
		case !v.counter.inside[x]:
			return v.get(x)
		case v.isCounter(x):
			return counter
		case done[x] == nil:
			done[x] = v.binary(x.Op(), compute(x.Arg(0)), compute(x.Arg(1)))
		}
		return done[x]
	}
	return compute(x)
}

func (v *versioner) slope(x *ir.Value, done map[*ir.Value]*ir.Value) *ir.Value {
	switch inside := v.counter.inside; {
	case !inside[x]:
		return v.long(0)
	case v.isCounter(x):
		return v.long(1)
	case done[x] != nil:
	case x.Op() != ir.OpMul:
		done[x] = v.binary(x.Op(), v.slope(x.Arg(0), done), v.slope(x.Arg(1), done))
	case inside[x.Arg(0)]:
		done[x] = v.binary(ir.OpMul, v.slope(x.Arg(0), done), v.get(x.Arg(1)))
	default:
		done[x] = v.binary(ir.OpMul, v.slope(x.Arg(1), done), v.get(x.Arg(0)))
	}
	return done[x]
}
