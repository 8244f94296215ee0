// Package mach holds machine code on virtual registers, and allocates real ones for it. It knows no
// instruction set: an instruction is its registers and a function that encodes it.
//
// Code is a list in which every backward jump goes to the head of a Loop, so a register's life is one
// interval of the list.
package mach

// Class is a kind of register.
type Class uint8

// The classes.
const (
	Scalar Class = iota
	Vector
	Mask
	NumClasses
)

// Reg is a virtual register. Zero is none.
type Reg int32

// Area is a place where a value can be kept.
type Area uint8

// The areas. Only Frame is written by spills.
const (
	Nowhere   Area = iota
	Frame          // the running gang's memory
	Context        // the worker's memory
	Pool           // constants beside the code
	Immediate      // Offset is the value
	Register       // Offset is the register's number
)

// Place is where an operand is.
type Place struct {
	Area   Area
	Offset int64
}

// Operands are the places that an instruction was given.
type Operands struct {
	Def, Temp int8
	Uses      [4]Place
	Target    *Label
}

// Reg returns the register of operand i.
func (o *Operands) Reg(i int) int8 { return int8(o.Uses[i].Offset) }

// Instr is an instruction, or a short sequence of them.
type Instr struct {
	Def, Temp Reg // Temp shares a register with nothing else here
	Uses      [4]Reg
	// Tied has a bit for each operand that may be the one in Def's register. If it is not zero, one will be.
	// InMemory has a bit for each operand that may be the one that is not in a register.
	Tied, InMemory uint8
	Early          bool   // Def is written before the operands are read
	Pure           bool   // it may be dropped if Def is unused
	Clobbers       uint32 // scalar registers, which no operand will be in
	Suspends       bool   // no register keeps its value, so it has no operands
	Target         *Label // of a conditional branch
	Encode         func(*Operands)

	kind kind
}

type kind uint8

const (
	operation kind = iota
	move
	take // a move after which the source is dead until it is written again
	label
	jump
	stop
	dropped
)

// Label is a place in the code.
type Label struct {
	Cold bool // rarely reached, like all that follows up to the next label
	// Offset is the instruction set's to use.
	Offset int

	at    int
	loop  *loop
	state *state
}

type loop struct {
	head       *Label
	start, end int
	parent     *loop
	// minor loops are short, and leave the registers as they find them.
	minor, nested bool
}

type register struct {
	class Class
	home  Place
	// fixed registers are never written, and always hold the value at home.
	fixed bool
}

// Func is code under construction.
type Func struct {
	FrameSize int64
	regs      []register
	fixed     map[register]Reg
	// There is a list for the function and one for each open loop, so that it can grow before a loop.
	lists  [][]Instr
	level  int
	inCold bool
}

// NewFunc returns a function whose frame starts with so many bytes.
func NewFunc(header int64) *Func {
	return &Func{FrameSize: header, regs: make([]register, 1), fixed: map[register]Reg{}, lists: make([][]Instr, 1)}
}

// Reserve returns the offset of size new bytes in the frame.
func (f *Func) Reserve(size, align int64) int64 {
	at := (f.FrameSize + align - 1) / align * align
	f.FrameSize = at + size
	return at
}

// NewReg returns a register.
func (f *Func) NewReg(c Class) Reg {
	f.regs = append(f.regs, register{class: c})
	return Reg(len(f.regs) - 1)
}

// Fixed returns a register for the unchanging value at home.
func (f *Func) Fixed(c Class, home Place) Reg {
	r := register{c, home, true}
	if f.fixed[r] == 0 {
		f.fixed[r], f.regs = Reg(len(f.regs)), append(f.regs, r)
	}
	return f.fixed[r]
}

// Class returns r's class.
func (f *Func) Class(r Reg) Class { return f.regs[r].class }

// Immediate returns r's value, if that is a constant scalar.
func (f *Func) Immediate(r Reg) (int64, bool) {
	return f.regs[r].home.Offset, f.regs[r].home.Area == Immediate
}

// Add appends an instruction.
func (f *Func) Add(in Instr) { f.lists[f.level] = append(f.lists[f.level], in) }

// Compute appends an instruction that does nothing but give a new register its value.
func (f *Func) Compute(c Class, in Instr) Reg {
	in.Def, in.Pure = f.NewReg(c), true
	f.Add(in)
	return in.Def
}

// Move copies a register. It is the only way to write one a second time.
func (f *Func) Move(dst, src Reg) { f.Add(Instr{kind: move, Def: dst, Uses: [4]Reg{src}, Pure: true}) }

// Copy returns a new register with src's value.
func (f *Func) Copy(src Reg) Reg {
	dst := f.NewReg(f.Class(src))
	f.Move(dst, src)
	return dst
}

// Take is Copy at the head of a loop, for a register that is next needed when a new turn writes it.
func (f *Func) Take(src Reg) Reg {
	return f.Compute(f.Class(src), Instr{kind: take, Uses: [4]Reg{src}})
}

// NewLabel returns a label that is as cold as the code being added.
func (f *Func) NewLabel() *Label { return &Label{Cold: f.inCold} }

// Mark puts l here.
func (f *Func) Mark(l *Label) {
	f.inCold = l.Cold
	f.Add(Instr{kind: label, Target: l})
}

// Jump goes to l.
func (f *Func) Jump(l *Label) { f.Add(Instr{kind: jump, Target: l}) }

// Stop tells that control never gets here.
func (f *Func) Stop() { f.Add(Instr{kind: stop}) }

// Loop adds the code of body, which may jump back to head. A minor loop runs only a few instructions.
func (f *Func) Loop(minor bool, body func(head *Label)) {
	head := f.NewLabel()
	head.loop = &loop{head: head, minor: minor}
	f.lists = append(f.lists, nil)
	f.level++
	f.Mark(head)
	body(head)
	f.level--
	f.lists[f.level] = append(f.lists[f.level], f.lists[f.level+1]...)
	f.lists = f.lists[:f.level+1]
}

// Depth counts the open loops.
func (f *Func) Depth() int { return f.level }

// Before has add put straight code outside all but depth of the open loops.
func (f *Func) Before(depth int, add func()) {
	level := f.level
	f.level = depth
	add()
	f.level = level
}
