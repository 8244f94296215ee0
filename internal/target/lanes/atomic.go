package lanes

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
	"github.com/weft-gpu/weft/internal/target/mach"
)

// combiners has what each atomic operation does to an integer and to a float.
var combiners = map[ir.Op][2]ir.Op{
	ir.OpAtomicAdd: {ir.OpAdd, ir.OpFAdd}, ir.OpAtomicMinS: {ir.OpMinS, ir.OpFMin}, ir.OpAtomicMaxS: {ir.OpMaxS, ir.OpFMax},
	ir.OpAtomicMinU: {ir.OpMinU}, ir.OpAtomicMaxU: {ir.OpMaxU}, ir.OpAtomicAnd: {ir.OpAnd}, ir.OpAtomicOr: {ir.OpOr}, ir.OpAtomicXor: {ir.OpXor},
}

func (c *compiler) atomic(in *ir.Instr) {
	t := slices.Concat(in.Results, in.Args[1:])[0].Type
	var result *ir.Value
	if len(in.Results) > 0 && c.used[in.Result().ID] {
		result = in.Result()
	}
	p := c.locate(in.Args[0])
	if _, combines := combiners[in.Op]; combines && p.stride == uniform && c.width > 1 && c.roots.Space(in.Args[0]) == opt.Global {
		if old := c.updateOnce(in, t, p.Address, result); result != nil {
			c.bind(result, old)
		}
		return
	}
	part, address := c.addresses(p)
	eachLane := c.eachLane
	if c.roots.Space(in.Args[0]) == opt.Shared {
		eachLane = c.eachLaneBriefly
	}
	old := eachLane(append([]source{part}, c.sources(in.Args[1:len(in.Args)-2])...), result, func(_ Reg, args []Reg) Reg {
		var operands [2]Reg
		for i, arg := range args[1:] {
			if operands[i] = arg; isFloat(t) {
				operands[i] = c.First(t.Size, arg)
			}
		}
		old := c.update(in, t, address(args[0]), operands[0], operands[1])
		if isFloat(t) && result != nil {
			return c.Broadcast(t.Size, old)
		}
		return old
	})
	if result != nil {
		c.bind(result, old)
	}
}

// updateOnce applies the lanes' operations on one address in a register, in order, and swaps the outcome in.
func (c *compiler) updateOnce(in *ir.Instr, t *ir.Type, at Address, result *ir.Value) (olds value) {
	word, combiner, done := ir.Int(t.Size), combiners[in.Op], c.f.NewLabel()
	operands, seen := c.sources(in.Args[1:2]), c.f.Copy(c.Load(word, at))
	c.f.Loop(true, func(head *mach.Label) {
		old := c.f.Take(seen)
		running := old
		if isFloat(t) {
			running = c.Broadcast(t.Size, old)
		}
		running = c.f.Copy(running)
		olds = c.eachLane(operands, result, func(_ Reg, args []Reg) Reg {
			before := c.f.Take(running)
			if isFloat(t) {
				c.f.Move(running, c.Vector(combiner[1], t, before, args[0]))
			} else {
				c.f.Move(running, c.Scalar(combiner[0], t, before, args[0]))
			}
			return before
		})
		if isFloat(t) {
			running = c.First(t.Size, running)
		}
		if in.Args[2].Is(ir.OrderRelaxed) { // nobody can tell whether the same bits were written
			c.Branch(ir.OpEq, word, running, old, done)
		}
		c.f.Move(seen, c.Atomic(ir.OpAtomicCAS, word, at, old, running))
		c.Branch(ir.OpNe, word, seen, old, head)
	})
	c.f.Mark(done)
	return olds
}

// update does one atomic operation on the bits of a t, and returns the old ones.
func (c *compiler) update(in *ir.Instr, t *ir.Type, at Address, x, y Reg) Reg {
	word := ir.Int(t.Size)
	combiner, combines := combiners[in.Op]
	updated := func(old Reg) Reg {
		switch {
		case in.Op == ir.OpAtomicCAS:
			return c.Choose(c.Scalar(ir.OpEq, word, old, x), y, old)
		case !combines:
			return x
		case isFloat(t):
			return c.First(t.Size, c.Vector(combiner[1], t, c.Broadcast(t.Size, old), c.Broadcast(t.Size, x)))
		}
		return c.Scalar(combiner[0], t, old, x)
	}
	switch space := c.roots.Space(in.Args[0]); {
	case space != opt.Global && space != opt.Generic: // a block runs on one core
		old := c.Load(word, at)
		if in.Op != ir.OpAtomicLoad {
			c.Store(word, at, updated(old))
		}
		return old
	case !combines || in.Op == ir.OpAtomicAdd && !isFloat(t):
		return c.Atomic(in.Op, word, at, x, y)
	}
	seen := c.f.Copy(c.Load(word, at))
	c.f.Loop(true, func(head *mach.Label) {
		old := c.f.Take(seen)
		c.f.Move(seen, c.Atomic(ir.OpAtomicCAS, word, at, old, updated(old)))
		c.Branch(ir.OpNe, word, seen, old, head)
	})
	return seen
}
