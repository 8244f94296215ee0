package randkernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

const numLaunches = 3

// Every kernel starts with these parameters:
//
//	n     how many threads have work
//	m     a small count, perhaps 0
//	w     a pitch, at least maxWidth
//	k     a small offset
//	d     a divisor
//	z     -1, or the thread that is to panic
//	p, q  close together, near a power of two where some width overflows
const intParams = "n, m, w, k, d, z, p, q"

const (
	paramN = iota
	paramM
	paramW
	paramK
	paramD
	paramZ
	paramP
	paramQ
)

// maxWidth is the most cells that a thread has in a slice.
const maxWidth = 4

// A plan is what is settled before the kernel's body is written.
type plan struct {
	launches [numLaunches]Launch
	// elementwise asks for a short kernel that mostly touches element i, over many threads.
	elementwise bool
	gap         index // q - p

	params                      []*slice
	lookupTable, hashes, totals *slice
	reduction                   string // the atomic operation on totals
	shared                      *sharedMemory
}

type shape int

const (
	overLine shape = iota
	overPlane
	grid
	gridStride
	cooperative
)

// Generate returns the kernel for a seed.
func Generate(seed uint64) *Kernel {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0x77656674))}
	form := pick(g, overLine, overLine, overLine, overPlane, grid, gridStride, cooperative, cooperative, cooperative)
	if g.elementwise = g.chance(22); g.elementwise {
		form = pick(g, overLine, overLine, overLine, overLine, overPlane, grid)
	}
	for s := range g.launches {
		g.launches[s] = g.planLaunch(form)
	}
	guarded := form == gridStride || form >= grid && g.chance(70) || form == overLine && g.chance(20)
	g.planSlices(guarded || form < grid)
	g.signature()
	g.body(form, guarded)

	k := &Kernel{Seed: seed, lines: append(g.lines, g.helpers...)}
	for s := range g.between(2, numLaunches) {
		k.Launches = append(k.Launches, g.finishLaunch(s))
	}
	return k
}

func (g *generator) planLaunch(form shape) Launch {
	var l Launch
	switch {
	case g.chance(10):
		l.Threads = [2]int{1, 1}
	case form >= grid:
		l.Threads = pick(g, [2]int{32, 1}, [2]int{64, 1}, [2]int{g.between(2, 70), 1}, [2]int{g.between(2, 70), 1}, [2]int{8, g.between(2, 6)})
	case form == overPlane:
		l.Threads = [2]int{pick(g, g.between(1, 9), g.between(30, 36)), g.between(1, 5)}
	case g.elementwise:
		l.Threads = [2]int{pick(g, g.between(1, 20), g.between(1, 300), 256<<g.IntN(3)+g.between(-3, 5), g.between(1000, 2100)), 1}
	default:
		l.Threads = [2]int{pick(g, g.between(2, 12), g.between(2, 70), 32), 1}
	}
	if form >= grid {
		l.Blocks = pick(g, 1, 1, 2, 2, 3)
	}
	n := l.threads()
	if form == gridStride {
		n = g.between(0, 2*n+3)
	} else if form >= grid && g.chance(60) {
		n = max(0, n-g.IntN(12))
	}
	p := g.boundary()
	l.Ints = []int{
		paramN: n,
		paramM: pick(g, 0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 19),
		paramW: g.between(maxWidth, 8),
		paramK: pick(g, 0, 0, 0, 1, 2, 3, 4),
		paramD: pick(g, 1, -1, -1, 2, 3, -7, 10, 64, -128, 641, math.MaxInt32, 1<<32+1, math.MinInt64+1, int(g.Uint64()|1)),
		paramZ: -1,
		paramP: p,
		paramQ: p + g.between(0, 5),
	}
	return l
}

func (l *Launch) threads() int { return max(l.Blocks, 1) * l.Threads[0] * l.Threads[1] }

// planned returns an index whose range in each launch is given by ends.
func (g *generator) planned(text string, lv level, ends func(l *Launch) (lo, hi int)) index {
	x := index{text: text, level: lv}
	for s := range x.span {
		lo, hi := ends(&g.launches[s])
		x.span[s] = interval{lo, max(lo, hi)}
	}
	return x
}

func (g *generator) parameter(name string, at int) index {
	return g.planned(name, blockWide, func(l *Launch) (int, int) { return l.Ints[at], l.Ints[at] })
}

// planSlices chooses the slice parameters. Bounded tells that the body runs only for i < n.
func (g *generator) planSlices(bounded bool) {
	usual := g.element()
	add := func(elem *typ) *slice {
		g.params = append(g.params, &slice{name: SliceNames[len(g.params)], elem: elem})
		return g.params[len(g.params)-1]
	}
	for range 2 {
		g.inputs = append(g.inputs, add(pick(g, usual, usual, g.element())))
	}
	for range 2 {
		s := add(pick(g, usual, usual, g.element()))
		s.width = pick(g, 1, 2, 3, maxWidth, maxWidth)
		s.stride, s.offset = s.width+pick(g, 0, 0, 0, 1, 4), g.chance(20)
		if s.kind = pick(g, rows, rows, rows, pitched); bounded && g.chance(25) {
			s.kind = pick(g, reversed, columns)
		}
		if g.elementwise && g.chance(85) {
			s.layout = layout{width: 1, stride: 1, offset: g.chance(10)}
		}
		g.owned = append(g.owned, s)
	}
	if x, y := g.owned[0], g.owned[1]; g.chance(45) {
		y.elem, y.layout, y.twin, y.readOnly = x.elem, x.layout, x, g.chance(50)
	}
	g.lookupTable, g.hashes = add(int32Type), add(uint64Type)
	g.hashes.layout = layout{width: 1, stride: 1}
	if g.chance(25) {
		g.totals, g.reduction = add(pick(g, float32Type, float64Type)), pick(g, "Min", "Max")
	} else {
		g.totals, g.reduction = add(pick(g, atomics...)), pick(g, "Add", "Add", "Min", "Max", "And", "Or", "Xor")
	}
}

func (g *generator) signature() {
	number, other := pick(g, numbers...), pick(g, recordType, nestType, arrayOf(pick(g, numbers...), 3), pick(g, numbers...))
	g.places = []place{{text: "u", typ: number}, {text: "c", typ: other, readOnly: g.chance(70)}}
	var params []string
	for _, s := range g.params {
		params = append(params, fmt.Sprintf("%s []%s", s.name, s.elem))
	}
	g.emit("//weft:kernel%s", pick(g, "", "", "", "", " const=m", " const=w,k", " const=d,p"))
	g.emit("func %s(t kernel.Thread, %s int, u %s, c %s, %s) {", ownName, intParams, number, other, strings.Join(params, ", "))

	k := g.parameter("k", paramK)
	g.gap = g.planned("gap", blockWide, func(l *Launch) (int, int) {
		gap := l.Ints[paramQ] - l.Ints[paramP]
		return gap, gap
	})
	k.wild, g.gap.wild = true, true
	g.indices = []index{k, g.parameter("w", paramW), g.parameter("n", paramN), g.parameter("m", paramM)}
}

func (g *generator) body(form shape, guarded bool) {
	g.depth = 1
	g.coordinates(form)
	i, n := g.lookup("i"), g.lookup("n")
	g.level = blockWide
	switch {
	case form == gridStride:
		g.emit("for ; i < n; i += size * t.GridDim().X {")
	case guarded && form != cooperative && g.chance(50):
		g.emit("if i < n {")
	case guarded:
		g.emit("if i >= n {")
		g.emit("\treturn")
		g.emit("}")
		g.emit("{")
	default:
		g.emit("{")
	}
	g.depth++
	if guarded {
		g.narrow(i, fixed(0), n)
	}
	if g.elementwise {
		g.elementwiseBody()
	} else {
		g.emit("h := uint64(i)")
		g.budget = g.between(4, 16)
		for g.budget > 0 {
			g.statements(1)
		}
		g.observe(g.places)
		g.saveHash()
		g.emit("_ = h")
	}
	g.depth--
	g.emit("}")
	g.depth--
	g.emit("}")
}

// coordinates declares i, which differs for all threads, and for a grid its relatives.
func (g *generator) coordinates(form shape) {
	last := func(l *Launch) (int, int) { return 0, l.threads() - 1 }
	switch form {
	case overLine:
		g.emit("i := t.Global()")
	case overPlane:
		g.emit("gx, gy := t.Global2()")
		g.emit("i := gy*width + gx")
		signature := &g.lines[1].text
		*signature = strings.Replace(*signature, intParams, intParams+", width", 1)
		for s := range g.launches {
			l := &g.launches[s]
			l.Ints = append(l.Ints, l.Threads[0])
		}
		g.indices = append(g.indices,
			g.planned("gy", divergent, func(l *Launch) (int, int) { return 0, l.Threads[1] - 1 }),
			g.planned("gx", divergent, func(l *Launch) (int, int) { return 0, l.Threads[0] - 1 }))
	default:
		g.emit("size, me := t.BlockDim().X*t.BlockDim().Y, t.Index().Y*t.BlockDim().X+t.Index().X")
		if g.chance(50) {
			g.emit("i := t.Block().X*size + me")
		} else {
			g.emit("i := t.Global()")
			for s := range g.launches {
				l := &g.launches[s]
				l.Threads = [2]int{l.Threads[0] * l.Threads[1], 1}
			}
		}
		g.emit("block, warp, lane := t.Block().X, t.Warp(), t.Lane()")
		g.emit("_, _, _, _, _ = size, me, block, warp, lane")
		size := func(l *Launch) int { return l.Threads[0] * l.Threads[1] }
		g.indices = append(g.indices,
			g.planned("block", blockWide, func(l *Launch) (int, int) { return 0, l.Blocks - 1 }),
			g.planned("warp", warpWide, func(l *Launch) (int, int) { return 0, (size(l) - 1) / 32 }),
			g.planned("lane", divergent, func(l *Launch) (int, int) { return 0, min(size(l), 32) - 1 }),
			g.planned("me", divergent, func(l *Launch) (int, int) { return 0, size(l) - 1 }))
	}
	if form == gridStride {
		last = func(l *Launch) (int, int) { return 0, l.Ints[paramN] - 1 }
	}
	if form == cooperative {
		g.declareShared()
	}
	i := g.planned("i", divergent, last)
	g.indices = append(g.indices, i)
	for s, r := range i.span {
		g.runs[s] = r.hi + 1
	}
}

func (g *generator) elementwiseBody() {
	store := func() {
		s := pick(g, g.owned...)
		if s.readOnly {
			s = s.twin
		}
		p := g.at(s, g.cell(s, g.column(s)))
		if g.chance(60) {
			p = g.leaf(p)
		}
		g.assign(p)
	}
	g.emit("_ = i")
	for range g.between(1, 2) {
		g.removable(func() {
			if !g.chance(20) {
				store()
				return
			}
			g.emit("if %s {", bare(g.condition(1)))
			g.nested(store)
			g.emit("}")
		})
	}
}
