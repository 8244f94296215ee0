package opt

import (
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

const (
	maxTurns = 256
	// A loop is unrolled fully if that gives no more instructions than these. Keeping an array in
	// registers is worth more.
	maxUnrolled         = 1000
	maxUnrolledForArray = 4000
	// maxGrowth bounds what one round of unrolling adds, for each instruction of the kernel.
	maxGrowth = 16

	partialTurns   = 4
	maxPartialSize = 64
)

// unrollFully replaces loops with few turns by that many copies, innermost first.
func unrollFully(u *unit) {
	j, turns := findJumps(u.f), map[*ir.Instr]int{}
	room := 4*maxUnrolledForArray + maxGrowth*min(size(u.f.Body), maxUnrolled)
	var choose func(b *ir.Block) (chosen bool)
	choose = func(b *ir.Block) (chosen bool) {
		for _, in := range b.Instrs {
			inner := false
			for _, block := range in.Blocks {
				inner = choose(block) || inner
			}
			if chosen = chosen || inner; inner || !isLoop(in) {
				continue
			}
			n := j.countTurns(in)
			if cost := max(n-1, 1) * size(in.Blocks[0]); n > 0 && cost <= min(unrollBudget(in), room) {
				turns[in], chosen = n, true
				room -= cost
			}
		}
		return chosen
	}
	if !choose(u.f.Body) {
		return
	}
	u.progress = true
	u.rewrite(func(r *rewriter, loop *ir.Instr) bool {
		if turns[loop] == 0 {
			return false
		}
		r.set(loop.Results, r.scope(ir.Types(loop.Results), func(label *ir.Instr) {
			r.labels[loop] = label
			params := r.getAll(loop.Args)
			for range turns[loop] {
				params = r.iteration(loop, params)
			}
			r.jump(ir.OpUnreachable, nil)
		})...)
		return true
	})
}

func unrollBudget(loop *ir.Instr) int {
	indexesArray := func(in *ir.Instr) bool {
		root := firstResult(in)
		if in.Op != ir.OpIndex || in.Args[1].Const {
			return false
		}
		root = rootOf(root)
		return root.Op() == ir.OpVar && countLeaves(root.Def.Type) <= maxTurns
	}
	switch {
	case contains(loop.Blocks[0], indexesArray):
		return maxUnrolledForArray
	case containsOp(loop.Blocks[0], ir.OpLoop):
		return maxUnrolled / 10
	}
	return maxUnrolled
}

// countTurns runs a loop's constant part. It returns how often the body starts at most, or 0.
func (j jumps) countTurns(loop *ir.Instr) int {
	body, guards := loop.Blocks[0], j.guardsOfEveryTurn(loop)
	var known map[*ir.Value]int64
	unknown := map[*ir.Value]bool{}
	var evaluate func(v *ir.Value) (int64, bool)
	evaluate = func(v *ir.Value) (int64, bool) {
		if v == nil || unknown[v] {
			return 0, false
		}
		if bits, ok := known[v]; ok || v.Const {
			return bits | v.Bits, true
		}
		var args [3]int64
		ok := v.Op().IsArithmetic() && !v.Type.IsFloat()
		for i := 0; ok && i < len(v.Def.Args); i++ {
			args[i], ok = evaluate(v.Arg(i))
		}
		if unknown[v] = !ok; ok {
			known[v] = ir.Eval(v.Op(), v.Arg(0).Type, v.Type, args[0], args[1], args[2])
		}
		return known[v], ok
	}
	known = map[*ir.Value]int64{}
	for i, p := range body.Params {
		if loop.Args[i].Const {
			known[p] = loop.Args[i].Bits
		}
	}
	for turn := 1; turn <= maxTurns+1; turn++ {
		decided := false
		for _, guard := range guards {
			stay, _ := j.guardSide(guard)
			cond, ok := evaluate(guard.Args[0])
			if decided = decided || ok; ok && (cond != 0) != stay {
				return turn
			}
		}
		if !decided {
			break
		}
		next := map[*ir.Value]int64{}
		for i, p := range body.Params {
			if bits, ok := evaluate(j.next(loop, i)); ok {
				next[p] = bits
			}
		}
		known = next
	}
	return 0
}

// unrollPartly runs a short counted loop several turns at a time, so that their loads overlap. The
// loop itself then does the turns that are left.
func unrollPartly(u *unit) {
	if !containsOp(u.f.Body, ir.OpLoop) {
		return
	}
	counters := map[*ir.Instr]*counter{}
	u.analyse(func(a *ranges, loop *ir.Instr) {
		if !isLoop(loop) || !isPlain(loop) || size(loop.Blocks[0]) > maxPartialSize {
			return
		}
		c := a.counter(loop)
		if c == nil || c.param.Type.Size < 4 || len(a.guardsOfEveryTurn(loop)) > 1 {
			return
		}
		far := c.sign() * (facts.Any(c.param.Type).Hi / (2 * partialTurns))
		lo, hi := min(far, c.sign()), max(far, c.sign())
		if a.fits(c.step, lo, hi) && (c.ahead == nil || a.fits(c.ahead, lo, hi)) {
			counters[loop] = c
		}
	})
	if len(counters) == 0 {
		return
	}
	var passed *ir.Instr // a guard that the turns being copied are known to pass
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		c := counters[in]
		if c == nil {
			return in == passed
		}
		r.set(in.Results, r.scope(ir.Types(in.Results), func(done *ir.Instr) {
			r.labels[in], passed = done, c.guard
			rest := r.groupsOfTurns(c)
			passed = nil
			r.leave(done, r.rarely(in, rest)...)
		})...)
		return true
	})
}

// groupsOfTurns builds the unrolled loop, and returns the parameters that it ends with.
func (r *rewriter) groupsOfTurns(c *counter) []*ir.Value {
	reach := r.with(ir.OpMul, r.get(c.step), partialTurns-1)
	if c.ahead != nil {
		reach = r.binary(ir.OpAdd, reach, r.get(c.ahead))
	}
	if c.inclusive {
		reach = r.with(ir.OpAdd, reach, -c.sign())
	}
	// The limit less reach saturates, where no counter is short of it.
	clamp, end := ir.OpMaxS, facts.Any(reach.Type).Lo
	if c.down {
		clamp, end = ir.OpMinS, facts.Any(reach.Type).Hi
	}
	limit := r.binary(ir.OpSub, r.binary(clamp, r.get(c.limit), r.with(ir.OpAdd, reach, end)), reach)
	return r.loop(r.getAll(c.loop.Args), ir.Types(c.loop.Args), func(label *ir.Instr, params []*ir.Value) {
		x, y := limit, params[c.index]
		if c.down {
			x, y = y, x
		}
		r.when(r.binary(ir.OpLeS, x, y), func() { r.leave(label, params...) })
		for range partialTurns {
			params = r.iteration(c.loop, params)
		}
		r.jump(ir.OpContinue, label, params...)
	})
}

// rarely copies a loop that is not worth unrolling.
func (r *rewriter) rarely(loop *ir.Instr, args []*ir.Value) []*ir.Value {
	like := loop.Flags
	loop.Flags |= ir.NoUnroll
	defer func() { loop.Flags = like }()
	return r.copyConstruct(loop, args)
}
