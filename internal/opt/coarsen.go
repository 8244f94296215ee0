package opt

import (
	"math"

	"github.com/weft-gpu/weft/internal/ir"
)

const (
	coarseness    = 4
	maxCoarseSize = 400
)

// coarsen gives each hardware thread of a large Over launch several neighbours along x, and interleaves
// them, so that their accesses become vectors. Neighbours that would part ways run one after another.
// A kernel that may panic stays as it is, so that it names the right thread.
func coarsen(u *unit) {
	from := u.request.Target.CoarsenFrom
	unfit := func(in *ir.Instr) bool {
		return isLoop(in) || in.Op == ir.OpCheck || in.Op == ir.OpPrint || in.Op == ir.OpVar || in.Op.Has(ir.Orders)
	}
	if !u.request.Over || from == 0 || u.request.Modest || size(u.f.Body) > maxCoarseSize || contains(u.f.Body, unfit) {
		return
	}
	g := u.graph
	if !u.within(u.product(g.Extent), from, math.MaxInt64) ||
		!g.Holds(g.Apply(ir.OpLeS, ir.I64, ir.Bool, g.Binary(ir.OpMul, u.blockSize(0), g.Int(coarseness)), g.Extent(0))) {
		return
	}
	original := u.f
	u.program.Coarse = coarseness
	if u.interleave() {
		splitAddresses(u)
		if u.vectorsPay() {
			return
		}
	}
	u.f, u.program.Coarse = original, 1
}

// interleaver copies a function for several threads at once.
type interleaver struct {
	*rewriter
	frames [coarseness]*frame
	apart  *ir.Instr // the scope to leave when the threads part ways
	loaded map[*ir.Value]bool
	stored bool
	failed bool
}

func (u *unit) interleave() bool {
	r := u.rewriter()
	first := r.with(ir.OpMul, r.indexed(ir.OpGlobalIndex, ir.I64, 0), coarseness)
	extent := u.derive(&r.builder, u.graph.Extent(0))
	place := map[*frame]*ir.Value{}
	r.visit = func(in *ir.Instr) bool {
		if in.Op != ir.OpGlobalIndex || in.Int != 0 {
			return false
		}
		r.set(in.Results, place[r.frame])
		return true
	}
	j := interleaver{rewriter: r, loaded: dependentOnMemory(u.f)}
	r.scope(nil, func(apart *ir.Instr) {
		j.apart = apart
		r.when(r.binary(ir.OpLeS, extent, r.with(ir.OpAdd, first, coarseness-1)), func() { r.leave(apart) })
		for i := range j.frames {
			j.frames[i] = newFrame(u.f)
			place[j.frames[i]] = r.with(ir.OpAdd, first, int64(i))
		}
		j.together(u.f.Body)
	})
	r.frame = newFrame(u.f)
	r.count(first, r.binary(ir.OpMinS, r.with(ir.OpAdd, first, coarseness), extent), r.long(1), func(x *ir.Value) {
		r.scope(nil, func(next *ir.Instr) {
			r.exit, place[r.frame] = next, x
			r.copyAll(u.f.Body.Instrs)
		})
	})
	r.block.Last().Flags |= ir.NoUnroll
	r.jump(ir.OpReturn, nil)
	if !j.failed {
		u.adopt(r)
	}
	return !j.failed
}

func dependentOnMemory(f *ir.Func) map[*ir.Value]bool {
	loaded := map[*ir.Value]bool{}
	for in := range f.Body.All() {
		for _, v := range in.Results {
			loaded[v] = !in.Op.IsPure() || !all(in.Args, func(arg *ir.Value) bool { return !loaded[arg] })
		}
	}
	return loaded
}

func (j *interleaver) each(do func(i int)) {
	for i, f := range j.frames {
		j.frame = f
		do(i)
	}
}

func (j *interleaver) together(b *ir.Block) {
	for _, in := range b.Instrs {
		if j.ended() {
			return
		}
		j.pos = in.Pos
		switch {
		case in.Op == ir.OpBreak:
			var args []*ir.Value
			j.each(func(int) { args = append(args, j.getAll(in.Args)...) })
			j.copyJump(in, args)
		case in.Op.Has(ir.Terminator):
			j.copy(in)
		case in.Op == ir.OpBlock, in.Op == ir.OpIf && !j.loaded[in.Args[0]] && !j.stored:
			j.construct(in)
		case in.Op == ir.OpIf && leaves(in):
			j.failed = true
		default:
			j.each(func(int) { j.copyAll([]*ir.Instr{in}) })
			j.stored = j.stored || containsOp(&ir.Block{Instrs: []*ir.Instr{in}}, ir.OpStore)
		}
	}
}

func (j *interleaver) construct(in *ir.Instr) {
	var types []*ir.Type
	j.each(func(int) { types = append(types, ir.Types(in.Results)...) })
	before, after := j.stored, j.stored
	body := func(label *ir.Instr, b *ir.Block) {
		j.each(func(int) { j.labels[in] = label })
		j.stored = before
		j.together(b)
		breaks := func(jump *ir.Instr) bool { return jump.Op == ir.OpBreak }
		after = after || j.stored && contains(b, breaks)
	}
	var results []*ir.Value
	if in.Op == ir.OpBlock {
		results = j.scope(types, func(label *ir.Instr) { body(label, in.Blocks[0]) })
	} else {
		cond, differ := j.arg(in, 0), j.f.Bool(false)
		j.each(func(int) { differ = j.binary(ir.OpOr, differ, j.binary(ir.OpXor, cond, j.arg(in, 0))) })
		j.when(differ, func() { j.leave(j.apart) })
		results = j.branch(cond, types, func(label *ir.Instr, side bool) { body(label, arm(in, side)) })
	}
	j.stored = after
	j.each(func(i int) { j.set(in.Results, results[i*len(in.Results):]...) })
}

// vectorsPay reports whether, outside the loop for single threads, vectors would replace every store
// and most loads. The others have a stride, which wastes bandwidth.
func (u *unit) vectorsPay() bool {
	grouped := u.findVectors()
	gain, strided := 0, false
	walk(u.f.Body, nil, func(in *ir.Instr, open []*ir.Instr) {
		switch {
		case in.Op != ir.OpLoad && in.Op != ir.OpStore, !all(open, func(c *ir.Instr) bool { return !isLoop(c) }):
		case grouped[in] != nil:
			gain++
		default:
			gain, strided = gain-1, strided || in.Op == ir.OpStore
		}
	})
	return gain > 0 && !strided
}
