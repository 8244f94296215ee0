package spirv

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
)

// Go's early return may reach this package as a jump to the kernel's end, with the rest of the kernel in the if's other
// block. Threads would then seem to branch apart on the skeleton, which takes a state machine, when some only leave.

// restoreReturns makes returns of such jumps in b, a block of the skeleton, and tells whether it has changed anything.
// final has the constructs around b that only a return follows.
func (p *plan) restoreReturns(b *ir.Block, varying []bool, final map[*ir.Instr]bool) (changed bool) {
	ends := func(in *ir.Instr) bool { return in.Op == ir.OpReturn || in.Op == ir.OpBreak && final[in.Target] }
	for i := len(b.Instrs) - 2; i >= 0; i-- {
		in := b.Instrs[i]
		if !in.Op.IsConstruct() || !p.skeleton[in] {
			continue
		}
		final[in] = ends(b.Instrs[i+1])
		parts := in.Op == ir.OpIf && varying[in.Args[0].ID]
		for _, inner := range in.Blocks {
			if !parts || contains(inner, p.isMeeting) {
				changed = p.restoreReturns(inner, varying, final) || changed
				continue
			}
			for jump := range inner.All() {
				if jump.Op == ir.OpBreak && ends(jump) {
					jump.Op, jump.Target, jump.Args, changed = ir.OpReturn, nil, nil, true
				}
			}
		}
		if parts {
			if guard := p.splitGuard(in); guard != nil {
				b.Instrs, changed = slices.Insert(b.Instrs, i, guard), true
			}
		}
	}
	return changed
}

// splitGuard takes an if with meetings in one block, and another from which no thread comes back. It leaves a plain
// block of the first, and returns an if of the second to stand before it. For any other if it returns nil.
func (p *plan) splitGuard(in *ir.Instr) *ir.Instr {
	for side, leaving := range in.Blocks {
		staying := in.Blocks[1-side]
		if contains(leaving, func(inner *ir.Instr) bool { return p.isMeeting(inner) || inner.Target == in }) || !contains(staying, p.isMeeting) {
			continue
		}
		guard := &ir.Instr{Op: ir.OpIf, Args: in.Args, Blocks: in.Blocks, Pos: in.Pos}
		guard.Blocks[1-side] = blockOf(&ir.Instr{Op: ir.OpBreak, Target: guard})
		in.Op, in.Args, in.Blocks = ir.OpBlock, nil, []*ir.Block{staying}
		return guard
	}
	return nil
}
