package opt

import "github.com/weft-gpu/weft/internal/ir"

// hoister moves instructions out of the loops that do not change their operands.
type hoister struct {
	depth []int // by ID: how many loops enclose the definition
	// before holds, for each open loop, the list that the loop is about to be appended to.
	before []*[]*ir.Instr
	moved  bool
}

func hoist(u *unit) {
	h := hoister{depth: make([]int, u.f.NumValues())}
	h.block(u.f.Body, false)
	if h.moved {
		simplify(u)
	}
}

// block rebuilds b, which is a loop's body if isBody is set.
func (h *hoister) block(b *ir.Block, isBody bool) {
	here := len(h.before)
	for _, p := range b.Params {
		h.depth[p.ID] = here
	}
	// first holds while the first turn is sure to get here with nothing done, so that a check or a load
	// happens just the same before the loop.
	first := isBody
	kept := make([]*ir.Instr, 0, len(b.Instrs))
	for _, in := range b.Instrs {
		depth := 0
		for _, arg := range in.Args {
			depth = max(depth, h.depth[arg.ID])
		}
		switch {
		case in.Op.IsPure() && (isBody || !isSlow(in.Op)):
		case first && (in.Op == ir.OpCheck || in.Op == ir.OpLoad && in.Flags&ir.ReadOnly != 0):
			depth = max(depth, here-1)
		default:
			depth = here
		}
		for _, v := range in.Results {
			h.depth[v.ID] = depth
		}
		if depth < here {
			*h.before[depth], h.moved = append(*h.before[depth], in), true
			continue
		}
		first = first && (in.Op.IsPure() || in.Op == ir.OpLoad)
		if isLoop(in) {
			h.before = append(h.before, &kept)
		}
		for _, inner := range in.Blocks {
			h.block(inner, isLoop(in))
		}
		h.before, kept = h.before[:here], append(kept, in)
	}
	b.Instrs = kept
}
