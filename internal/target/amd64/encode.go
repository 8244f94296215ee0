package amd64

import (
	"encoding/binary"
	"math/bits"

	"github.com/weft-gpu/weft/internal/target/mach"
)

// The scalar registers that have a job.
const (
	rax, rdx, rsp = 0, 2, 4
	contextReg    = 5
	fuelReg       = 13
	frameReg      = 15
)

const none = -1

// operand is what an instruction's ModRM byte names beside its register.
type operand struct {
	reg         int8 // none for memory
	base, index int8 // without a base, offset is into the pool
	scale       int64
	offset      int64
}

func register(n int8) operand { return operand{reg: n} }

func memory(base int8, offset int64) operand { return operand{none, base, none, 1, offset} }

func operandAt(p mach.Place) operand {
	switch p.Area {
	case mach.Frame:
		return memory(frameReg, p.Offset)
	case mach.Context:
		return memory(contextReg, p.Offset)
	case mach.Pool:
		return memory(none, p.Offset)
	}
	return register(int8(p.Offset))
}

// extensions returns the operand's X and B bits.
func (o operand) extensions() (x, b byte) {
	if o.reg != none {
		return bit(o.reg, 4), bit(o.reg, 3)
	}
	return bit(o.index, 3), bit(o.base, 3)
}

func bit(n int8, i int) byte { return byte(max(n, 0)) >> i & 1 }

// opcode is an instruction. Its prefix and table are numbered as VEX has them.
type opcode struct {
	name          string
	prefix, table byte
	code          byte
	wide          bool // the W bit
}

const (
	p66, pF3, pF2        = 1, 2, 3
	plain, t0F, t38, t3A = 0, 1, 2, 3
)

func (op opcode) widened(wide bool) opcode {
	op.wide = wide
	return op
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// encoder writes instructions to a hot and a cold section.
type encoder struct {
	sections [2][]byte
	section  int
	patches  []patch
	// jumpEnd is where a jump ends that a label may make needless.
	jumpEnd [2]int
}

// A patch is a 32-bit distance, from the end of its instruction to a label or into the pool.
type patch struct {
	section, at, end int
	label            *mach.Label
	pool             int64
}

func (e *encoder) bytes(b ...byte) { e.sections[e.section] = append(e.sections[e.section], b...) }

func (e *encoder) here() int { return len(e.sections[e.section]) }

func word(n int64) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

func (e *encoder) distanceTo(l *mach.Label, pool int64, after int) {
	e.patches = append(e.patches, patch{e.section, e.here(), e.here() + 4 + after, l, pool})
	e.bytes(0, 0, 0, 0)
}

// modRM ends an instruction. A one-byte offset counts in units, and a unit of zero forbids one.
func (e *encoder) modRM(reg int8, o operand, unit int64, immediate []byte) {
	r := byte(reg&7) << 3
	switch {
	case o.reg != none:
		e.bytes(0xc0 | r | byte(o.reg&7))
	case o.base == none:
		e.bytes(r | 5)
		e.distanceTo(nil, o.offset, len(immediate))
	default:
		mode, offset := byte(0x80), word(o.offset)
		if o.offset == 0 && o.base&7 != 5 {
			mode, offset = 0, nil
		} else if unit > 0 && o.offset%unit == 0 && o.offset/unit == int64(int8(o.offset/unit)) {
			mode, offset = 0x40, []byte{byte(o.offset / unit)}
		}
		switch {
		case o.index != none:
			e.bytes(mode|r|4, byte(bits.TrailingZeros64(uint64(o.scale)))<<6|byte(o.index&7)<<3|byte(o.base&7))
		case o.base&7 == rsp:
			e.bytes(mode|r|4, 0x24)
		default:
			e.bytes(mode | r | byte(o.base&7))
		}
		e.bytes(offset...)
	}
	e.bytes(immediate...)
}

// legacy encodes a scalar instruction. It always has a REX prefix, so byte operands are a register's low byte.
func (e *encoder) legacy(op opcode, reg int8, o operand, immediate ...byte) {
	if op.prefix != 0 {
		e.bytes([...]byte{p66: 0x66, pF3: 0xf3, pF2: 0xf2}[op.prefix])
	}
	x, b := o.extensions()
	e.bytes(0x40 | flag(op.wide)<<3 | bit(reg, 3)<<2 | x<<1 | b)
	if op.table == t0F {
		e.bytes(0x0f)
	}
	e.bytes(op.code)
	e.modRM(reg, o, 1, immediate)
}

// vex encodes an instruction on vectors of 16 or 32 bytes. first is its first source, or 0 if it has only one.
func (e *encoder) vex(op opcode, length int64, reg, first int8, o operand, immediate ...byte) {
	x, b := o.extensions()
	e.bytes(0xc4, (bit(reg, 3)<<7|x<<6|b<<5)^0xe0|op.table, flag(op.wide)<<7|byte(^first&15)<<3|flag(length == 32)<<2|op.prefix, op.code)
	e.modRM(reg, o, 1, immediate)
}

// masking is what only EVEX has.
type masking struct {
	mask    int8
	zeroing bool
}

// evex is vex for all 32 registers, and up to 64 bytes.
func (e *encoder) evex(op opcode, length int64, m masking, reg, first int8, o operand, immediate ...byte) {
	x, b := o.extensions()
	high := bit(first, 4)
	if o.reg == none {
		high |= bit(o.index, 4) // a gather's index is a vector
	}
	e.bytes(0x62, (bit(reg, 3)<<7|x<<6|b<<5|bit(reg, 4)<<4)^0xf0|op.table, flag(op.wide)<<7|byte(^first&15)<<3|4|op.prefix,
		flag(m.zeroing)<<7|byte(length/32)<<5|(high^1)<<3|byte(m.mask), op.code)
	e.modRM(reg, o, 0, immediate)
}

// The condition codes. Flipping the low bit negates one.
const (
	below, equal, notEqual, belowOrEqual, above = 2, 4, 5, 6, 7
	negative, less, lessOrEqual, greater        = 8, 12, 14, 15
)

func (e *encoder) branch(condition byte, l *mach.Label) {
	e.bytes(0x0f, 0x80|condition)
	e.distanceTo(l, 0, 0)
}

// Jump implements mach.Assembler.
func (e *encoder) Jump(l *mach.Label) {
	e.bytes(0xe9)
	e.distanceTo(l, 0, 0)
	e.jumpEnd[e.section] = e.here()
}

// Mark implements mach.Assembler.
func (e *encoder) Mark(l *mach.Label) {
	const jumpSize = 5
	if e.section = int(flag(l.Cold)); e.jumpEnd[e.section] == e.here() && e.here() > 0 {
		i := len(e.patches) - 1
		for e.patches[i].section != e.section {
			i--
		}
		if e.patches[i].label == l {
			e.sections[e.section] = e.sections[e.section][:e.here()-jumpSize]
			e.patches = append(e.patches[:i], e.patches[i+1:]...)
		}
	}
	l.Offset, e.jumpEnd[e.section] = e.here(), none
}

// link joins the sections and the pool.
func (e *encoder) link(pool []byte) []byte {
	starts := [2]int{0, len(e.sections[0])}
	text := append(e.sections[0], e.sections[1]...)
	for len(text)%64 != 0 {
		text = append(text, 0xcc)
	}
	for _, p := range e.patches {
		target := len(text) + int(p.pool)
		if p.label != nil {
			target = starts[flag(p.label.Cold)] + p.label.Offset
		}
		binary.LittleEndian.PutUint32(text[starts[p.section]+p.at:], uint32(target-starts[p.section]-p.end))
	}
	return append(text, pool...)
}
