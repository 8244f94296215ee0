package spirv

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
)

// A thread that returns or panics while others go on to a meeting is gone, but stays: it follows the skeleton,
// takes part in the meetings, and skips the code between them. It finds the skeleton's conditions itself where they
// take only arithmetic, and otherwise the block votes.

// staying is the part of a plan for a kernel that is no state machine.
type staying struct {
	// thinned has the instructions of the skeleton's blocks that some threads may reach after they have gone,
	// and losing those in which some may go.
	thinned, losing map[*ir.Instr]bool
	// common has the other instructions there that the threads which are gone must run too.
	common map[*ir.Instr]bool
	votes  map[*ir.Instr]bool
	// rollCalls has the barriers and the tops of loops at which a block ends if all its threads are gone.
	rollCalls map[*ir.Instr]bool
}

func isExit(in *ir.Instr) bool { return in.Op.Has(ir.Exits) || in.Op == ir.OpReturn }

func (p *plan) planStays(varying []bool) {
	p.staying = staying{map[*ir.Instr]bool{}, map[*ir.Instr]bool{}, map[*ir.Instr]bool{}, map[*ir.Instr]bool{}, map[*ir.Instr]bool{}}
	if len(p.awaited) == 0 {
		return
	}
	// Without a check, only an earlier launch can have failed.
	checked := containsOp(p.f.Body, ir.OpCheck)
	parts := func(in *ir.Instr) bool {
		return in.Op == ir.OpPoll && checked || (in.Op == ir.OpIf || in.Op == ir.OpCheck) && varying[in.Args[0].ID]
	}
	var visit func(b *ir.Block, thinned bool) bool
	visit = func(b *ir.Block, thinned bool) bool {
		for _, in := range b.Instrs {
			p.thinned[in] = thinned
			switch entry := thinned; {
			case !p.skeleton[in]:
				p.losing[in] = p.awaited[in] && contains(blockOf(in), isExit) && (thinned || contains(blockOf(in), parts))
				thinned = thinned || p.losing[in]
			case in.Op == ir.OpLoop:
				if thinned = visit(in.Blocks[0], entry); thinned && !entry {
					visit(in.Blocks[0], true)
				}
			default:
				for _, inner := range in.Blocks {
					thinned = visit(inner, entry) || thinned
				}
			}
		}
		return thinned
	}
	visit(p.f.Body, p.padded)
	p.planConditions()
}

// planConditions fills in common, votes and rollCalls.
func (p *plan) planConditions() {
	sources := map[*ir.Value][]*ir.Value{}
	for in := range p.f.Body.All() {
		for i, receiver := range receivers(in) {
			sources[receiver] = append(sources[receiver], in.Args[i])
		}
	}
	// find lists the instructions that give v, and tells whether a thread that is gone can run them.
	var find func(v *ir.Value, seen map[*ir.Value]bool) bool
	find = func(v *ir.Value, seen map[*ir.Value]bool) bool {
		in := v.Def
		if v.Const || seen[v] || in != nil && !p.skeleton[in] && !p.thinned[in] && !p.losing[in] {
			return true
		}
		seen[v] = true
		from := sources[v]
		switch {
		case in == nil || in.Op.IsConstruct() && p.skeleton[in]:
		case in.Op.IsPure():
			from = in.Args
		default:
			return in.Op == ir.OpSyncCount || in.Op == ir.OpShared
		}
		return !slices.ContainsFunc(from, func(v *ir.Value) bool { return !find(v, seen) })
	}
	share := func(v *ir.Value) bool {
		seen := map[*ir.Value]bool{}
		if !find(v, seen) {
			return false
		}
		for v := range seen {
			if v.Def != nil && !p.skeleton[v.Def] {
				p.common[v.Def] = true
			}
		}
		return true
	}
	for in := range p.f.Body.All() {
		switch {
		case !p.skeleton[in]:
		case in.Op == ir.OpIf && p.thinned[in]:
			if !share(in.Args[0]) {
				p.votes[in] = true
			}
		case in.Op == ir.OpMatrixProduct:
			share(in.Args[0])
			share(in.Args[1])
		case in.Op == ir.OpLoop && p.thinned[in.Blocks[0].Instrs[0]]:
			p.rollCalls[firstBarrierOfEveryTurn(in)] = true
		}
	}
}

// firstBarrierOfEveryTurn returns the loop itself if it has no such barrier.
func firstBarrierOfEveryTurn(loop *ir.Instr) *ir.Instr {
	for _, in := range loop.Blocks[0].Instrs {
		if in.Op == ir.OpSync {
			return in
		}
		if contains(blockOf(in), func(in *ir.Instr) bool { return in.Op == ir.OpContinue && in.Target == loop }) {
			break
		}
	}
	return loop
}

// whole writes the kernel's body.
func (e *emitter) whole() {
	body := e.f.Body
	if e.blockMachine {
		e.runMachine(body.Instrs, true)
		return
	}
	e.alive = e.holding(e.truth(true))
	e.reporting(body.Instrs, func() {
		e.endable(ending{}, func() {
			switch {
			case e.padded && len(e.thinned) > 0:
				e.set(e.alive, e.isInBlock())
			case e.padded:
				e.when(e.not(e.isInBlock()), e.exit)
			}
			e.block(body)
		})
	})
}

func (e *emitter) block(b *ir.Block) {
	if !e.skeleton[b.Last()] {
		e.instructions(b.Instrs)
		return
	}
	runs(b, e.skeleton, func(run []*ir.Instr, next *ir.Instr) {
		n := slices.IndexFunc(run, func(in *ir.Instr) bool { return e.thinned[in] || e.losing[in] })
		if n < 0 {
			n = len(run)
		}
		e.between(run[:n])
		var own []*ir.Instr
		for _, in := range run[n:] {
			if e.common[in] {
				e.instruction(in)
			} else {
				own = append(own, in)
			}
		}
		if n := e.firstSpin(own); n >= 0 { // a lane that has panicked must say so before the others wait for it
			e.unlessGone(own[:n])
			e.barrier(scopeSubgroup, false)
			own = own[n:]
		}
		e.unlessGone(own)
		e.instruction(next)
	})
}

func (e *emitter) firstSpin(run []*ir.Instr) int {
	return slices.IndexFunc(run, func(in *ir.Instr) bool { return contains(blockOf(in), e.isSpin) })
}

// between writes code that has no meeting.
func (e *emitter) between(run []*ir.Instr) {
	n := e.firstSpin(run)
	if n < 0 {
		e.instructions(run)
		return
	}
	// Whatever follows a wait may be what another lane waits for.
	e.instructions(run[:n])
	e.runMachine(append(slices.Clip(run[n:]), &ir.Instr{Op: ir.OpBreak}), false)
}

// unlessGone writes code for the threads that are still there.
func (e *emitter) unlessGone(run []*ir.Instr) {
	if len(run) == 0 {
		return
	}
	kept := e.outlasting(run, nil)
	for _, v := range kept {
		e.clear(e.home(v)...)
	}
	write := func() {
		e.between(run)
		for _, v := range kept {
			e.save(v, e.lanes(v))
		}
	}
	e.when(e.get(e.alive), func() {
		if !slices.ContainsFunc(run, func(in *ir.Instr) bool { return e.losing[in] }) {
			write()
			return
		}
		e.reporting(run, func() { e.endable(ending{mark: func() { e.set(e.alive, e.truth(false)) }}, write) })
	})
	e.forget(run)
	e.restore(kept)
}

// outlasting returns the results of run that are used beyond it and the operands of next, which may be nil.
func (e *emitter) outlasting(run []*ir.Instr, next *ir.Instr) (values []*ir.Value) {
	inside := map[*ir.Value]int32{}
	count := func(in *ir.Instr) {
		for _, v := range in.Args {
			inside[v]++
		}
	}
	for in := range blockOf(run...).All() {
		count(in)
	}
	if next != nil {
		count(next)
	}
	for _, in := range run {
		for _, v := range in.Results {
			if inside[v] < e.uses[v.ID] && !isAmbient(in.Op) {
				values = append(values, v)
			}
		}
	}
	return values
}

// forget is for the results of code that does not dominate what follows.
func (e *emitter) forget(run []*ir.Instr) {
	for _, in := range run {
		for _, v := range in.Results {
			e.values[v.ID] = nil
		}
	}
}

// condition returns that of an if.
func (e *emitter) condition(in *ir.Instr) value {
	cond := e.scalar(in.Args[0])
	if e.votes[in] {
		return e.nonzero(e.count(e.both(e.get(e.alive), cond), e.barrierAmongOurselves))
	}
	return cond
}

// callRoll is a barrier that ends the block if all its threads are gone, since they might never leave the loop.
func (e *emitter) callRoll(barrier func()) {
	e.when(e.binary(opIEqual, e.count(e.not(e.get(e.alive)), barrier), e.workgroupSize), e.exit)
}
