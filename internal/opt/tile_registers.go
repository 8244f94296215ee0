package opt

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
)

// registerLowering lowers a tile kernel for a GPU, where each thread holds a fragment of a tile.
type registerLowering struct {
	*tilePlan
	*rewriter
	stages int // of each pipeline, or 0 for none

	fragments map[*ir.Value][]*fragment
	staging   map[*ir.Value]staged
	pipeline  *pipeline // the one being built
	now       int       // the order of the instruction being lowered
	depth     int       // of loops

	warp       *ir.Value
	arena      *ir.Value
	leases     []lease
	sharedSize int64
}

// lowerToRegisters takes the deepest pipelines that fit, but one stage fewer if that makes room for a second block.
func (t *tiling) lowerToRegisters() {
	const reserved = 1 << 10 // the driver keeps some of each block's memory
	p, limit := t.plan(), int64(t.request.Target.SharedMemory)
	var g *registerLowering
	if t.request.Target.FetchesByRegisters {
		const emulation = 9 // bytes for each thread, where warps are not the hardware's
		for stages := 2; stages >= 0; stages-- {
			if g = p.lower(stages); limit == 0 || g.sharedSize <= limit-reserved-emulation*int64(p.threads) {
				break
			}
		}
	} else if g = p.lower(mostStages); len(p.pipelines) > 0 && limit > 0 && g.sharedSize > limit/2-reserved {
		if fewer := p.lower(mostStages - 1); g.sharedSize > limit || fewer.sharedSize <= limit/2-reserved {
			g = fewer
		}
		for _, stages := range []int{2, 0} {
			if g.sharedSize > limit {
				g = p.lower(stages)
			}
		}
	}
	g.noteChoices()
	t.adopt(g.rewriter)
}

func (p *tilePlan) lower(stages int) *registerLowering {
	g := &registerLowering{
		tilePlan: p, rewriter: p.rewriter(), stages: stages,
		fragments: map[*ir.Value][]*fragment{}, staging: map[*ir.Value]staged{},
	}
	arena := g.place(&ir.Instr{Op: ir.OpShared, Type: ir.I8, Int: swizzleSpan, Flags: ir.Uninit}, ir.Ptr)
	g.arena, g.visit = arena.Result(), g.lowerInstr
	if p.arch() == 90 && len(p.dots) > 0 {
		g.warp = g.issue("uniform", 0, []*ir.Type{ir.I32}, g.resize(g.with(ir.OpShrU, g.thread(), laneBits), ir.I32))[0]
	}
	g.copyAll(p.f.Body.Instrs)
	if arena.Args = []*ir.Value{g.long(g.sharedSize)}; g.sharedSize == 0 {
		g.f.Body.Instrs = g.f.Body.Instrs[1:]
	}
	return g
}

func (p *tilePlan) arch() int { return p.request.Target.Arch }

func (g *registerLowering) lowerInstr(in *ir.Instr) bool {
	if g.applying || g.skips(in) {
		return !g.applying
	}
	g.now = g.order[in]
	switch {
	case in.Op == ir.OpTileLoad:
		g.lowerLoad(in)
	case in.Op == ir.OpTileStore:
		g.storeTile(in)
	case in.Op == ir.OpTileDot:
		g.define(in.Result(), g.dot(in))
	case in.Op == ir.OpTileYield:
		g.lowerFunction(g.functions[in])
	case in.Op == ir.OpTileTranspose:
	case in.Op == ir.OpSelect && isTile(in.Result()):
		x, y := g.spread(in.Args[1:2], in.Results), g.spread(in.Args[2:], in.Results)
		for i := range x {
			x[i] = g.choose(g.arg(in, 0), x[i], y[i])
		}
		g.gather(in.Results, x)
	case in.Op == ir.OpPrint:
		g.when(g.isFirstThread(), func() { g.copy(in) })
	case in.Op.IsConstruct():
		g.lowerConstruct(in)
	case in.Target != nil:
		g.lowerJump(in)
	default:
		return false
	}
	return true
}

func (g *registerLowering) lowerLoad(in *ir.Instr) {
	switch v := in.Result(); {
	case g.pipeline != nil && slices.Contains(g.pipeline.loads, in):
		g.staging[v] = g.pipeline.await(in)
	case g.isUsed(v):
		g.define(v, g.load(in, g.layouts[v]))
	}
}

func (p *tilePlan) isUsed(v *ir.Value) bool { return len(p.wanted[v]) > 0 || p.stagedUntil[v] > 0 }

func (g *registerLowering) lowerConstruct(in *ir.Instr) {
	args := g.getAll(in.Args)
	if isLoop(in) {
		args = g.spread(in.Args, in.Blocks[0].Params)
	}
	bind, outer := g.gather, g.pipeline
	if plan := g.pipelines[in]; plan != nil && g.stages > 0 {
		g.pipeline = g.startPipeline(plan)
		args, bind = append(args, g.word(0), g.word(0)), g.pipeline.bind
	}
	if isLoop(in) {
		g.depth++
	}
	results := g.reshape(in, args, ir.Types(g.spread(g.noValues(in.Results), in.Results)), bind)
	if isLoop(in) {
		g.depth--
	}
	if g.pipeline != outer {
		g.pipeline.end()
	}
	g.pipeline, g.now = outer, g.ends[in]
	g.gather(in.Results, results)
}

// noValues returns zeros in the source function.
func (g *registerLowering) noValues(like []*ir.Value) []*ir.Value {
	zeros := make([]*ir.Value, len(like))
	for i, v := range like {
		zeros[i] = g.unit.f.Zero(v.Type)
	}
	return zeros
}

func (g *registerLowering) lowerJump(in *ir.Instr) {
	receivers := in.Target.Results
	if in.Op == ir.OpContinue {
		receivers = in.Target.Blocks[0].Params
	}
	var state []*ir.Value
	if p := g.pipeline; p != nil && p.loop == in.Target && in.Op == ir.OpContinue {
		state = p.advance()
	} else if p != nil && p.loop == in.Target {
		if p.maps && !slices.Contains(slices.Collect(p.guard.All()), in) {
			p.abandon()
		}
		defer p.drain()()
	}
	g.copyJump(in, append(g.spread(in.Args, receivers), state...))
}

// spread returns the scalars that carry values to their receivers.
func (g *registerLowering) spread(values, receivers []*ir.Value) (scalars []*ir.Value) {
	for i, v := range values {
		s, hasShape := g.shapes[receivers[i]]
		_, hasValue := g.shapes[v]
		switch l := g.layouts[receivers[i]]; {
		case !isTile(v):
			scalars = append(scalars, g.get(v))
		case hasValue:
			scalars = append(scalars, g.fragment(v, l).values...)
		case hasShape:
			scalars = append(scalars, newFragment(s, l, func(cell) *ir.Value { return g.rewriter.f.Zero(v.Type.Elem) }).values...)
		}
	}
	return scalars
}

// gather is the other end of spread.
func (g *registerLowering) gather(receivers, scalars []*ir.Value) {
	next := func(cell) (v *ir.Value) {
		v, scalars = scalars[0], scalars[1:]
		return v
	}
	for _, v := range receivers {
		if s, hasShape := g.shapes[v]; hasShape {
			g.define(v, newFragment(s, g.layouts[v], next))
		} else if !isTile(v) {
			g.values[v.ID] = next(cell{})
		}
	}
}

// define makes every form in which v is used, here and so outside the loops that use it.
func (g *registerLowering) define(v *ir.Value, computed ...*fragment) {
	g.fragments[v] = computed
	for _, l := range g.wanted[v] {
		if g.findFragment(v, l) == nil {
			g.fragments[v] = append(g.fragments[v], g.relaid(computed[0], l))
		}
	}
	if until := g.stagedUntil[v]; until > 0 {
		g.staging[v] = g.stage(computed[0], until)
	}
}

func (g *registerLowering) findFragment(v *ir.Value, l layout) *fragment {
	if i := slices.IndexFunc(g.fragments[v], func(f *fragment) bool { return f.layout == l }); i >= 0 {
		return g.fragments[v][i]
	}
	return nil
}

// fragment returns v in a layout that the plan has foreseen.
func (g *registerLowering) fragment(v *ir.Value, l layout) *fragment {
	v, transposed := viewed(v)
	if transposed {
		return g.findFragment(v, l.swapped()).transposed()
	}
	return g.findFragment(v, l)
}

func (g *registerLowering) stagedTile(v *ir.Value) staged {
	v, transposed := viewed(v)
	if transposed {
		return g.staging[v].transposed()
	}
	return g.staging[v]
}

func (g *registerLowering) word(n int64) *ir.Value { return g.f.Const(ir.I32, n) }

func (g *registerLowering) isFirstThread() *ir.Value { return g.with(ir.OpEq, g.thread(), 0) }

func (g *registerLowering) sync() { g.emit(&ir.Instr{Op: ir.OpSync}) }

// do emits one of NVIDIA's instructions that has no result.
func (g *registerLowering) do(name string, immediate int64, args ...*ir.Value) {
	g.issue(name, immediate, nil, args...)
}

// issue emits one that may have some.
func (g *registerLowering) issue(name string, immediate int64, results []*ir.Type, args ...*ir.Value) []*ir.Value {
	return g.emit(&ir.Instr{Op: ir.OpSM, Text: name, Int: immediate, Args: slices.Clone(args)}, results...)
}

func (g *registerLowering) pure(name string, t *ir.Type, args ...*ir.Value) *ir.Value {
	return g.compute(&ir.Instr{Op: ir.OpSMPure, Text: name, Args: args}, t)
}
