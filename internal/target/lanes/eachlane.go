package lanes

import (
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
	return func(lane Reg) Reg { return c.Load(t, c.stash(i).lane(lane, t.Size)) }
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

// eachLane calls body for the active lanes in order, and collects what it returns, unless result is nil.
func (c *compiler) eachLane(sources []source, result *ir.Value, body func(lane Reg, args []Reg) Reg) value {
	turn := func(lane Reg) Reg {
		return body(lane, each(len(sources), func(i int) Reg { return sources[i](lane) }))
	}
	if c.width == 1 {
		if r := turn(c.Int(0)); result != nil {
			return single(result.Type, r)
		}
		return value{}
	}
	left, done := c.f.Copy(c.active), c.f.NewLabel()
	c.f.Loop(true, func(head *mach.Label) {
		lanes := c.f.Take(left)
		lane := c.Scalar(ir.OpTrailingZeros, ir.I32, lanes, lanes)
		if r := turn(lane); result != nil {
			t := laneType(result.Type)
			c.Store(t, c.stash(resultStash).lane(lane, t.Size), r)
		}
		c.f.Move(left, c.Scalar(ir.OpAnd, ir.I32, lanes, c.Scalar(ir.OpAdd, ir.I32, lanes, c.Int(-1))))
		c.Branch(ir.OpEq, ir.I32, left, c.Int(0), done)
		c.f.Jump(head)
	})
	c.f.Mark(done)
	if result == nil {
		return value{}
	}
	return value{parts: c.loadParts(laneSize(result.Type), c.stash(resultStash), nil)}
}
