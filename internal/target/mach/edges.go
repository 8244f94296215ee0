package mach

import (
	"cmp"
	"math/bits"
	"slices"
)

// This file brings the registers from where a jump leaves them to where its label wants them.

// isNeededAt reports whether r's value matters on arriving at l.
func (a *allocator) isNeededAt(r Reg, l *Label) bool {
	return r != 0 && !a.isDead(r, l.at) && a.lives[r].start < l.at
}

// branch returns the label that a conditional branch to l must name.
func (a *allocator) branch(l *Label) *Label {
	if l.state == nil && l.loop == nil {
		a.settle(l)
		return l
	}
	if a.matches(l) {
		return l
	}
	d := detour{via: &Label{Cold: true}, to: l, from: a.state}
	a.detours = append(a.detours, d)
	return d.via
}

// settle makes the present state l's.
func (a *allocator) settle(l *Label) {
	s := a.state
	for c := range NumClasses {
		for n, r := range s.holds[c] {
			if !a.isNeededAt(r, l) {
				s.holds[c][n] = 0
				s.dirty[c] &^= 1 << n
			}
		}
	}
	l.state = &s
}

func (a *allocator) matches(l *Label) bool {
	for c := range NumClasses {
		for n, r := range a.holds[c] {
			wanted, unsaved := l.state.holds[c][n], (a.dirty[c]&^l.state.dirty[c])>>n&1 != 0
			if wanted != 0 && (wanted != r || unsaved) || wanted == 0 && unsaved && a.isNeededAt(r, l) {
				return false
			}
		}
	}
	return true
}

func (a *allocator) arrive(l *Label) {
	if l.state == nil {
		if a.settle(l); l.loop != nil {
			a.plan(l.loop)
		}
	}
	for c := range NumClasses {
		a.shuffle(c, l)
	}
}

func (a *allocator) shuffle(c Class, l *Label) {
	want := l.state
	for n, r := range a.holds[c] {
		if r == 0 {
			continue
		}
		to := want.find(c, r)
		if (to >= 0 || a.isNeededAt(r, l)) && (to < 0 || want.dirty[c]&(1<<to) == 0) {
			a.save(c, int8(n))
		}
		if to < 0 {
			a.release(c, int8(n))
		}
	}
	for {
		blocked, moved := int8(-1), false
		for n, r := range a.holds[c] {
			if r == 0 || want.holds[c][n] == r {
				continue
			}
			if to := want.find(c, r); a.holds[c][to] == 0 {
				a.asm.Move(c, inRegister(to), inRegister(int8(n)))
				a.define(r, to)
				moved = true
			} else {
				blocked = int8(n)
			}
		}
		if blocked < 0 {
			break
		}
		if !moved {
			a.breakCycle(c, blocked, want)
		}
	}
	for n, r := range want.holds[c] {
		if r != 0 && a.holds[c][n] != r {
			a.asm.Move(c, inRegister(int8(n)), a.home(r))
		}
	}
}

// breakCycle moves what n holds out of the way.
func (a *allocator) breakCycle(c Class, n int8, want *state) {
	for free := a.asm.Registers(c); free != 0; free &= free - 1 {
		if spare := int8(bits.TrailingZeros32(free)); a.holds[c][spare] == 0 && want.holds[c][spare] == 0 {
			a.asm.Move(c, inRegister(spare), inRegister(n))
			a.define(a.holds[c][n], spare)
			return
		}
	}
	a.evict(c, n)
}

// plan decides what the registers hold at the head of a loop: what it carries, and then what it uses most,
// as far as its own values leave room.
func (a *allocator) plan(l *loop) {
	s := l.head.state
	if !l.minor {
		for c := range NumClasses {
			a.keep(c, s, a.worthKeeping(c, l))
		}
	}
	for c := range NumClasses {
		for n, r := range s.holds[c] {
			if r != 0 && between(a.lives[r].writes, l.start, l.end) > 0 {
				s.dirty[c] |= 1 << n
			}
		}
	}
}

func (a *allocator) worthKeeping(c Class, l *loop) []Reg {
	var carried, used []Reg
	seen, ending := map[Reg]bool{0: true}, map[int]int{}
	live, peak, disturbed := 0, 0, l.nested
	for at := l.start; at <= l.end; at++ {
		in := &a.code[at]
		live -= ending[at]
		if r := in.Def; r != 0 && a.Class(r) == c && a.lives[r].start == at {
			live++
			ending[max(a.lives[r].end, at+1)]++
		}
		if a.cold[at] && !l.head.Cold {
			continue
		}
		peak, disturbed = max(peak, live), disturbed || in.Suspends
		for _, r := range in.Uses {
			if seen[r] || a.Class(r) != c || a.regs[r].home.Area == Register || a.lives[r].start > l.start {
				continue
			}
			if seen[r] = true; in.kind == take {
				carried = append(carried, r)
			} else {
				used = append(used, r)
			}
		}
	}
	room := bits.OnesCount32(a.asm.Registers(c))
	if disturbed {
		return carried[:min(len(carried), room)]
	}
	worth := func(r Reg) int {
		life := &a.lives[r]
		return between(life.uses, l.start, l.end) + 2*between(life.writes, l.start, l.end)
	}
	slices.SortStableFunc(used, func(x, y Reg) int { return cmp.Compare(worth(y), worth(x)) })
	kept := append(carried, used[:max(0, min(len(used), room-1-peak))]...)
	return kept[:min(len(kept), room)]
}

// keep makes s hold just these registers, and moves none that it has.
func (a *allocator) keep(c Class, s *state, regs []Reg) {
	for n, r := range s.holds[c] {
		if !slices.Contains(regs, r) {
			s.holds[c][n] = 0
		}
	}
	s.dirty[c] = 0
	free := a.asm.Registers(c)
	for _, r := range regs {
		for ; s.find(c, r) < 0; free &= free - 1 {
			if n := bits.TrailingZeros32(free); s.holds[c][n] == 0 {
				s.holds[c][n] = r
			}
		}
	}
}
