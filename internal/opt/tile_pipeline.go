package opt

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
)

// A pipeline keeps a ring of stages in shared memory, each with the tiles of one turn.
//
// With TMA, each stage has a barrier that its copies fill and one at which the warps say that they are done
// with it. The first warp then fills it again. With cp.async, all threads copy, and the block's barrier serves.
// With neither, the threads load the next turn's tiles into registers as a turn starts, and store them as it ends.
type pipeline struct {
	*registerLowering
	*pipelinePlan
	ring, barriers *ir.Value
	stageSize      int64
	offsets        map[*ir.Instr]int64 // of each load within a stage
	tensorMaps     map[*ir.Instr]*ir.Value

	stage, phase *ir.Value // of this turn
	awaited      bool
	storeFetched func()
}

const mostStages, mostBoxLines = 4, 256

func (g *registerLowering) startPipeline(plan *pipelinePlan) *pipeline {
	p := &pipeline{registerLowering: g, pipelinePlan: plan, offsets: map[*ir.Instr]int64{}, tensorMaps: map[*ir.Instr]*ir.Value{}}
	for _, load := range p.loads {
		p.offsets[load] = p.stageSize
		p.stageSize += p.form(load, nil).bytes()
	}
	size, ahead := int64(g.stages)*p.stageSize, g.stages-1
	if p.maps {
		size, ahead = size+swizzleSpan, g.stages
	} else if g.request.Target.FetchesByRegisters {
		ahead = 1
	}
	var reused bool
	if p.ring, reused = g.reserve(size, g.ends[p.loop]); reused {
		if p.maps {
			g.do("fence.proxy.async", 0)
		}
		g.sync()
	}
	if p.maps {
		p.setUpCopies()
		g.sync()
	}
	for turn := range int64(ahead) {
		at := p.later(p.wide(p.loop.Args[p.index]), turn)
		runs := p.reaches(at)
		if turn == 0 && p.ahead != nil { // the loop tests at its end
			runs = g.f.Bool(true)
		}
		if g.request.Target.FetchesByRegisters {
			p.fetch(g.word(turn), at, runs)()
		} else {
			p.fill(g.word(turn), at, runs, nil)
		}
	}
	return p
}

func (p *pipeline) form(load *ir.Instr, base *ir.Value) staged {
	x := p.accesses[load]
	return staged{base, x.shape, x.element, x.inner, p.multiplies(byMatrices)}
}

func (p *pipeline) inStage(load *ir.Instr, stage *ir.Value) staged {
	start := p.builder.index(ir.I8, p.ring, p.with(ir.OpMul, stage, p.stageSize))
	return p.form(load, p.builder.index(ir.I8, start, p.long(p.offsets[load])))
}

func (p *pipeline) filled(stage *ir.Value) *ir.Value {
	return p.builder.index(ir.I64, p.barriers, stage)
}

func (p *pipeline) emptied(stage *ir.Value) *ir.Value {
	return p.builder.index(ir.I64, p.filled(stage), p.long(int64(p.stages)))
}

func (p *pipeline) setUpCopies() {
	p.barriers = p.builder.index(ir.I8, p.ring, p.long(int64(p.stages)*p.stageSize))
	for stage := range int64(p.stages) {
		p.do("mbarrier.init", 0, p.isFirstThread(), p.filled(p.word(stage)), p.word(1))
		p.do("mbarrier.init", 0, p.isFirstThread(), p.emptied(p.word(stage)), p.word(int64(p.threads/warpSize)))
	}
	p.do("fence.proxy.async", 0)
	for _, load := range p.loads {
		s := p.form(load, nil)
		arg := func(i int) *ir.Value { return p.at(load.Args[i], nil) } // of those that are known at launch
		size, root := s.element.Size, p.at(rootOf(load.Args[matrixBase]), nil)
		operands := []*ir.Value{
			root, p.long(size),
			arg(matrixSize + s.inner), p.long(size), p.long(s.width() / size),
			arg(matrixSize + 1 - s.inner), p.with(ir.OpMul, arg(matrixStride+1-s.inner), size), p.long(int64(min(s.shape[1-s.inner], mostBoxLines))),
		}
		// A matrix may start anywhere in its slice. A third dimension steps there, so one map serves all blocks.
		if load.Args[matrixBase].Op() != ir.OpArg {
			operands = append(operands, p.long(1<<31), p.long(vectorBytes), p.long(1))
		}
		p.tensorMaps[load] = p.issue("tensormap", s.width(), []*ir.Type{ir.Ptr}, operands...)[0]
	}
}

// wide returns a counter in 64 bits, which leave it room for the turns that are looked ahead.
func (p *pipeline) wide(v *ir.Value) *ir.Value { return p.resize(p.get(v), ir.I64) }

// later returns the counter so many turns on.
func (p *pipeline) later(counter *ir.Value, turns int64) *ir.Value {
	return p.binary(ir.OpAdd, counter, p.with(ir.OpMul, p.wide(p.step), turns))
}

// reaches tells whether the loop has a turn with this counter.
func (p *pipeline) reaches(counter *ir.Value) *ir.Value {
	return p.admits(&p.builder, counter, p.wide(p.limit))
}

// at computes v as it is in the turn with this counter.
func (p *pipeline) at(v, counter *ir.Value) *ir.Value {
	switch {
	case v == p.param:
		return p.resize(counter, v.Type)
	case !p.inside[v]:
		return p.get(v)
	}
	return p.emitLike(v.Def, p.operandsAt(v.Def, counter))[0]
}

func (p *pipeline) operandsAt(in *ir.Instr, counter *ir.Value) (operands []*ir.Value) {
	for _, v := range in.Args {
		operands = append(operands, p.at(v, counter))
	}
	return operands
}

// readsMemory tells whether a turn loads anything to compute v.
func (p *pipeline) readsMemory(v *ir.Value) bool {
	return v != p.param && p.inside[v] && (v.Op() == ir.OpLoad || slices.ContainsFunc(v.Def.Args, p.readsMemory))
}

// fill starts the copies of a turn, if that runs. emptiedIn is the phase to wait for first, or nil.
func (p *pipeline) fill(stage, counter, runs, emptiedIn *ir.Value) {
	if !p.maps {
		for _, load := range p.loads {
			if slices.ContainsFunc(load.Args, p.readsMemory) { // which may end with the last turn
				p.when(runs, func() { p.copyByThreads(load, stage, counter, runs) })
			} else {
				p.copyByThreads(load, stage, counter, runs)
			}
		}
		p.do("cp.async.commit", 0)
		return
	}
	var bytes int64
	for _, load := range p.loads {
		bytes += int64(p.accesses[load].shape.Len()) * p.accesses[load].element.Size
	}
	// Unless it knows that the warp agrees and that one lane is chosen, ptxas writes a loop around each copy.
	p.when(p.binary(ir.OpAnd, p.with(ir.OpEq, p.warp, 0), runs), func() {
		if emptiedIn != nil {
			p.do("mbarrier.wait", 0, p.emptied(stage), emptiedIn)
		}
		p.when(p.issue("elect", 0, []*ir.Type{ir.Bool})[0], func() {
			yes := p.f.Bool(true)
			p.do("mbarrier.expect", 0, yes, p.filled(stage), p.word(bytes))
			for _, load := range p.loads {
				p.copyByMap(load, stage, counter, yes)
			}
		})
	})
}

func (p *pipeline) copyByMap(load *ir.Instr, stage, counter, chosen *ir.Value) {
	s, args := p.inStage(load, stage), p.operandsAt(load, counter)
	for axis := 0; axis < 2 && p.accesses[load].distant; axis++ {
		args[matrixCorner+axis] = p.with(ir.OpMaxS, p.with(ir.OpMinS, args[matrixCorner+axis], farCorner), -farCorner)
	}
	var start []*ir.Value
	if base := load.Args[matrixBase]; base.Op() != ir.OpArg {
		offset := p.long(0)
		for ; base.Op() != ir.OpArg; base = base.Arg(0) {
			if t := base.Def.Type; base.Op() == ir.OpField {
				offset = p.with(ir.OpAdd, offset, t.Offsets[base.Def.Int])
			} else {
				offset = p.binary(ir.OpAdd, offset, p.with(ir.OpMul, p.resize(p.at(base.Arg(1), counter), ir.I64), t.Size))
			}
		}
		start = append(start, p.resize(p.with(ir.OpDivU, offset, vectorBytes), ir.I32))
	}
	for across := 0; across < s.shape[s.inner]; across += int(s.width() / s.element.Size) {
		for line := 0; line < s.shape[1-s.inner]; line += mostBoxLines {
			c := along(s.inner, across).plus(along(1-s.inner, line))
			coordinate := func(axis int) *ir.Value {
				return p.with(ir.OpAdd, p.resize(args[matrixCorner+axis], ir.I32), int64(c[axis]))
			}
			dst := p.builder.index(ir.I8, s.base, p.long(s.plainOffset(c)))
			p.do("tma.load", 0, slices.Concat([]*ir.Value{chosen, dst, p.tensorMaps[load], p.filled(stage), coordinate(s.inner), coordinate(1 - s.inner)}, start)...)
		}
	}
}

func (p *pipeline) copyByThreads(load *ir.Instr, stage, counter, runs *ir.Value) {
	x := p.accesses[load]
	l := blocked(x.shape, x.inner, x.aligned, min(p.threads, x.shape.Len()/x.aligned))
	v, w := p.view(p.inStage(load, stage), l), p.window(x, p.operandsAt(load, counter), l)
	p.when(p.owns(l, p.threads), func() {
		emptyFragment(x.shape, l).eachRun(x.inner, x.aligned, func(c cell, _ []**ir.Value) {
			bytes := p.word(vectorBytes)
			if x.whole < x.aligned {
				left := p.with(ir.OpSub, p.binary(ir.OpSub, w.size[x.inner], w.at[x.inner]), int64(c[x.inner]))
				bytes = p.resize(p.with(ir.OpMul, p.with(ir.OpMinS, left, int64(x.aligned)), x.element.Size), ir.I32)
			}
			p.do("cp.async", vectorBytes, v.address(c), w.address(c), p.choose(p.binary(ir.OpAnd, runs, w.holds(c)), bytes, p.word(0)))
		})
	})
}

// bind takes the loop's parameters, of which the pipeline's own come last.
func (p *pipeline) bind(params, values []*ir.Value) {
	p.stage, p.phase = values[len(values)-2], values[len(values)-1]
	p.gather(params, values)
}

// previous returns the stage and the phase of the turn before.
func (p *pipeline) previous() (stage, phase *ir.Value) {
	wraps := p.with(ir.OpEq, p.stage, 0)
	return p.choose(wraps, p.word(int64(p.stages-1)), p.with(ir.OpAdd, p.stage, -1)), p.choose(wraps, p.with(ir.OpXor, p.phase, 1), p.phase)
}

// await returns a load's tile, once this turn's have arrived.
func (p *pipeline) await(load *ir.Instr) staged {
	switch {
	case p.awaited:
	case p.maps:
		p.do("mbarrier.wait", 0, p.filled(p.stage), p.phase)
	case p.request.Target.FetchesByRegisters:
		p.sync()
		counter := p.later(p.wide(p.param), 1)
		next, _ := p.following(p.stage, p.phase)
		p.storeFetched = p.fetch(next, counter, p.reaches(counter))
	default:
		if p.do("cp.async.wait", int64(p.stages-2)); p.usesWarpgroups() {
			p.do("fence.proxy.async", 0)
		}
		p.sync()
		free, _ := p.previous()
		counter := p.later(p.wide(p.param), int64(p.stages-1))
		p.fill(free, counter, p.reaches(counter), nil)
	}
	p.awaited = true
	return p.inStage(load, p.stage)
}

// advance ends a turn, and returns the next one's stage and phase.
func (p *pipeline) advance() []*ir.Value {
	if p.maps {
		p.refill()
	} else if p.storeFetched != nil {
		if p.stages == 1 {
			p.sync()
		}
		p.storeFetched()
	}
	stage, phase := p.following(p.stage, p.phase)
	return []*ir.Value{stage, phase}
}

// following returns the stage and the phase of the turn after one with these.
func (p *pipeline) following(stage, phase *ir.Value) (_, _ *ir.Value) {
	wraps := p.with(ir.OpEq, stage, int64(p.stages-1))
	return p.choose(wraps, p.word(0), p.with(ir.OpAdd, stage, 1)), p.choose(wraps, p.with(ir.OpXor, phase, 1), phase)
}

// refill fills the stage of the turn before, so that warps may be a turn apart. With two stages that would be too late.
func (p *pipeline) refill() {
	counter, yes := p.wide(p.param), p.f.Bool(true)
	hasPrevious := p.binary(ir.OpNe, counter, p.wide(p.loop.Args[p.index]))
	stage, phase := p.previous()
	done, isDone, ahead := p.stage, yes, int64(p.stages-1)
	if p.overlapped != nil {
		done, isDone = stage, hasPrevious
	} else if p.emit(&ir.Instr{Op: ir.OpSyncWarp}); p.stages == 2 {
		stage, phase, hasPrevious, ahead = p.stage, p.phase, yes, 2
	}
	isFirstLane := p.with(ir.OpEq, p.with(ir.OpAnd, p.thread(), warpSize-1), 0)
	p.do("mbarrier.arrive", 0, p.binary(ir.OpAnd, isFirstLane, isDone), p.emptied(done))
	counter = p.later(counter, ahead)
	p.fill(stage, counter, p.binary(ir.OpAnd, hasPrevious, p.reaches(counter)), phase)
}

// abandon waits for the copies of the turns that a break leaves out, and of its own.
func (p *pipeline) abandon() {
	counter, stage, phase := p.wide(p.param), p.stage, p.phase
	for turn := range int64(p.stages) {
		started := p.reaches(p.later(counter, turn))
		switch {
		case turn == 0 && p.ahead != nil:
			started = p.f.Bool(true)
		case turn == int64(p.stages-1) && p.stages > 2: // refill is a turn behind
			started = p.binary(ir.OpAnd, started, p.binary(ir.OpEq, counter, p.wide(p.loop.Args[p.index])))
		}
		p.when(started, func() { p.do("mbarrier.wait", 0, p.filled(stage), phase) })
		stage, phase = p.following(stage, phase)
	}
}

// drain waits for the overlapped product before the loop is left, and returns the way back to the loop's own values.
func (p *pipeline) drain() (restore func()) {
	if p.overlapped == nil {
		return func() {}
	}
	sum := p.overlapped.Args[2]
	if p.ahead != nil {
		sum = p.overlapped.Result()
	}
	f := p.fragments[sum][0]
	running := slices.Clone(f.values)
	p.accumulate("wgmma.wait", 0, f.registers())
	return func() { f.values = running }
}

func (p *pipeline) end() {
	if p.request.Target.FetchesByRegisters {
		return
	}
	if !p.maps {
		p.do("cp.async.wait", 0)
		return
	}
	p.sync()
	for i := range int64(2 * p.stages) {
		p.do("mbarrier.inval", 0, p.isFirstThread(), p.filled(p.word(i)))
	}
}
