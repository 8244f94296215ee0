package opt

import "github.com/weft-gpu/weft/internal/ir"

const warpSize = 32

// Spread says among which threads a value, or the way that control takes, may differ.
type Spread uint8

// The spreads, from least to most.
const (
	PerBlock Spread = iota
	PerWarp
	PerThread
)

// Uniformity tells how far the values of a function, and the threads that run each instruction, agree.
// A thread that panics is not counted.
type Uniformity struct {
	values  []Spread // by ID
	control map[*ir.Instr]Spread
	// beyond is the spread of the jumps that go past a construct, and ending that of all that end a loop.
	beyond, ending map[*ir.Instr]Spread
	changed        bool
}

// FindUniformity analyses f.
func FindUniformity(f *ir.Func) *Uniformity {
	n := &Uniformity{
		values: make([]Spread, f.NumValues()), control: map[*ir.Instr]Spread{},
		beyond: map[*ir.Instr]Spread{}, ending: map[*ir.Instr]Spread{}, changed: true,
	}
	for n.changed {
		n.changed = false
		n.block(f.Body, PerBlock, nil)
	}
	return n
}

// Of returns the spread of a value.
func (n *Uniformity) Of(v *ir.Value) Spread { return n.values[v.ID] }

// At returns the spread of control at an instruction that waits for other threads.
func (n *Uniformity) At(in *ir.Instr) Spread { return n.control[in] }

func (n *Uniformity) raise(v *ir.Value, s Spread) {
	if s > n.values[v.ID] {
		n.values[v.ID], n.changed = s, true
	}
}

func (n *Uniformity) block(b *ir.Block, control Spread, open []*ir.Instr) {
	for _, in := range b.Instrs {
		switch {
		case in.Op == ir.OpIf:
			for _, arm := range in.Blocks {
				n.block(arm, max(control, n.Of(in.Args[0])), append(open, in))
			}
		case in.Op.IsConstruct():
			for i, p := range in.Blocks[0].Params {
				n.raise(p, n.Of(in.Args[i]))
			}
			n.block(in.Blocks[0], max(control, n.ending[in]), append(open, in))
		case in.Op.Has(ir.Terminator):
			n.jump(in, control, open)
		default:
			if in.Op.Has(ir.Convergent) {
				n.control[in] = control
			}
			for _, v := range in.Results {
				n.raise(v, n.result(in))
			}
		}
		if in.Op.IsConstruct() {
			control = max(control, n.beyond[in])
		}
	}
}

func (n *Uniformity) result(in *ir.Instr) (s Spread) {
	switch {
	case in.Op == ir.OpSyncCount:
		return PerBlock
	case in.Op == ir.OpWarp, in.Op == ir.OpBallot:
		return PerWarp
	case in.Op == ir.OpShuffle:
		return max(PerWarp, n.Of(in.Args[1]))
	case in.Op.Has(ir.Varies), in.Op == ir.OpLoad && in.Flags&ir.ReadOnly == 0:
		return PerThread
	}
	for _, arg := range in.Args {
		s = max(s, n.Of(arg))
	}
	return s
}

func (n *Uniformity) jump(in *ir.Instr, control Spread, open []*ir.Instr) {
	if in.Op == ir.OpUnreachable {
		return
	}
	flows(in, func(from, to *ir.Value) { n.raise(to, max(control, n.Of(from))) })
	for i := len(open) - 1; i >= 0; i-- {
		c := open[i]
		if isLoop(c) && control > n.ending[c] && (c != in.Target || in.Op == ir.OpBreak) {
			n.ending[c], n.changed = control, true
		}
		if c == in.Target {
			return
		}
		n.beyond[c] = max(n.beyond[c], control)
	}
}

// converge flags the collective operations in which every thread takes part.
func converge(u *unit) {
	if !contains(u.f.Body, func(in *ir.Instr) bool { return isCollective(in.Op) }) {
		return
	}
	n := FindUniformity(u.f)
	for in := range u.f.Body.All() {
		whole := in.Op == ir.OpSync || in.Op == ir.OpSyncCount
		if whole && n.At(in) == PerBlock ||
			!whole && isCollective(in.Op) && n.At(in) <= PerWarp && u.graph.Holds(u.graph.Within(u.product(u.blockSize), aligned(warpSize))) {
			in.Flags |= ir.Converged
		}
	}
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		if in.Op != ir.OpBallot || in.Flags&ir.Converged == 0 || !in.Args[0].Const {
			return false
		}
		r.set(in.Results, r.f.Const(ir.I32, -in.Args[0].Bits))
		return true
	})
}
