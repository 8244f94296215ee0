package opt

import (
	"math"
	"slices"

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
		return in.Op == ir.OpCheck || in.Op == ir.OpPrint || in.Op == ir.OpVar || in.Op.Has(ir.Orders)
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
	// own holds the values that may differ between neighbours, and erratic those that often would.
	own, erratic map[*ir.Value]bool
	stored       bool
	loops        int
	failed       bool
}

func (u *unit) interleave() bool {
	r := u.rewriter()
	first := r.with(ir.OpMul, r.indexed(ir.OpGlobalIndex, ir.I64, 0), coarseness)
	extent := u.derive(&r.builder, u.graph.Extent(0))
	place := map[*frame]*ir.Value{}
	r.visit = func(in *ir.Instr) bool {
		switch {
		case in.Op == ir.OpGlobalIndex && in.Int == 0:
			r.set(in.Results, place[r.frame])
		case in.Op == ir.OpLeS && r.arg(in, 0) == extent && r.arg(in, 1) == place[r.frame]:
			r.set(in.Results, r.f.Bool(false))
		default:
			return false
		}
		return true
	}
	j := interleaver{
		rewriter: r,
		own: dependents(u.f, func(in *ir.Instr) bool {
			return in.Op == ir.OpGlobalIndex && in.Int == 0 || in.Op == ir.OpIf || in.Op == ir.OpBlock
		}),
		erratic: dependents(u.f, isErratic),
	}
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

// isErratic is false for the operations that find an edge of the grid, where few neighbours part ways.
func isErratic(in *ir.Instr) bool {
	switch in.Op {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpMinS, ir.OpMaxS, ir.OpSExt, ir.OpZExt, ir.OpTrunc, ir.OpArg, ir.OpGlobalIndex:
		return false
	}
	return len(in.Results) != 1 || in.Result().Type != ir.Bool || !in.Op.IsPure()
}

// dependents returns the results of the sources, and all that is computed from them.
func dependents(f *ir.Func, isSource func(*ir.Instr) bool) map[*ir.Value]bool {
	found := map[*ir.Value]bool{}
	for n := -1; n < len(found); {
		n = len(found)
		for in := range f.Body.All() {
			flows(in, func(from, to *ir.Value) {
				if found[from] {
					found[to] = true
				}
			})
			if isSource(in) || !isLoop(in) && slices.ContainsFunc(in.Args, func(arg *ir.Value) bool { return found[arg] }) {
				for _, v := range in.Results {
					found[v] = true
				}
			}
		}
	}
	return found
}

// gather returns a value for each thread where its receiver is each thread's own, and else one.
func (j *interleaver) gather(values, receivers []*ir.Value) (gathered []*ir.Value) {
	j.each(func(thread int) {
		for i, v := range values {
			if thread == 0 || j.own[receivers[i]] {
				gathered = append(gathered, j.get(v))
			}
		}
	})
	return gathered
}

// scatter undoes gather.
func (j *interleaver) scatter(receivers, gathered []*ir.Value) {
	j.each(func(thread int) {
		for _, v := range receivers {
			if j.values[v.ID] = j.frames[0].values[v.ID]; thread == 0 || j.own[v] {
				j.values[v.ID], gathered = gathered[0], gathered[1:]
			}
		}
	})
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
			j.copyJump(in, j.gather(in.Args, in.Target.Results))
		case in.Op == ir.OpContinue:
			j.copyJump(in, j.gather(in.Args, in.Target.Blocks[0].Params))
		case in.Op.Has(ir.Terminator):
			j.copy(in)
		case in.Op == ir.OpBlock, isLoop(in), in.Op == ir.OpIf && (!j.own[in.Args[0]] || !j.erratic[in.Args[0]] && !j.stored && j.loops == 0):
			j.construct(in)
		case in.Op == ir.OpIf && leaves(in):
			j.failed = true
			j.jump(ir.OpUnreachable, nil) // the rest may use its results
		default:
			j.each(func(int) { j.copyAll([]*ir.Instr{in}) })
			j.stored = j.stored || containsOp(&ir.Block{Instrs: []*ir.Instr{in}}, ir.OpStore)
		}
	}
}

func (j *interleaver) construct(in *ir.Instr) {
	var types []*ir.Type
	j.each(func(thread int) {
		for _, v := range in.Results {
			if thread == 0 || j.own[v] {
				types = append(types, v.Type)
			}
		}
	})
	j.stored = j.stored || isLoop(in) && containsOp(in.Blocks[0], ir.OpStore)
	before, after := j.stored, j.stored
	body := func(label *ir.Instr, b *ir.Block) {
		j.each(func(int) { j.labels[in], j.again[in] = label, label })
		j.stored = before
		j.together(b)
		breaks := func(jump *ir.Instr) bool { return jump.Op == ir.OpBreak }
		after = after || j.stored && contains(b, breaks)
	}
	var results []*ir.Value
	switch b := in.Blocks[0]; in.Op {
	case ir.OpBlock:
		results = j.scope(types, func(label *ir.Instr) { body(label, b) })
	case ir.OpLoop:
		results = j.loop(j.gather(in.Args, b.Params), types, func(label *ir.Instr, params []*ir.Value) {
			j.scatter(b.Params, params)
			j.loops++
			body(label, b)
			j.loops--
		})
	default:
		cond, differ := j.arg(in, 0), j.f.Bool(false)
		j.each(func(int) {
			if j.own[in.Args[0]] {
				differ = j.binary(ir.OpOr, differ, j.binary(ir.OpXor, cond, j.arg(in, 0)))
			}
		})
		j.when(differ, func() { j.leave(j.apart) })
		results = j.branch(cond, types, func(label *ir.Instr, side bool) { body(label, arm(in, side)) })
	}
	j.stored = after
	j.scatter(in.Results, results)
}

// vectorsPay reports whether, outside the loop for single threads, vectors would replace every store
// and most loads. The others have a stride, which wastes bandwidth.
func (u *unit) vectorsPay() bool {
	grouped := u.findVectors()
	gain, strided := 0, false
	walk(u.f.Body, nil, func(in *ir.Instr, open []*ir.Instr) {
		switch {
		case in.Op != ir.OpLoad && in.Op != ir.OpStore, !all(open, func(c *ir.Instr) bool { return c.Flags&ir.NoUnroll == 0 }):
		case grouped[in] != nil:
			gain++
		default:
			gain, strided = gain-1, strided || in.Op == ir.OpStore
		}
	})
	return gain > 0 && !strided
}
