package lanes

import (
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/mach"
)

// branchIf goes to a label if a uniform condition has the given value.
func (c *compiler) branchIf(cond *ir.Value, holds bool, to *mach.Label) {
	op, t, x, y := ir.OpNe, ir.I32, c.one(cond), c.Int(0)
	if cond.Op().IsIntCompare() {
		op, t, x, y = cond.Op(), laneType(cond.Arg(0).Type), c.one(cond.Arg(0)), c.one(cond.Arg(1))
	}
	switch {
	case holds:
	case op == ir.OpEq || op == ir.OpNe:
		op = ir.OpEq + ir.OpNe - op
	default:
		op, x, y = negate(op), y, x
	}
	c.Branch(op, t, x, y, to)
}

// lanesWhere returns the active lanes in which a varying condition has the given value.
func (c *compiler) lanesWhere(cond *ir.Value, holds bool) Reg {
	lanes := c.Scalar(ir.OpAnd, ir.I32, c.bits(cond), c.active)
	if holds {
		return lanes
	}
	return c.Scalar(ir.OpXor, ir.I32, lanes, c.active)
}

// findAny goes on at some, and returns the lanes, if a varying condition has the given value in any active
// lane. Otherwise it goes to none.
func (c *compiler) findAny(cond *ir.Value, holds bool, some, none *mach.Label) (lanes Reg) {
	if last, limit, op, ok := c.lastAndLimit(cond, !holds); ok {
		c.Branch(negate(op), ir.I64, limit, last, some)
		c.f.Jump(none)
		c.f.Mark(some)
		defer func(old value) { c.values[cond.ID] = old }(c.values[cond.ID])
		c.scoped(func() { // compared again here, so that the usual path need not
			c.bind(cond, c.arithmetic(cond.Def))
			lanes = c.lanesWhere(cond, holds)
		})
		c.Branch(ir.OpEq, ir.I32, lanes, c.Int(0), none)
		return lanes
	}
	lanes = c.lanesWhere(cond, holds)
	c.Branch(ir.OpAnd, ir.I32, lanes, lanes, some)
	c.f.Jump(none)
	c.f.Mark(some)
	return lanes
}

// negate is the order that holds, with the operands swapped, when op does not.
func negate(op ir.Op) ir.Op {
	if op == ir.OpLtS || op == ir.OpLtU {
		return op + 1
	}
	return op - 1
}

// lastAndLimit returns i64s such that "last op limit" shows that cond has the given value in every lane,
// if it compares rising 32-bit numbers with one limit.
func (c *compiler) lastAndLimit(cond *ir.Value, holds bool) (last, limit Reg, op ir.Op, ok bool) {
	if op = cond.Op(); op < ir.OpLtS || op > ir.OpLeU {
		return 0, 0, op, false
	}
	x, y, extend := cond.Arg(0), cond.Arg(1), ir.OpSExt
	if !holds {
		op, x, y = negate(op), y, x
	}
	if x.Type != ir.I32 || c.shape(x) <= 0 || c.shape(y) != uniform {
		return 0, 0, op, false
	}
	if op >= ir.OpLtU {
		extend = ir.OpZExt
	}
	last = c.Scalar(ir.OpAdd, ir.I64, c.Extend(extend, ir.I32, c.one(x)), c.Int(int64(c.shape(x))*int64(c.width-1)))
	return last, c.Extend(extend, ir.I32, c.one(y)), op, true
}
