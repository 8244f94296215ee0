package amd64

import (
	"math/bits"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/lanes"
	"github.com/weft-gpu/weft/internal/target/mach"
)

// The bits of mach.Instr's Tied and InMemory.
const first, second, third = 1, 2, 4

func (m *machine) Int(n int64) reg {
	return m.f.Fixed(mach.Scalar, mach.Place{Area: mach.Immediate, Offset: n})
}

// immediate returns r's value, if an instruction on t can hold it.
func (m *machine) immediate(t *ir.Type, r reg) (int64, bool) {
	n, ok := m.f.Immediate(r)
	n = ir.Normalize(t, n)
	return n, ok && fitsWord(n)
}

func (m *machine) withImmediate(number int8, wide bool, o operand, n int64) {
	if n == int64(int8(n)) {
		m.legacy(withByte.widened(wide), number, o, byte(n))
	} else {
		m.legacy(withWord.widened(wide), number, o, word(n)...)
	}
}

func (m *machine) scalar(in mach.Instr) reg { return m.f.Compute(mach.Scalar, in) }

func (m *machine) unary(op opcode, x reg, immediate ...byte) reg {
	return m.scalar(mach.Instr{Uses: uses{x}, InMemory: first, Encode: func(o *operands) { m.legacy(op, o.Def, operandAt(o.Uses[0]), immediate...) }})
}

// other returns the one of two operands that is not tied to the result.
func other(o *operands) operand {
	if o.Uses[0] == inRegister(o.Def) {
		return operandAt(o.Uses[1])
	}
	return operandAt(o.Uses[0])
}

// inPlace is an instruction whose result overwrites an operand.
func (m *machine) inPlace(commutes bool, x, y reg, encode func(def int8, y operand)) reg {
	in := mach.Instr{Uses: uses{x, y}, Tied: first, InMemory: second, Encode: func(o *operands) { encode(o.Def, other(o)) }}
	if commutes {
		in.Tied, in.InMemory = first|second, first|second
	}
	return m.scalar(in)
}

func (m *machine) Scalar(op ir.Op, t *ir.Type, x, y reg) reg {
	wide := t == ir.I64
	n, constant := m.immediate(t, y)
	number, simple := arithmeticNumbers[op]
	switch {
	case op == ir.OpAdd && constant:
		return m.AddressOf(lanes.Address{Base: x, Offset: n})
	case simple && constant:
		return m.scalar(mach.Instr{Uses: uses{x}, Tied: first, Encode: func(o *operands) { m.withImmediate(number, wide, register(o.Def), n) }})
	case simple:
		return m.inPlace(op != ir.OpSub, x, y, func(def int8, y operand) { m.legacy(arithmetic(number).widened(wide), def, y) })
	case op == ir.OpMul && constant && n > 0 && n&(n-1) == 0:
		return m.shift(ir.OpShl, t, x, m.Int(int64(bits.TrailingZeros64(uint64(n)))))
	case op == ir.OpMul && constant:
		return m.unary(imulImmediate.widened(wide), x, word(n)...)
	case op == ir.OpMul:
		return m.inPlace(true, x, y, func(def int8, y operand) { m.legacy(imul.widened(wide), def, y) })
	case op >= ir.OpMinS && op <= ir.OpMaxU:
		return m.inPlace(true, x, y, func(def int8, y operand) {
			m.legacy(arithmetic(compare).widened(wide), def, y)
			m.legacy(cmov(conditions[op]).widened(wide), def, y)
		})
	case op >= ir.OpShl && op <= ir.OpShrU:
		return m.shift(op, t, x, y)
	case op.IsIntCompare():
		return m.scalar(m.comparison(t, x, y, func(o *operands) {
			m.legacy(set(conditions[op]), 0, register(o.Def))
			m.legacy(extensions[key{ir.OpZExt, ir.I8, nil}], o.Def, register(o.Def))
		}))
	case op >= ir.OpPopCount:
		return m.unary(bitCounts[op].widened(wide), x)
	}
	return m.accumulate(op, wide, x, y)
}

// accumulate is a division or the high half of a product, which use AX and DX.
func (m *machine) accumulate(op ir.Op, wide bool, x, y reg) reg {
	return m.scalar(mach.Instr{Uses: uses{x, y}, InMemory: first | second, Clobbers: 1<<rax | 1<<rdx, Encode: func(o *operands) {
		m.legacy(mov.widened(wide), rax, operandAt(o.Uses[0]))
		switch op {
		case ir.OpDivS, ir.OpRemS:
			m.bytes(0x40|flag(wide)<<3, 0x99) // extends the sign into DX
		case ir.OpDivU, ir.OpRemU:
			m.legacy(arithmetic(arithmeticNumbers[ir.OpXor]), rdx, register(rdx))
		}
		m.legacy(onAccumulator.widened(wide), accumulatorNumbers[op], operandAt(o.Uses[1]))
		result := int8(rdx)
		if op == ir.OpDivS || op == ir.OpDivU {
			result = rax
		}
		m.legacy(mov.widened(wide), o.Def, register(result))
	}})
}

func (m *machine) shift(op ir.Op, t *ir.Type, x, count reg) reg {
	wide, last := t == ir.I64, int64(t.Bits()-1)
	if n, ok := m.immediate(t, count); ok && n >= 0 && n <= last {
		return m.scalar(mach.Instr{Uses: uses{x}, Tied: first, Encode: func(o *operands) {
			m.legacy(shiftByByte.widened(wide), shiftNumbers[op], register(o.Def), byte(n))
		}})
	}
	// The processor takes the count modulo the width, and Go does not.
	if op == ir.OpShrS {
		count = m.Scalar(ir.OpMinU, t, count, m.Int(last))
	}
	shifted := m.scalar(mach.Instr{Uses: uses{x, count}, InMemory: first, Encode: func(o *operands) {
		m.vex(variableShifts[op].widened(wide), 16, o.Def, o.Reg(1), operandAt(o.Uses[0]))
	}})
	if op == ir.OpShrS {
		return shifted
	}
	return m.scalar(mach.Instr{Uses: uses{shifted, count, m.Int(0)}, Tied: first, Encode: func(o *operands) {
		m.withImmediate(compare, wide, register(o.Reg(1)), last)
		m.legacy(cmov(above).widened(wide), o.Def, register(o.Reg(2)))
	}})
}

// comparison sets the flags for then.
func (m *machine) comparison(t *ir.Type, x, y reg, then func(*operands)) mach.Instr {
	if n, ok := m.immediate(t, y); ok {
		return mach.Instr{Uses: uses{x}, InMemory: first, Encode: func(o *operands) {
			m.withImmediate(compare, t == ir.I64, operandAt(o.Uses[0]), n)
			then(o)
		}}
	}
	return mach.Instr{Uses: uses{x, y}, InMemory: second, Encode: func(o *operands) {
		m.legacy(arithmetic(compare).widened(t == ir.I64), o.Reg(0), operandAt(o.Uses[1]))
		then(o)
	}}
}

func (m *machine) Branch(op ir.Op, t *ir.Type, x, y reg, to *mach.Label) {
	in := m.comparison(t, x, y, func(o *operands) { m.branch(conditions[op], o.Target) })
	if op == ir.OpAnd {
		in = mach.Instr{Uses: uses{x, y}, Encode: func(o *operands) {
			m.legacy(test.widened(t == ir.I64), o.Reg(0), register(o.Reg(1)))
			m.branch(notEqual, o.Target)
		}}
	}
	in.Target = to
	m.f.Add(in)
}

func (m *machine) Extend(op ir.Op, from *ir.Type, x reg) reg {
	return m.unary(extensions[key{op, from, nil}], x)
}

func (m *machine) Choose(cond, x, y reg) reg {
	return m.scalar(mach.Instr{Uses: uses{x, y, cond}, Tied: first, InMemory: second, Encode: func(o *operands) {
		m.legacy(test, o.Reg(2), register(o.Reg(2)))
		m.legacy(cmov(equal).widened(true), o.Def, operandAt(o.Uses[1]))
	}})
}

// accessing is an instruction on the memory at a. Its own operands are the third and the fourth.
func accessing(a lanes.Address, x, y reg, encode func(o *operands, at operand)) mach.Instr {
	return mach.Instr{Uses: uses{a.Base, a.Index, x, y}, Encode: func(o *operands) {
		at := memory(o.Reg(0), a.Offset)
		if a.Index != 0 {
			at.index, at.scale = o.Reg(1), a.Scale
		}
		encode(o, at)
	}}
}

func (m *machine) AddressOf(a lanes.Address) reg {
	return m.scalar(accessing(a, 0, 0, func(o *operands, at operand) { m.legacy(lea, o.Def, at) }))
}

func (m *machine) Table(data []byte) reg {
	at := memory(none, m.intern(data))
	return m.scalar(mach.Instr{Encode: func(o *operands) { m.legacy(lea, o.Def, at) }})
}

func (m *machine) Load(t *ir.Type, from lanes.Address) reg {
	if t.IsFloat() {
		return m.vector(accessing(from, 0, 0, func(o *operands, at operand) { m.avx(m.broadcast(t.Size), o.Def, 0, at) }))
	}
	return m.scalar(accessing(from, 0, 0, func(o *operands, at operand) { m.legacy(extensions[key{ir.OpZExt, t, nil}], o.Def, at) }))
}

func (m *machine) Store(t *ir.Type, to lanes.Address, x reg) {
	m.f.Add(accessing(to, x, 0, func(o *operands, at operand) {
		if t.IsFloat() {
			m.sized(vmovdTo.of(t.Size), 16, o.Reg(2), 0, at)
		} else {
			m.legacy([...]opcode{1: movByteTo, 2: movWordTo, 4: movTo, 8: movTo.widened(true)}[t.Size], o.Reg(2), at)
		}
	}))
}

const lock = 0xf0

func (m *machine) Atomic(op ir.Op, t *ir.Type, address lanes.Address, x, y reg) reg {
	wide := t == ir.I64
	in := accessing(address, x, y, func(o *operands, at operand) {
		switch op {
		case ir.OpAtomicLoad:
			m.legacy(mov.widened(wide), o.Def, at)
		case ir.OpAtomicAdd:
			m.bytes(lock)
			m.legacy(xadd.widened(wide), o.Def, at)
		case ir.OpAtomicCAS:
			m.legacy(mov.widened(wide), rax, register(o.Reg(2)))
			m.bytes(lock)
			m.legacy(cmpxchg.widened(wide), o.Reg(3), at)
			m.legacy(mov.widened(wide), o.Def, register(rax))
		default:
			m.legacy(xchg.widened(wide), o.Def, at)
		}
	})
	if in.Def = m.f.NewReg(mach.Scalar); op == ir.OpAtomicCAS {
		in.Clobbers = 1 << rax
	} else if op != ir.OpAtomicLoad {
		in.Tied = third
	}
	m.f.Add(in)
	return in.Def
}

func (m *machine) Fence() {
	m.f.Add(mach.Instr{Encode: func(*operands) { m.bytes(0x0f, 0xae, 0xf0) }}) // mfence
}

func (m *machine) ConvertOne(op ir.Op, from, to *ir.Type, x reg) reg {
	if op == ir.OpFToSRaw {
		return m.scalar(mach.Instr{Uses: uses{x}, Encode: func(o *operands) {
			m.sized(vcvtt2si.of(from.Size).widened(to == ir.I64), 16, o.Def, 0, register(o.Reg(0)))
		}})
	}
	return m.vector(mach.Instr{Uses: uses{x}, Encode: func(o *operands) {
		m.sized(vpxor, 16, o.Def, o.Def, register(o.Def)) // or the conversion would wait for the old contents
		m.sized(vcvtsi2.of(to.Size).widened(from == ir.I64), 16, o.Def, o.Def, register(o.Reg(0)))
		m.avx(m.broadcast(to.Size), o.Def, 0, register(o.Def))
	}})
}
