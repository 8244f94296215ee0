package lanes

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/mach"
)

// This file does one lane at a time what the machine cannot do for all.

// A source gives one lane of a value.
type source func(lane Reg) Reg

// stash returns the i'th place in the frame that holds a value of every lane.
func (c *compiler) stash(i int) Address {
	for len(c.scratch) <= i {
		c.scratch = append(c.scratch, c.f.Reserve(8*MaxWidth, 64))
	}
	return Address{Base: c.Frame(), Offset: c.scratch[i]}
}

// The first stash takes a result, and the second an address.
const (
	resultStash = iota
	addressStash
	operandStash
)

func (a Address) lane(lane Reg, size int64) Address {
	a.Index, a.Scale = lane, size
	return a
}

func (c *compiler) stashed(i int, t *ir.Type, parts []Reg) source {
	c.storeParts(t.Size, c.stash(i), parts, nil)
	return func(lane Reg) Reg { return c.Load(t, c.element(c.stash(i), lane, t.Size)) }
}

func (c *compiler) sources(values []*ir.Value) []source {
	sources := make([]source, len(values))
	for i, v := range values {
		switch stride := c.shape(v); {
		case stride == uniform:
			sources[i] = func(Reg) Reg { return c.one(v) }
		case stride != varying:
			sources[i] = func(lane Reg) Reg { return c.advance(c.one(v), lane, int64(stride)) }
		case v.Type == ir.Bool:
			bits := c.bits(v)
			sources[i] = func(lane Reg) Reg {
				return c.Scalar(ir.OpAnd, ir.I32, c.Scalar(ir.OpShrU, ir.I32, bits, lane), c.Int(1))
			}
		default:
			sources[i] = c.stashed(operandStash+i, laneType(v.Type), c.parts(v))
		}
	}
	return sources
}

// A laneFunc adds the code for one lane, and returns that lane's result if there is to be one.
type laneFunc func(lane Reg, args []Reg) Reg

// eachLane runs body for the active lanes in order, and collects its results unless result is nil.
func (c *compiler) eachLane(sources []source, result *ir.Value, body laneFunc) value {
	return c.collect(sources, result, body, c.activeLanes)
}

// eachLaneBriefly is eachLane for a body of a few instructions, which is worth a copy for each lane.
func (c *compiler) eachLaneBriefly(sources []source, result *ir.Value, body laneFunc) value {
	if c.rare > 0 || c.f.Depth() == 0 || c.unrolled >= maxUnrolled {
		return c.eachLane(sources, result, body)
	}
	c.unrolled++
	return c.collect(sources, result, body, func(turn func(...Reg)) {
		c.mostly(c.ifSomeAreInactive, func() {
			// A load may have to wait for an earlier store's address, so several lanes' operands come first.
			for lanes := range slices.Chunk(each(c.width, func(lane int) Reg { return c.Int(int64(lane)) }), 8/max(len(sources)-1, 1)) {
				turn(lanes...)
			}
		}, func() { c.activeLanes(turn) })
	})
}

// maxUnrolled is how many of a kernel's operations eachLaneBriefly copies.
const maxUnrolled = 16

func (c *compiler) collect(sources []source, result *ir.Value, body laneFunc, visit func(turn func(lanes ...Reg))) value {
	operands := func(lane Reg) []Reg { return each(len(sources), func(i int) Reg { return sources[i](lane) }) }
	if c.width == 1 {
		if r := body(c.Int(0), operands(c.Int(0))); result != nil {
			return single(result.Type, r)
		}
		return value{}
	}
	visit(func(lanes ...Reg) {
		var args [][]Reg
		for _, lane := range lanes {
			args = append(args, operands(lane))
		}
		for i, lane := range lanes {
			if r := body(lane, args[i]); result != nil {
				t := laneType(result.Type)
				c.Store(t, c.element(c.stash(resultStash), lane, t.Size), r)
			}
		}
	})
	if result == nil {
		return value{}
	}
	return value{parts: c.loadParts(laneSize(result.Type), c.stash(resultStash), nil)}
}

func (c *compiler) activeLanes(turn func(lanes ...Reg)) {
	left, done := c.f.Copy(c.active), c.f.NewLabel()
	c.f.Loop(true, func(head *mach.Label) {
		lanes := c.f.Take(left)
		turn(c.Scalar(ir.OpTrailingZeros, ir.I32, lanes, lanes))
		c.f.Move(left, c.Scalar(ir.OpAnd, ir.I32, lanes, c.Scalar(ir.OpAdd, ir.I32, lanes, c.Int(-1))))
		c.Branch(ir.OpEq, ir.I32, left, c.Int(0), done)
		c.f.Jump(head)
	})
	c.f.Mark(done)
}

func (c *compiler) element(array Address, lane Reg, size int64) Address {
	if n, constant := c.f.Immediate(lane); constant {
		return array.plus(n * size)
	}
	return array.lane(lane, size)
}
