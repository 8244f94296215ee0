package amd64

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/lanes"
	"github.com/weft-gpu/weft/internal/target/mach"
)

func newMachine(l Level) *machine { return l.Machine(mach.NewFunc(0)).(*machine) }

// lines splits a listing, in which names stand for what package lanes decides.
func lines(listing string) []string {
	field := func(base string, o operand) string {
		if o.offset == 0 && base != "rbp" {
			return "[" + base + "]"
		}
		return fmt.Sprintf("[%s+%#x]", base, o.offset)
	}
	return strings.Split(strings.NewReplacer(
		"FRAME", field("rbp", frameField), "FUEL", field("rbp", fuelField), "STATUS", field("rbp", statusField),
		"RESUME", field("r15", resumeField), "NEXT", field("r15", nextField),
		"BUSY", fmt.Sprintf("%#x", int(lanes.Busy)), "DONE", fmt.Sprintf("%#x", int(lanes.Done)),
	).Replace(strings.Join(strings.Fields(listing), " ")), "; ")
}

func TestMove(t *testing.T) {
	m, slot := newMachine(AVX512), mach.Place{Area: mach.Frame, Offset: 64}
	for _, n := range []int64{-1 << 31, 1 << 31} {
		m.Move(mach.Scalar, inRegister(1), mach.Place{Area: mach.Immediate, Offset: n})
		m.Move(mach.Scalar, inRegister(14), mach.Place{Area: mach.Immediate, Offset: n})
	}
	for c, n := range []int8{9, 31, 7} {
		m.Move(mach.Class(c), slot, inRegister(n))
		m.Move(mach.Class(c), inRegister(n), slot)
		m.Move(mach.Class(c), inRegister(n), inRegister(1))
	}
	expect(t, m.link(nil), lines(`
		mov rcx,0xffffffff80000000; mov r14,0xffffffff80000000; movabs rcx,0x80000000; movabs r14,0x80000000;
		mov [r15+0x40],r9; mov r9,[r15+0x40]; mov r9,rcx;
		vmovups [r15+0x40],zmm31; vmovups zmm31,[r15+0x40]; vmovups zmm31,zmm1;
		kmovw [r15+0x40],k7; kmovw k7,[r15+0x40]; kmovw k7,k1`))
}

func TestJumps(t *testing.T) {
	var e encoder
	top, next, cold := &mach.Label{}, &mach.Label{}, &mach.Label{Cold: true}
	e.Mark(top)
	e.branch(negative, cold)
	e.Jump(next) // needless, as the cold code moves away
	e.Mark(cold)
	e.Jump(next)
	e.Mark(next)
	e.Jump(top)
	expect(t, e.link(nil), lines("js 0xb; jmp 0x0; jmp 0x6"))
}

// These have the bytes that come from no table.

func TestFencesAndDivision(t *testing.T) {
	m := newMachine(AVX2)
	at := lanes.Address{Base: m.Frame()}
	m.Fence()
	m.Atomic(ir.OpAtomicAdd, ir.I64, at, m.Int(1), 0)
	x := m.Scalar(ir.OpDivS, ir.I64, m.Frame(), m.Context())
	x = m.Scalar(ir.OpRemS, ir.I32, x, x)
	m.Atomic(ir.OpAtomicCAS, ir.I32, at, x, x)
	m.f.Assemble(m)
	expect(t, m.link(nil), lines(`
		mfence; mov rax,0x1; lock xadd [r15],rax;
		mov rax,r15; cqo; idiv rbp; mov rcx,rax;
		mov eax,ecx; cdq; idiv ecx; mov ecx,edx;
		mov eax,ecx; lock cmpxchg [r15],ecx; mov ecx,eax`))
}

func TestEnteringAndLeaving(t *testing.T) {
	m := newMachine(AVX2)
	m.Switch()
	m.Suspend(lanes.Done)
	m.f.Stop()
	code, start, _ := m.Assemble()
	const switchSize = 27
	leave := len(m.sections[0])
	expect(t, code, lines(fmt.Sprintf(`
		push rbp; mov rbp,rax; mov r15,FRAME; mov r13,FUEL; mov STATUS,BUSY; jmp RESUME;
		lea rax,[%#[1]x]; mov RESUME,rax; mov r15,NEXT; sub r13,0x10; js %#[2]x; jmp RESUME;
		lea rax,[%#[2]x]; mov RESUME,rax; mov STATUS,DONE; jmp %#[2]x;
		mov FRAME,r15; mov FUEL,r13; vzeroupper; pop rbp; ret`, start+switchSize, leave)))
}
