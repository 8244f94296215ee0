package cost

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/finding"
	"github.com/weft-gpu/weft/internal/interp"
	"github.com/weft-gpu/weft/internal/ir"
)

// Figures tell how a GPU would issue the launches of a kernel. Their counts are scaled to whole launches.
type Figures struct {
	Kernel, File              string
	Launches, Blocks, Sampled int
	Issued                    float64 // instructions, by warps
	Lines                     []Line  // by file and line; line 0 is code that the compiler adds
	// Coarsened tells that a thread did the work of several, and Skipped that long loops were sampled.
	Coarsened, Skipped bool
	// Incomplete tells that parts of blocks were left out, and Guessed that a branch or an address depended on a value
	// that is not modelled.
	Incomplete, Guessed bool
}

// Line has the figures of one Go line.
type Line struct {
	File          string
	Line          int
	Issued, Lanes float64 // instructions by warps, and by their active lanes
	// Branches counts those that warps take here. The next three are as in [interp.Tally].
	Branches, Splits, Scattered, Idle float64
	EndsLoop                          bool // whether a branch that splits decides on a loop's next turn
	Accesses                          []Access
}

// Access is the requests of one kind that a line makes.
type Access struct {
	Verb   string // load, store or atomic
	Shared bool
	Memory string // a parameter's name, if not Shared
	// Taken and Least count sectors of global memory, or wavefronts of shared memory.
	Requests, Taken, Least float64
	// Cause and Remedy are for the pattern that wastes most, which is Waste of Taken. Callers lead to it, from the nearest on.
	Cause, Remedy string
	Callers       []finding.Call
	Waste         float64
}

const (
	sampledThreads = 1 << 15
	analysisSteps  = 1 << 22
	analysisTurns  = 256
)

// Analyse follows l, which has yet to run. It reads the slices through memory, and changes nothing there.
func Analyse(l *device.Launch, memory func(address uint64, size int64) []byte) (*Figures, error) {
	r, err := prepare(l, memory)
	if err != nil {
		return nil, err
	}
	a := &analyser{run: r, sites: map[siteKey]*site{}, loaders: map[*interp.Region]int{}}
	block := r.launch.Block
	blocks := sampledThreads / max(block[0]*block[1]*block[2], warpSize)
	r.follow(budget{blocks, analysisSteps, analysisTurns}, a.observe, func() {})
	f := a.figures()
	f.Coarsened = r.launch.Grid != l.Grid
	return f, nil
}

type analyser struct {
	*run
	sites   map[siteKey]*site
	loaders map[*interp.Region]int // how many steps load from each
	guessed bool
	// These hold a request as ptxas has widened it.
	merged    interp.Request
	addresses [warpSize]int64
}

type siteKey struct {
	step   int
	region *interp.Region
}

// A site is one step's requests to one region.
type site struct {
	Access
	patterns map[pattern]*example
}

func (a *analyser) observe(r *interp.Request) {
	if r.Bulk {
		return
	}
	if m, ok := a.merges[r.Instr]; ok {
		if m.size == 0 {
			return
		}
		a.merged, a.addresses = *r, *r.Addresses
		for lane := range a.addresses {
			a.addresses[lane] -= m.back
		}
		r = &a.merged
		r.Addresses, r.Size = &a.addresses, m.size
	}
	key := siteKey{r.Step, r.Region}
	s := a.sites[key]
	if s == nil {
		s = a.newSite(r)
		a.sites[key] = s
	}
	a.guessed = a.guessed || r.Guessed
	serve := coalesce
	if s.Shared {
		serve = wavefronts
	}
	taken, least := serve(r)
	s.Requests += r.Weight
	s.Taken += r.Weight * float64(taken)
	s.Least += r.Weight * float64(least)
	if taken == least || r.Guessed {
		return
	}
	p := patternOf(r)
	if s.patterns[p] == nil && len(s.patterns) >= maxPatterns {
		p = pattern{}
	}
	if s.patterns[p] == nil {
		s.patterns[p] = newExample(p, r)
	}
	s.patterns[p].waste += r.Weight * float64(taken-least)
}

func (a *analyser) newSite(r *interp.Request) *site {
	s := &site{Access{Verb: "load", Shared: r.Region.Space == interp.Shared}, map[pattern]*example{}}
	switch {
	case r.Instr.Op.IsAtomic():
		s.Verb = "atomic"
	case r.Writes:
		s.Verb = "store"
	default:
		a.loaders[r.Region]++
	}
	if r.Region.Slice >= 0 {
		s.Memory = a.params[r.Region.Slice].Name
	} else if !s.Shared {
		s.Memory = "a table"
	}
	return s
}

func (a *analyser) figures() *Figures {
	f := &Figures{
		Kernel: a.kernel.Name, File: a.kernel.Sources[a.kernel.IR.Func.Decl].File, Launches: 1, Blocks: a.blocks, Sampled: a.sampled,
		Skipped: a.warps.Skipped, Incomplete: a.incomplete, Guessed: a.guessed || a.warps.Guessed,
	}
	for _, t := range a.warps.Tallies {
		if t.Issued == 0 {
			continue
		}
		line := f.line(a.locate(t.Instr))
		f.Issued += t.Issued * a.scale
		line.add(Line{Issued: t.Issued, Lanes: t.Lanes, Splits: t.Splits, Scattered: t.Scattered, Idle: t.Idle}, a.scale)
		if t.Instr.Op == ir.OpIf {
			line.Branches += t.Issued * a.scale
			line.EndsLoop = line.EndsLoop || t.Splits > 0 && endsLoop(t.Instr)
		}
	}
	type group struct {
		place
		accessKind
	}
	examples := map[group][]*example{}
	inOrder := func(x, y siteKey) int { return cmp.Or(x.step-y.step, cmp.Compare(x.region.Base, y.region.Base)) }
	for _, key := range slices.SortedFunc(maps.Keys(a.sites), inOrder) {
		s, at := a.sites[key], a.locate(a.warps.Tallies[key.step].Instr)
		f.line(at).add(Line{Accesses: []Access{s.Access}}, a.scale)
		g := group{at, s.kind()}
		examples[g] = append(examples[g], slices.SortedFunc(maps.Values(s.patterns), (*example).compare)...)
	}
	for g, all := range examples {
		if len(all) > 0 {
			access := f.line(g.place).access(g.accessKind)
			worst := worstOf(all)
			access.Cause, access.Remedy = a.explain(worst, all)
			if a.kernel.IR.Tiled && access.Remedy != "" {
				access.Remedy = tileRemedy
			}
			access.Waste, access.Callers = worst.waste*a.scale, a.callers(worst.Instr)
		}
	}
	return f
}

// endsLoop reports whether an arm of a branch continues a loop or leaves one.
func endsLoop(branch *ir.Instr) bool {
	return slices.ContainsFunc(branch.Blocks, func(arm *ir.Block) bool {
		target := arm.Last().Target
		return target != nil && target.Op == ir.OpLoop
	})
}

// line returns the line at a place, which it adds if need be.
func (f *Figures) line(at place) *Line {
	i, found := slices.BinarySearchFunc(f.Lines, at, func(l Line, at place) int { return place{l.File, l.Line}.compare(at) })
	if !found {
		f.Lines = slices.Insert(f.Lines, i, Line{File: at.file, Line: at.line})
	}
	return &f.Lines[i]
}

type accessKind struct {
	verb, memory string
	shared       bool
}

func (a Access) kind() accessKind { return accessKind{a.Verb, a.Memory, a.Shared} }

// access returns the line's access of a kind, which it adds if need be.
func (l *Line) access(kind accessKind) *Access {
	i := slices.IndexFunc(l.Accesses, func(a Access) bool { return a.kind() == kind })
	if i < 0 {
		i, l.Accesses = len(l.Accesses), append(l.Accesses, Access{Verb: kind.verb, Shared: kind.shared, Memory: kind.memory})
	}
	return &l.Accesses[i]
}

func (l *Line) add(other Line, times float64) {
	l.Issued += other.Issued * times
	l.Lanes += other.Lanes * times
	l.Branches += other.Branches * times
	l.Splits += other.Splits * times
	l.Scattered += other.Scattered * times
	l.Idle += other.Idle * times
	l.EndsLoop = l.EndsLoop || other.EndsLoop
	for _, from := range other.Accesses {
		to := l.access(from.kind())
		to.Requests += from.Requests * times
		to.Taken += from.Taken * times
		to.Least += from.Least * times
		if from.Waste > to.Waste {
			to.Cause, to.Remedy, to.Callers, to.Waste = from.Cause, from.Remedy, from.Callers, from.Waste
		}
	}
}

func (f *Figures) add(other *Figures) {
	f.Launches += other.Launches
	f.Blocks += other.Blocks
	f.Sampled += other.Sampled
	f.Issued += other.Issued
	f.Coarsened, f.Skipped = f.Coarsened || other.Coarsened, f.Skipped || other.Skipped
	f.Incomplete, f.Guessed = f.Incomplete || other.Incomplete, f.Guessed || other.Guessed
	for _, l := range other.Lines {
		f.line(place{l.File, l.Line}).add(l, 1)
	}
}
