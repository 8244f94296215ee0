package opt

import "github.com/weft-gpu/weft/internal/ir"

// walk calls visit for each instruction in b, a construct before its contents, with the constructs
// that enclose it, outermost first.
func walk(b *ir.Block, open []*ir.Instr, visit func(in *ir.Instr, open []*ir.Instr)) {
	for _, in := range b.Instrs {
		visit(in, open)
		for _, inner := range in.Blocks {
			walk(inner, append(open, in), visit)
		}
	}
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

// encloses reports whether inner is the loop outer, or is inside it.
func encloses(outer, inner *ir.Instr) bool {
	return outer == inner || contains(outer.Blocks[0], func(in *ir.Instr) bool { return in == inner })
}

func isLoop(in *ir.Instr) bool { return in.Op == ir.OpLoop }

func size(b *ir.Block) (n int) {
	for range b.All() {
		n++
	}
	return n
}

// countUses counts, by ID, how often each value is an operand.
func countUses(f *ir.Func) []int32 {
	uses := make([]int32, f.NumValues())
	for in := range f.Body.All() {
		for _, arg := range in.Args {
			uses[arg.ID]++
		}
	}
	return uses
}

func all[T any](list []T, holds func(T) bool) bool {
	for _, x := range list {
		if !holds(x) {
			return false
		}
	}
	return true
}
