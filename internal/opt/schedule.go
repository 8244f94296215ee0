package opt

import (
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/ir"
)

// schedule lets gathers overlap. No target moves a load above a check, so x[index[i]] and x[index[i+1]]
// would wait for memory four times. This puts the loads of the indices first, then their checks.
func schedule(u *unit) { scheduleBlock(u.f.Body) }

func scheduleBlock(b *ir.Block) {
	level, fromMemory := map[*ir.Instr]int{}, map[*ir.Instr]bool{}
	start, checks := 0, 0 // checks is the level of the latest check, which is odd
	for i, in := range b.Instrs {
		for _, inner := range in.Blocks {
			scheduleBlock(inner)
		}
		at, dependent := 0, false
		for _, arg := range in.Args {
			at, dependent = max(at, level[arg.Def]), dependent || fromMemory[arg.Def]
		}
		switch {
		case in.Op.IsPure():
		case in.Op == ir.OpLoad:
			// A check on a loaded index vouches only for addresses that are computed from that load.
			if dependent && checks > 0 {
				at = max(at, checks+1)
			}
			dependent = true
		case in.Op == ir.OpCheck && fromMemory[loadedIndex(in)]:
			checks = max(checks, at|1)
			at = checks
		default:
			if checks > 0 {
				slices.SortStableFunc(b.Instrs[start:i], func(x, y *ir.Instr) int { return level[x] - level[y] })
			}
			if start < i {
				level, fromMemory = map[*ir.Instr]int{}, map[*ir.Instr]bool{}
			}
			start, checks = i+1, 0
			continue
		}
		level[in], fromMemory[in] = at, dependent
	}
}

// isIndexCheck is true of the checks that loads may move above. Such a check must never stand in for a
// branch, which may vouch for any load.
func isIndexCheck(check *ir.Instr) bool {
	return strings.HasPrefix(check.Text, "runtime error: index out of range")
}

// loadedIndex returns the load whose value a bounds check tests, or nil.
func loadedIndex(check *ir.Instr) *ir.Instr {
	cond := check.Args[0]
	if !isIndexCheck(check) || cond.Op() != ir.OpLtU && cond.Op() != ir.OpLtS {
		return nil
	}
	index := cond.Arg(0)
	for isExtension(index) || index.Op() == ir.OpTrunc || index.Op() == ir.OpExtract {
		index = index.Arg(0)
	}
	if index.Op() != ir.OpLoad {
		return nil
	}
	return index.Def
}
