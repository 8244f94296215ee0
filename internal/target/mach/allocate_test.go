package mach

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// Random code runs twice: on virtual registers, and as allocated for a toy machine. An operation hashes its
// operands, and one that is not pure adds the hash to a trace, which also decides branches. The traces must agree.
func TestAllocationKeepsMeaning(t *testing.T) {
	var spills int64
	for seed := range uint64(1500) {
		p := newProgram(seed)
		p.block(0)
		p.exit()
		spills += p.check(t, fmt.Sprint("seed ", seed)).Spills
	}
	if spills == 0 {
		t.Error("no program ran out of registers")
	}
}

// The outer loop's last jump lies inside the inner loop, and x must outlive them both.
func TestInnerLoopContinuesOuter(t *testing.T) {
	for seed := range uint64(20) {
		p := newProgram(seed)
		x := p.f.Copy(p.pick(Scalar))
		p.f.Loop(false, func(outer *Label) {
			p.add(Instr{Uses: [4]Reg{x}})
			p.f.Loop(true, func(inner *Label) {
				p.add(Instr{Target: outer})
				p.add(Instr{})
				y := p.f.Copy(p.f.Fixed(Scalar, Place{Immediate, 99}))
				p.add(Instr{Suspends: true}) // spills y, which must not get x's slot
				p.add(Instr{Uses: [4]Reg{y}})
				p.f.Jump(inner)
			})
		})
		p.check(t, fmt.Sprint("seed ", seed))
	}
}

// Two branches leave x in the same register, but only the first has saved it. Random code is seldom so alike.
func TestBranchSavesWhatItsLabelTakesAsSaved(t *testing.T) {
	for seed := range uint64(20) {
		p := newProgram(seed)
		x, end := p.f.Copy(p.pick(Scalar)), p.f.NewLabel()
		p.add(Instr{Suspends: true})
		p.add(Instr{Uses: [4]Reg{x}, Target: end})
		p.f.Move(x, p.f.Fixed(Scalar, Place{Immediate, int64(seed)})) // so that some seeds take the branch
		p.add(Instr{Uses: [4]Reg{x}, Target: end})
		p.f.Mark(end)
		p.add(Instr{Suspends: true})
		p.add(Instr{Uses: [4]Reg{x}})
		p.exit()
		p.check(t, fmt.Sprint("seed ", seed))
	}
}

// program generates code in which every register is written before it is read.
type program struct {
	*rand.Rand
	f                 *Func
	toy               *toy
	values, variables []Reg    // in scope
	targets           []*Label // ends of enclosing blocks, and heads of enclosing loops
}

func newProgram(seed uint64) *program {
	p := &program{Rand: rand.New(rand.NewPCG(seed, 0)), f: NewFunc(8), toy: &toy{labels: map[*Label]position{}}}
	for c := range NumClasses {
		// The fullest instruction takes six registers, and clobbers two scalar ones.
		for _, n := range p.Perm(31)[:[...]int{8, 6, 6}[c]+p.IntN(3)] {
			p.toy.registers[c] |= 1 << n
		}
		p.values = append(p.values, p.f.Fixed(c, Place{Pool, int64(c)}), p.f.Fixed(c, Place{Context, int64(c)}))
	}
	p.values = append(p.values, p.f.Fixed(Scalar, Place{Immediate, 7}), p.f.Fixed(Scalar, reserved))
	return p
}

// reserved is a scalar register that is never allocated.
var reserved = inRegister(31)

func (p *program) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *program) class() Class { return Class(p.IntN(5) / 2) }

func (p *program) pick(c Class) Reg {
	for {
		from := p.values
		if p.oneIn(2) {
			from = from[max(0, len(from)-6):]
		}
		if r := from[p.IntN(len(from))]; p.f.Class(r) == c {
			return r
		}
	}
}

func (p *program) add(in Instr) {
	in.Encode = func(o *Operands) { p.toy.emit(func() { p.toy.operate(p.f, in, *o) }) }
	p.f.Add(in)
}

// operation adds an instruction with random constraints.
func (p *program) operation(target *Label) {
	in, c := Instr{Target: target, InMemory: uint8(p.IntN(16))}, p.class()
	for i := range p.IntN(5) {
		if p.oneIn(4) {
			in.Uses[i] = p.pick(p.class())
		} else if in.Uses[i] = p.pick(c); p.oneIn(4) {
			in.Tied |= 1 << i
		}
	}
	if p.oneIn(6) {
		in.Temp = p.f.NewReg(p.class())
	}
	if p.oneIn(6) {
		first, second := p.IntN(31), p.IntN(31)
		in.Clobbers = 1<<first | 1<<second
	}
	if target != nil || p.oneIn(4) {
		in.Tied = 0
	} else {
		in.Def, in.Pure, in.Early = p.f.NewReg(c), p.oneIn(2), in.Tied == 0 && p.oneIn(3)
		p.values = append(p.values, in.Def)
	}
	p.add(in)
}

// exit ends the run, which the toy tells by a Temp on an instruction that suspends.
func (p *program) exit() {
	p.add(Instr{Suspends: true, Temp: p.f.NewReg(Scalar)})
	p.f.Stop()
}

func (p *program) block(depth int) {
	values, variables := len(p.values), len(p.variables)
	for range p.IntN(60 / (1 + 3*depth)) {
		switch n := p.IntN(24); {
		case n < 2:
			v := p.f.Copy(p.pick(p.class()))
			p.values, p.variables = append(p.values, v), append(p.variables, v)
		case n < 5 && len(p.variables) > 0:
			v := p.variables[p.IntN(len(p.variables))]
			p.f.Move(v, p.pick(p.f.Class(v)))
		case n == 5 && p.oneIn(2):
			p.add(Instr{Suspends: true})
		case n == 6 && len(p.targets) > 0:
			p.operation(p.targets[p.IntN(len(p.targets))])
		case n == 7 && p.f.Depth() > 0:
			hoisted := p.f.NewReg(p.class())
			p.f.Before(p.IntN(p.f.Depth()), func() { p.add(Instr{Def: hoisted, Pure: true}) })
			p.values = append(p.values, hoisted)
		case (n == 8 || n == 9) && depth < 4:
			p.branch(depth + 1)
		case n == 10 && depth < 4:
			p.loop(depth + 1)
		case n == 11 && depth < 4:
			end := p.f.NewLabel()
			p.within(end, depth+1)
			p.f.Mark(end)
		default:
			p.operation(nil)
		}
	}
	for range p.IntN(1 + 16/(1+3*depth)) {
		p.add(Instr{Uses: [4]Reg{p.pick(p.class()), p.pick(p.class())}, InMemory: 1})
	}
	p.values, p.variables = p.values[:values], p.variables[:variables]
}

func (p *program) within(target *Label, depth int) {
	p.targets = append(p.targets, target)
	p.block(depth)
	p.targets = p.targets[:len(p.targets)-1]
}

// branch adds two arms, which give a register its first value or go elsewhere.
func (p *program) branch(depth int) {
	otherwise, end, result := p.f.NewLabel(), p.f.NewLabel(), p.f.NewReg(p.class())
	otherwise.Cold = otherwise.Cold || p.oneIn(3)
	arm := func() {
		p.block(depth)
		switch {
		case p.oneIn(30):
			p.exit()
		case p.oneIn(5) && len(p.targets) > 0:
			p.f.Jump(p.targets[p.IntN(len(p.targets))])
		default:
			p.f.Move(result, p.pick(p.f.Class(result)))
		}
	}
	p.operation(otherwise)
	arm()
	p.f.Jump(end)
	p.f.Mark(otherwise)
	arm()
	p.f.Mark(end)
	p.values = append(p.values, result)
}

func (p *program) loop(depth int) {
	carriers, values := make([]Reg, p.IntN(10)), len(p.values)
	if p.oneIn(3) {
		carriers = nil
	}
	for i := range carriers {
		carriers[i] = p.f.Copy(p.pick(p.class()))
	}
	p.f.Loop(p.oneIn(3), func(head *Label) {
		p.add(Instr{}) // so that every turn lengthens the trace
		for _, r := range carriers {
			p.values = append(p.values, p.f.Take(r))
		}
		if len(carriers) == 0 {
			if p.within(head, depth); p.oneIn(2) {
				return
			}
		} else {
			next := p.f.NewLabel()
			p.within(next, depth)
			p.f.Mark(next)
		}
		for _, r := range carriers {
			p.f.Move(r, p.pick(p.f.Class(r)))
		}
		if p.oneIn(2) {
			p.operation(head)
			return
		}
		end := p.f.NewLabel()
		p.operation(end)
		p.f.Jump(head)
		p.f.Mark(end)
	})
	p.values = append(p.values[:values], carriers...)
}

func (p *program) check(t *testing.T, name string) Cost {
	t.Helper()
	want := interpret(p.f)
	cost := p.f.Assemble(p.toy)
	p.toy.run()
	if p.toy.broken != "" {
		t.Fatalf("%s: %s", name, p.toy.broken)
	}
	if !slices.Equal(p.toy.hashes, want.hashes) {
		t.Fatalf("%s: the allocated code computes something else", name)
	}
	for at := range p.toy.frame {
		if at < 8 || at >= p.f.FrameSize {
			t.Fatalf("%s: a spill at %d is outside its part of the frame", name, at)
		}
	}
	return cost
}

type trace struct {
	hashes []uint64
	done   bool
}

func mix(x, y uint64) uint64 {
	x = (x ^ y + 1) * 0x9e3779b97f4a7c15
	return x ^ x>>29
}

func constant(p Place) uint64 { return mix(uint64(p.Area)<<32, uint64(p.Offset)) }

// apply is the meaning of an operation.
func (t *trace) apply(in Instr, args [4]uint64) (result uint64, taken bool) {
	result = uint64(in.Def)
	for _, x := range args {
		result = mix(result, x)
	}
	if !in.Pure {
		t.hashes = append(t.hashes, result)
	}
	t.done = len(t.hashes) == 500 || in.Suspends && in.Temp != 0
	return result, in.Target != nil && mix(result, uint64(len(t.hashes)))&64 != 0
}

// interpret runs code on its virtual registers.
func interpret(f *Func) (t trace) {
	code, values, labels := f.lists[0], make([]uint64, len(f.regs)), map[*Label]int{}
	for r, reg := range f.regs {
		if reg.fixed {
			values[r] = constant(reg.home)
		}
	}
	for at, in := range code {
		if in.kind == label {
			labels[in.Target] = at
		}
	}
	for at := 0; !t.done; at++ {
		in := code[at]
		taken := in.kind == jump
		switch in.kind {
		case move, take:
			values[in.Def] = values[in.Uses[0]]
		case operation:
			values[in.Def], taken = t.apply(in, [4]uint64{values[in.Uses[0]], values[in.Uses[1]], values[in.Uses[2]], values[in.Uses[3]]})
			values[0] = 0
		}
		if taken {
			at = labels[in.Target]
		}
	}
	return t
}

type position struct{ section, at int }

// toy is an Assembler whose instructions are closures. It destroys whatever an instruction is allowed to.
type toy struct {
	trace
	registers [NumClasses]uint32
	code      [2][]func()
	section   int
	labels    map[*Label]position

	next   position
	file   [NumClasses][32]uint64
	frame  map[int64]uint64
	broken string // a promise that the allocator did not keep
}

const garbage = 0xbad

func (m *toy) Registers(c Class) uint32 { return m.registers[c] }

func (m *toy) Size(c Class) int64 { return [...]int64{8, 32, 8}[c] }

func (m *toy) emit(step func()) { m.code[m.section] = append(m.code[m.section], step) }

func (m *toy) Mark(l *Label) {
	if m.section = 0; l.Cold {
		m.section = 1
	}
	m.labels[l] = position{m.section, len(m.code[m.section])}
}

func (m *toy) Jump(l *Label) { m.emit(func() { m.goTo(l) }) }

func (m *toy) goTo(l *Label) {
	next, marked := m.labels[l]
	m.require(marked, "a jump goes to a label that was never marked")
	m.next = next
}

func (m *toy) Move(c Class, dst, src Place) {
	m.require(dst.Area == Register || src.Area == Register, "a move has no register")
	m.emit(func() { m.write(c, dst, m.read(c, src)) })
}

func (m *toy) require(ok bool, otherwise string) {
	if !ok && m.broken == "" {
		m.broken = otherwise
	}
}

func (m *toy) read(c Class, p Place) uint64 {
	switch {
	case p.Area == Register && p != reserved:
		return m.file[c][p.Offset]
	case p.Area != Frame:
		return constant(p)
	}
	for at := p.Offset; at < p.Offset+m.Size(c); at += 8 {
		if m.frame[at] != m.frame[p.Offset] {
			return garbage
		}
	}
	return m.frame[p.Offset]
}

func (m *toy) write(c Class, p Place, x uint64) {
	if p.Area == Register {
		m.require(m.registers[c]>>p.Offset&1 != 0, "a reserved register is written")
		m.file[c][p.Offset] = x
		return
	}
	m.require(p.Area == Frame && p.Offset%m.Size(c) == 0, "a spill is not at an aligned place in the frame")
	for at := p.Offset; at < p.Offset+m.Size(c); at += 8 {
		m.frame[at] = x
	}
}

func (m *toy) clobber(in Instr) {
	for n := range 32 {
		if in.Clobbers>>n&1 != 0 {
			m.file[Scalar][n] = garbage
		}
	}
	if in.Suspends {
		m.file = [NumClasses][32]uint64{}
	}
}

func (m *toy) operate(f *Func, in Instr, o Operands) {
	m.clobber(in)
	if in.Temp != 0 {
		m.write(f.Class(in.Temp), inRegister(o.Temp), garbage)
	}
	if in.Early {
		m.write(f.Class(in.Def), inRegister(o.Def), garbage)
	}
	var args [4]uint64
	tied, inMemory := in.Tied == 0, false
	for i, r := range in.Uses {
		if r == 0 {
			continue
		}
		p := o.Uses[i]
		args[i], tied = m.read(f.Class(r), p), tied || in.Tied>>i&1 != 0 && p == inRegister(o.Def)
		if p.Area != Register {
			m.require(in.InMemory>>i&1 != 0 && !inMemory && p.Area != Immediate, "an operand is not in a register")
			inMemory = true
		}
	}
	m.require(tied, "no operand is tied to the result")
	result, taken := m.apply(in, args)
	if in.Def != 0 {
		m.write(f.Class(in.Def), inRegister(o.Def), result)
	}
	if m.clobber(in); in.Temp != 0 {
		m.write(f.Class(in.Temp), inRegister(o.Temp), garbage)
	}
	if taken {
		m.goTo(o.Target)
	}
}

func (m *toy) run() {
	m.frame = map[int64]uint64{}
	for steps := 0; !m.done && m.broken == ""; steps++ {
		at := m.next
		m.require(steps < 1<<20, "the code never ends")
		if m.require(at.at < len(m.code[at.section]), "control runs off a section's end"); m.broken == "" {
			m.next.at++
			m.code[at.section][at.at]()
		}
	}
}
