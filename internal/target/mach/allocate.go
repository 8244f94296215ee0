package mach

import (
	"math/bits"
	"slices"
)

// Assembler is what allocation needs from an instruction set.
type Assembler interface {
	// Registers has a bit for each register of the class that may be allocated.
	Registers(Class) uint32
	// Size is how many bytes a spill takes.
	Size(Class) int64
	// Move copies between two places, of which at least one is a register.
	Move(c Class, dst, src Place)
	// Mark puts a label here, and goes on in the hot or the cold code, as the label says.
	Mark(*Label)
	Jump(*Label)
}

// Cost estimates how often a function's instructions run, and how often a vector or a mask must give way to another.
type Cost struct{ Instrs, Spills int64 }

// state says what the real registers hold. A register that is in none is at its home.
type state struct {
	holds [NumClasses][32]Reg
	dirty [NumClasses]uint32 // newer than the home
}

// The allocator walks the code once. When it runs out of registers it evicts the one needed last. The
// first jump to a label decides what the registers hold there, and later jumps shuffle theirs to match.
type allocator struct {
	*Func
	analysis
	state
	asm     Assembler
	at      int
	busy    [NumClasses]uint32 // taken by the current instruction
	spilled [NumClasses][]Reg  // the owners of slots, oldest first
	detours []detour
	cost    Cost
}

// A detour is a branch that has to shuffle registers on its way.
type detour struct {
	via, to *Label
	from    state
}

// Assemble gives the code real registers, and encodes it.
func (f *Func) Assemble(asm Assembler) Cost {
	a := &allocator{Func: f, analysis: f.analyse(), asm: asm}
	reached, cold := true, false
	for a.at = range a.code {
		in := &a.code[a.at]
		switch {
		case in.kind == label:
			if reached {
				if a.arrive(in.Target); cold != in.Target.Cold {
					asm.Jump(in.Target)
				}
			}
			if reached = in.Target.state != nil; reached {
				a.state, cold = *in.Target.state, in.Target.Cold
				asm.Mark(in.Target)
			}
		case !reached:
		case in.kind == jump:
			a.arrive(in.Target)
			asm.Jump(in.Target)
			reached = false
		case in.kind == stop:
			reached = false
		case in.kind == operation:
			a.operation(in)
		default:
			a.copy(in)
		}
	}
	for _, d := range a.detours {
		a.state = d.from
		asm.Mark(d.via)
		a.arrive(d.to)
		asm.Jump(d.to)
	}
	return a.cost
}

func (a *allocator) weight() int64 {
	if a.cold[a.at] {
		return 0
	}
	w := int64(1)
	for l := a.loopAt[a.at]; l != nil && w < 1<<20; l = l.parent {
		w *= 16
	}
	return w
}

func inRegister(n int8) Place { return Place{Register, int64(n)} }

// find returns the real register that holds r, or -1.
func (s *state) find(c Class, r Reg) int8 { return int8(slices.Index(s.holds[c][:], r)) }

func (a *allocator) home(r Reg) Place {
	reg := &a.regs[r]
	if reg.home.Area != Nowhere {
		return reg.home
	}
	owners := a.spilled[reg.class]
	if i := slices.IndexFunc(owners[:min(len(owners), 64)], func(old Reg) bool { return a.lives[old].end < a.lives[r].start }); i >= 0 {
		reg.home = a.regs[owners[i]].home
		owners = slices.Delete(owners, i, i+1)
	} else {
		size := a.asm.Size(reg.class)
		reg.home = Place{Frame, a.Reserve(size, size)}
	}
	a.spilled[reg.class] = append(owners, r)
	return reg.home
}

// save brings the home of what n holds up to date.
func (a *allocator) save(c Class, n int8) {
	if a.dirty[c]&(1<<n) != 0 {
		a.asm.Move(c, a.home(a.holds[c][n]), inRegister(n))
		a.dirty[c] &^= 1 << n
	}
}

func (a *allocator) release(c Class, n int8) {
	if n >= 0 {
		a.holds[c][n] = 0
		a.dirty[c] &^= 1 << n
	}
}

func (a *allocator) evict(c Class, n int8) {
	a.save(c, n)
	a.release(c, n)
}

// vacant returns a register that holds nothing and is not busy, or -1.
func (a *allocator) vacant(c Class) int8 {
	for free := a.asm.Registers(c) &^ a.busy[c]; free != 0; free &= free - 1 {
		if n := bits.TrailingZeros32(free); a.holds[c][n] == 0 || a.isDead(a.holds[c][n], a.at) {
			a.release(c, int8(n))
			return int8(n)
		}
	}
	return -1
}

// isDead reports whether r is not needed at position at or after it.
func (a *allocator) isDead(r Reg, at int) bool { return a.lives[r].end < at }

// claim returns an empty register, and makes it busy.
func (a *allocator) claim(c Class) int8 {
	best := a.vacant(c)
	if best < 0 {
		farthest := -1
		for free := a.asm.Registers(c) &^ a.busy[c]; free != 0; free &= free - 1 {
			n := bits.TrailingZeros32(free)
			d := a.distance(a.holds[c][n], a.at)
			if a.dirty[c]&(1<<n) == 0 {
				d *= 2 // it goes without a store
			}
			if d > farthest {
				best, farthest = int8(n), d
			}
		}
		if c != Scalar && !a.regs[a.holds[c][best]].fixed {
			a.cost.Spills += a.weight()
		}
		a.evict(c, best)
	}
	a.busy[c] |= 1 << best
	return best
}

// place returns where r is now.
func (a *allocator) place(r Reg) Place {
	if n := a.find(a.Class(r), r); n >= 0 {
		return inRegister(n)
	}
	return a.home(r)
}

func (a *allocator) define(r Reg, n int8) {
	c := a.Class(r)
	a.release(c, a.find(c, r))
	a.release(c, n)
	if a.holds[c][n] = r; !a.regs[r].fixed {
		a.dirty[c] |= 1 << n
	}
}

func (a *allocator) copy(in *Instr) {
	src, c := in.Uses[0], a.Class(in.Def)
	if a.busy = [NumClasses]uint32{}; src == in.Def {
		return
	}
	from, n := a.place(src), a.find(c, src)
	if n >= 0 {
		a.busy[c] = 1 << n
	}
	if n < 0 || in.kind != take && !a.isDead(src, a.at+1) {
		if n = a.find(c, in.Def); n < 0 {
			n = a.claim(c)
		}
		a.asm.Move(c, inRegister(n), from)
	}
	a.define(in.Def, n)
}

func (a *allocator) operation(in *Instr) {
	a.cost.Instrs += a.weight()
	a.busy = [NumClasses]uint32{Scalar: in.Clobbers}
	for n := range int8(32) {
		for c := range NumClasses {
			if r := a.holds[c][n]; r != 0 && (in.Suspends || a.busy[c]&(1<<n) != 0) {
				if a.isDead(r, a.at) {
					a.release(c, n)
				}
				a.evict(c, n)
			}
		}
		if !in.Suspends && in.Clobbers>>n == 0 {
			break
		}
	}
	o := Operands{Target: in.Target}
	tied := a.chooseTied(in)
	a.loadOperands(in, tied, &o)
	if in.Temp != 0 {
		o.Temp = a.claim(a.Class(in.Temp))
	}
	if in.Def != 0 {
		o.Def = a.result(in, tied, &o)
		a.define(in.Def, o.Def)
	}
	if in.Target != nil {
		o.Target = a.branch(in.Target)
	}
	in.Encode(&o)
}

// isSpent reports whether r is in a register that the current instruction may overwrite.
func (a *allocator) isSpent(r Reg) bool {
	return a.isDead(r, a.at+1) && a.regs[r].home.Area != Register && a.find(a.Class(r), r) >= 0
}

// chooseTied returns the operand that shares the result's register, or -1.
func (a *allocator) chooseTied(in *Instr) int {
	tied := -1
	for i, r := range slices.Backward(in.Uses[:]) {
		if in.Tied&(1<<i) == 0 {
			continue
		}
		if a.isSpent(r) {
			return i
		}
		if tied < 0 || a.find(a.Class(r), r) < 0 {
			tied = i
		}
	}
	return tied
}

func (a *allocator) loadOperands(in *Instr, tied int, o *Operands) {
	for i, r := range in.Uses {
		if r == 0 {
			continue
		}
		if o.Uses[i] = a.place(r); o.Uses[i].Area == Register {
			a.busy[a.Class(r)] |= 1 << o.Reg(i)
		}
	}
	inMemory := in.InMemory
	for i, r := range slices.Backward(in.Uses[:]) {
		if r == 0 || i == tied {
			continue
		}
		c := a.Class(r)
		switch o.Uses[i] = a.place(r); {
		case o.Uses[i].Area == Register:
		case inMemory&(1<<i) != 0 && o.Uses[i].Area != Immediate:
			inMemory = 0
		default:
			n := a.claim(c)
			a.asm.Move(c, inRegister(n), o.Uses[i])
			o.Uses[i], a.holds[c][n] = inRegister(n), r
		}
	}
}

func (a *allocator) result(in *Instr, tied int, o *Operands) int8 {
	c := a.Class(in.Def)
	if tied >= 0 {
		r := in.Uses[tied]
		if o.Uses[tied] = a.place(r); !a.isSpent(r) {
			n := a.claim(c)
			a.asm.Move(c, inRegister(n), o.Uses[tied])
			o.Uses[tied] = inRegister(n)
		}
		return o.Reg(tied)
	}
	for _, r := range in.Uses {
		if r != 0 && !in.Early && a.Class(r) == c && a.isSpent(r) {
			return a.find(c, r)
		}
	}
	return a.claim(c)
}
