package randkernel

import "fmt"

// maxBlock is the most threads in a block. The prelude's blockSum depends on it.
const maxBlock = 128

// sharedMemory describes the variables sh, with an element for each thread, and bins, for atomics.
// Between the barriers of a reading phase any thread reads any of them. Elsewhere a thread touches
// only its own element, and adds to bins.
type sharedMemory struct {
	elem, bin *typ
}

const numBins = 5

func (g *generator) declareShared() {
	elem := g.element()
	g.shared = &sharedMemory{elem, pick(g, atomics...)}
	uninit := pick(g, "", "", "Uninit")
	if g.chance(50) {
		g.emit("sh := kernel.Shared%s[[%d]%s](t)", uninit, maxBlock, elem)
	} else {
		g.emit("sh := kernel.SharedSlice%s[%s](t, size)", uninit, elem)
	}
	g.emit("bins := kernel.Shared[[%d]%s](t)", numBins, g.shared.bin)
	g.emit("_, _ = sh, bins")
	switch {
	case uninit != "" && elem.isNumber():
		g.emit("sh[me] = %s", convert("me", intType, elem))
	case uninit != "":
		g.emit("sh[me] = %s{}", elem)
	}
}

func (g *generator) sharedPlace() place {
	p := place{text: "sh[me]", typ: g.shared.elem, readOnly: g.reading, fallible: true}
	switch {
	case !g.reading:
	case g.chance(25):
		p.text, p.typ = fmt.Sprintf("bins[%s]", g.below(numBins)), g.shared.bin
	default:
		p.text = "sh[" + pick(g, g.natural(divergent).text+"%size", "size-1-me", "(me+1)%size", "max(me-1, 0)", "me/2", "0") + "]"
	}
	return p
}

func (g *generator) barrier() {
	switch choice := g.IntN(10); {
	case choice == 0:
		g.emit("t.Sync()")
	case choice == 1:
		x := ranging(g.define("j", "t.SyncCount("+bare(g.condition(1))+")"), blockWide, 0, maxBlock)
		g.indices = append(g.indices, x)
		g.mix(x.text, intType)
	case choice == 2 && !g.inLoop:
		t := pick(g, numbers...)
		g.declare(t, fmt.Sprintf("blockSum(t, me, %s)", bare(g.value(t, 1))))
	case g.reading || g.depth >= maxDepth:
		g.observe([]place{g.sharedPlace()})
	default:
		g.removable(func() { g.assign(g.leaf(g.sharedPlace())) })
		g.emit("t.Sync()")
		g.emit("{")
		g.block(func() {
			g.reading, g.targets = true, nil
			g.removable(func() {
				p := g.sharedPlace()
				g.declare(p.typ, p.text)
			})
		})
		g.emit("t.Sync()")
	}
}

func (g *generator) warpOperation() {
	t := pick(g, numbers...)
	switch g.IntN(8) {
	case 0:
		g.declare(uint32Type, fmt.Sprintf("kernel.Ballot(t, %s)", bare(g.condition(1))))
	case 1:
		g.emit("if kernel.%s(t, %s) {", pick(g, "Any", "All"), bare(g.condition(1)))
		g.block(func() { g.level = warpWide })
	case 2:
		g.declare(t, fmt.Sprintf("kernel.Warp%s(t, %s)", pick(g, "Sum", "Min", "Max"), bare(g.value(t, 1))))
	case 3:
		g.emit("t.SyncWarp()")
	default:
		distance := pick(g, fixed(pick(g, 1, 2, 16, 31, 32)), g.index(divergent))
		g.declare(t, fmt.Sprintf("kernel.Shuffle%s(t, %s, %s)", pick(g, "", "Up", "Down", "Xor"), bare(g.value(t, 1)), bare(distance.text)))
	}
}

// atomic updates memory that threads share with one commutative operation, whose result depends on
// the order and so is dropped, or the thread's own cell with any.
func (g *generator) atomic() {
	g.risked = true
	switch own := pick(g, g.owned...); {
	case own.elem.bits >= 32 && !own.readOnly && g.chance(40):
		op := pick(g, "Swap", "Add", "Min", "Max", "CompareAndSwap")
		operands := bare(g.value(own.elem, 1))
		if op == "CompareAndSwap" {
			operands = pick(g, "0", "1") + ", " + operands
		}
		g.declare(own.elem, fmt.Sprintf("kernel.Atomic%s(&%s, %s)", op, g.at(own, g.cell(own, g.column(own))).text, operands))
	case g.shared != nil && !g.reading && g.chance(60):
		g.emit("kernel.AtomicAdd(&bins[%s], %s)", g.below(numBins), bare(g.value(g.shared.bin, 1)))
	default:
		at := pick(g, g.below(4), g.natural(divergent))
		g.emit("kernel.Atomic%s(&%s, %s)", g.reduction, g.at(g.totals, at).text, bare(g.value(g.totals.elem, 1)))
	}
}
