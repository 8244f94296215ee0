package mach

import "slices"

// life is where a register is needed.
type life struct {
	start, end int
	uses       []int // outside cold code
	writes     []int
}

const unborn = -2

// analysis is what the allocator knows about the code before it starts.
type analysis struct {
	code   []Instr
	lives  []life
	loopAt []*loop // the innermost that is not minor
	cold   []bool
}

func (f *Func) analyse() analysis {
	a := analysis{code: f.withoutDeadCode(), lives: make([]life, len(f.regs))}
	a.loopAt, a.cold = make([]*loop, len(a.code)), make([]bool, len(a.code))
	for i, in := range a.code {
		if in.kind == label {
			in.Target.at, in.Target.state = i, nil
		}
		if in.Target != nil && in.Target.loop != nil {
			in.Target.loop.start, in.Target.loop.end = in.Target.at, i
		}
	}
	nestLoops(a.code)
	for i := range a.lives {
		if a.lives[i].start = unborn; f.regs[i].fixed {
			a.lives[i].start = -1
		}
	}
	var open []*loop
	cold := false
	for i, in := range a.code {
		open = slices.DeleteFunc(open, func(l *loop) bool { return l.end < i })
		if in.kind == label {
			if cold = in.Target.Cold; in.Target.loop != nil {
				open = append(open, in.Target.loop)
			}
		}
		for _, l := range open {
			if !l.minor {
				a.loopAt[i] = l
			}
		}
		a.cold[i] = cold
		for _, r := range in.Uses {
			if l := a.mention(r, i, open); !cold {
				l.uses = append(l.uses, i)
			}
		}
		l := a.mention(in.Def, i, open)
		l.writes = append(l.writes, i)
		a.mention(in.Temp, i, open)
	}
	return a
}

// nestLoops relates the loops to each other. It may move their ends, so it comes before any life is measured.
func nestLoops(code []Instr) {
	var open []*loop
	for i, in := range code {
		if in.kind != label || in.Target.loop == nil {
			continue
		}
		l := in.Target.loop
		open = slices.DeleteFunc(open, func(outer *loop) bool { return outer.end < i })
		for _, outer := range open {
			// An inner loop may jump to the outer one's head from before its own end.
			outer.end = max(outer.end, l.end)
			if !outer.minor {
				l.parent, outer.nested = outer, outer.nested || !l.minor && !l.head.Cold
			}
		}
		open = append(open, l)
	}
}

func (a *analysis) mention(r Reg, at int, open []*loop) *life {
	if r == 0 {
		a.lives[0] = life{}
		return &a.lives[0]
	}
	l := &a.lives[r]
	if l.start == unborn {
		l.start = at
	}
	l.end = max(l.end, at)
	for _, loop := range open {
		if l.start < loop.start {
			l.end = max(l.end, loop.end+1)
			break
		}
	}
	return l
}

func (f *Func) withoutDeadCode() []Instr {
	code, uses := f.lists[0], make([]int32, len(f.regs))
	for i := range code {
		for _, r := range code[i].Uses {
			uses[r]++
		}
	}
	for i := len(code) - 1; i >= 0; i-- {
		if in := &code[i]; in.Pure && uses[in.Def] == 0 {
			in.kind = dropped
			for _, r := range in.Uses {
				uses[r]--
			}
		}
	}
	return slices.DeleteFunc(code, func(in Instr) bool { return in.kind == dropped })
}

// between counts the positions from lo to hi.
func between(positions []int, lo, hi int) int {
	from, _ := slices.BinarySearch(positions, lo)
	to, _ := slices.BinarySearch(positions, hi+1)
	return to - from
}

// distance guesses how soon after position at r is needed. Leaving a loop counts as far.
func (a *analysis) distance(r Reg, at int) int {
	const far = 1 << 24
	uses, penalty := a.lives[r].uses, 0
	i, _ := slices.BinarySearch(uses, at+1)
	for l := a.loopAt[at]; l != nil && (i == len(uses) || uses[i] > l.end); l = l.parent {
		if first, _ := slices.BinarySearch(uses, l.start); first < i && a.lives[r].end > l.end {
			return penalty + l.end - at + uses[first] - l.start
		}
		penalty += far
	}
	if i == len(uses) {
		return penalty + far
	}
	return penalty + uses[i] - at
}
