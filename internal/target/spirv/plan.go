package spirv

import (
	"cmp"
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
)

const (
	warpSize   = 32
	maxThreads = 1024
)

// A plan says how a kernel's threads keep Vulkan's rule that all of a workgroup reach each barrier together.
//
// A meeting is an instruction that needs them all. The skeleton is the meetings, and the constructs that decide
// which meeting comes next. If all live threads take the skeleton's branches alike, those that have ended stay
// and follow it too (stay.go). Otherwise the kernel becomes a state machine (machine.go).
type plan struct {
	f        *ir.Func
	features *Features
	roots    opt.Roots
	uses     []int32 // by ID
	// leftEarly has the constructs that some break leaves from another's block.
	leftEarly map[*ir.Instr]bool

	threads int  // the most in a block
	fixed   bool // whether every block has that many
	// nativeWarps tells that warp operations are those of subgroups, and bySubgroups that threads are numbered to suit.
	nativeWarps, bySubgroups bool
	// padded tells that the workgroup may have more threads than the block, to fill its last subgroup.
	padded bool

	skeleton map[*ir.Instr]bool
	// awaited has the instructions that a meeting or a spin wait may follow.
	awaited map[*ir.Instr]bool
	// blockMachine tells that the whole kernel is a state machine.
	blockMachine bool
	staying
}

func newPlan(program *opt.Program, features *Features) *plan {
	p := &plan{f: prepare(program.Func), features: features}
	block := program.Block[0] * program.Block[1] * program.Block[2]
	p.threads, p.fixed = cmp.Or(block, program.Bounds.Threads, maxThreads), block > 0
	size := features.SubgroupSize
	p.nativeWarps = (size == warpSize || size == 2*warpSize || p.threads <= min(size, warpSize)) && contains(p.f.Body, isWarpOperation) &&
		(features.MaxSubgroups == 0 || p.threads <= size*features.MaxSubgroups)
	p.bySubgroups = p.nativeWarps || containsOp(p.f.Body, ir.OpMatrixProduct)
	p.padded = p.bySubgroups && (!p.fixed || p.threads%size != 0)

	meeting := enclosing(p.f.Body, p.isMeeting)
	isolateTails(p.f, p.f.Body, func(in *ir.Instr) bool { return meeting[in] })
	varying := p.analyse()
	for p.restoreReturns(p.f.Body, varying, map[*ir.Instr]bool{}) {
		varying = p.analyse()
	}
	// A lane that spins would hold up an emulated warp operation in every warp.
	yields := size > 0 && features.FairSubgroups && !p.emulatesWarps()
	p.blockMachine = contains(p.f.Body, func(in *ir.Instr) bool {
		if p.skeleton[in] {
			return in.Op == ir.OpIf && varying[in.Args[0].ID]
		}
		return p.isSpin(in) && !yields
	})
	if !p.blockMachine {
		p.planStays(varying)
	}
	return p
}

// analyse finds the skeleton of the function as it stands, and returns findVarying's result.
func (p *plan) analyse() []bool {
	p.skeleton, p.awaited, p.leftEarly = map[*ir.Instr]bool{}, map[*ir.Instr]bool{}, map[*ir.Instr]bool{}
	p.roots, p.uses = opt.FindRoots(p.f), make([]int32, p.f.NumValues())
	p.survey(p.f.Body, nil)
	p.findAwaited(p.f.Body, enclosing(p.f.Body, func(in *ir.Instr) bool { return p.isMeeting(in) || p.isSpin(in) }), false)
	p.findSkeleton(p.f.Body, enclosing(p.f.Body, p.isMeeting))
	return p.findVarying()
}

func contains(b *ir.Block, match func(*ir.Instr) bool) bool {
	for in := range b.All() {
		if match(in) {
			return true
		}
	}
	return false
}

func containsOp(b *ir.Block, op ir.Op) bool {
	return contains(b, func(in *ir.Instr) bool { return in.Op == op })
}

func blockOf(instrs ...*ir.Instr) *ir.Block { return &ir.Block{Instrs: instrs} }

// enclosing returns the instructions in b that match, and the constructs around them.
func enclosing(b *ir.Block, match func(*ir.Instr) bool) map[*ir.Instr]bool {
	found := map[*ir.Instr]bool{}
	var search func(b *ir.Block) bool
	search = func(b *ir.Block) (some bool) {
		for _, in := range b.Instrs {
			holds := match(in)
			for _, inner := range in.Blocks {
				holds = search(inner) || holds
			}
			if holds {
				found[in], some = true, true
			}
		}
		return some
	}
	search(b)
	return found
}

func isWarpOperation(in *ir.Instr) bool { return in.Op >= ir.OpSyncWarp && in.Op <= ir.OpShuffleXor }

func isBarrier(in *ir.Instr) bool { return in.Op == ir.OpSync || in.Op == ir.OpSyncCount }

func (p *plan) isMeeting(in *ir.Instr) bool {
	return isBarrier(in) || in.Op == ir.OpMatrixProduct || isWarpOperation(in) && !p.nativeWarps
}

// isSpin reports whether in is a loop that may wait for another thread. Drawing tickets is no wait.
func (p *plan) isSpin(in *ir.Instr) bool {
	if in.Op != ir.OpLoop {
		return false
	}
	polls := func(b *ir.Block) bool {
		n := len(b.Instrs)
		return n > 1 && b.Instrs[n-2].Op == ir.OpPoll
	}
	listens := func(in *ir.Instr) bool {
		draws := in.Op == ir.OpAtomicAdd && in.Args[1].Const && !in.Args[1].Is(0)
		return in.Op.IsAtomic() && len(in.Results) > 0 && p.uses[in.Result().ID] > 0 && !draws
	}
	return contains(blockOf(in), func(in *ir.Instr) bool { return slices.ContainsFunc(in.Blocks, polls) }) && contains(in.Blocks[0], listens)
}

// survey fills in uses and leftEarly.
func (p *plan) survey(b *ir.Block, owner *ir.Instr) {
	for _, in := range b.Instrs {
		for _, v := range in.Args {
			p.uses[v.ID]++
		}
		if in.Op == ir.OpBreak && in.Target != owner {
			p.leftEarly[in.Target] = true
		}
		for _, inner := range in.Blocks {
			p.survey(inner, in)
		}
	}
}

// findAwaited is told whether a wait may follow b.
func (p *plan) findAwaited(b *ir.Block, waits map[*ir.Instr]bool, follows bool) {
	for _, in := range slices.Backward(b.Instrs) {
		for _, inner := range in.Blocks {
			p.findAwaited(inner, waits, follows || in.Op == ir.OpLoop && waits[in])
		}
		if follows = follows || waits[in]; follows {
			p.awaited[in] = true
		}
	}
}

// findSkeleton is given a block of the skeleton, and the meetings with the constructs around them.
func (p *plan) findSkeleton(b *ir.Block, meeting map[*ir.Instr]bool) {
	for _, in := range b.Instrs {
		if p.skeleton[in] = in.Op.Has(ir.Terminator) || meeting[in] || p.awaited[in] && len(jumpsOutOf(in)) > 0; p.skeleton[in] {
			for _, inner := range in.Blocks {
				p.findSkeleton(inner, meeting)
			}
		}
	}
}

// findVarying tells, by ID, the values that may differ among a block's live threads, if they follow the skeleton
// together. Threads that load from one address agree, since it would take a race for them not to.
func (p *plan) findVarying() []bool {
	varying, changed := make([]bool, p.f.NumValues()), true
	varies := func(v *ir.Value) bool { return varying[v.ID] }
	mark := func(values ...*ir.Value) {
		for _, v := range values {
			changed, varying[v.ID] = changed || !varying[v.ID], true
		}
	}
	var visit func(b *ir.Block) (parts bool)
	visit = func(b *ir.Block) (parts bool) {
		for _, in := range b.Instrs {
			for i, receiver := range receivers(in) {
				if varies(in.Args[i]) {
					mark(receiver)
				}
			}
			switch {
			case in.Op.IsConstruct():
				divergent := in.Op == ir.OpIf && varies(in.Args[0])
				for _, inner := range in.Blocks {
					divergent = visit(inner) || divergent
				}
				if parts = parts || divergent; divergent && !p.skeleton[in] {
					mark(slices.Concat(in.Results, in.Blocks[0].Params)...)
				}
			case in.Op == ir.OpSyncCount:
			case in.Op.Has(ir.Varies) || in.Op == ir.OpSyncGrid || slices.ContainsFunc(in.Args, varies),
				in.Op == ir.OpLoad && p.roots.Space(in.Args[0]) == opt.Generic:
				mark(in.Results...)
			}
		}
		return parts
	}
	for changed {
		changed = false
		visit(p.f.Body)
	}
	return varying
}

// runs cuts a block before each instruction for which cuts holds, which is the last of its piece. The block's
// terminator ends the last piece.
func runs(b *ir.Block, cuts map[*ir.Instr]bool, visit func(run []*ir.Instr, next *ir.Instr)) {
	start := 0
	for i, in := range b.Instrs {
		if cuts[in] || in.Op.Has(ir.Terminator) {
			visit(b.Instrs[start:i], in)
			start = i + 1
		}
	}
}
