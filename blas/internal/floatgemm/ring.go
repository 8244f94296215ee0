package floatgemm

import (
	"unsafe"

	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
)

// A factor is a or b, seen as lines that run along K: the rows of a, and the columns of b.
type factor[T float] struct {
	data    []T
	lines   int
	strides product.Strides // from batch to batch, from line to line, and along K
}

// A layout tells how a factor is read, and how its panels lie in shared memory.
type layout struct {
	alongK bool // its closest elements are those of a line, and not those of neighbouring lines
	dense  bool // they are adjacent
	width  int  // how many of them one aligned copy takes
	across int  // how many threads copy them side by side

	lineGap, kGap, size int // of a panel
}

// compiledFor shows the compiler the stride that l knows.
func (x factor[T]) compiledFor(l layout) factor[T] {
	if l.dense && l.alongK {
		x.strides.Col = 1
	} else if l.dense {
		x.strides.Row = 1
	}
	return x
}

func sizeOf[T any]() int {
	var x T
	return int(unsafe.Sizeof(x))
}

// A panel is a step's part of a factor, in shared memory.
type panel[T float] struct {
	data          []T
	lineGap, kGap int
}

func (p panel[T]) at(line, k int) *T { return &p.data[line*p.lineGap+k*p.kGap] }

// A feed copies the lines of a factor that a block needs to one panel after another.
type feed[T float] struct {
	factor[T]
	layout
	batch, first, count int // the block's lines
}

func (f feed[T]) panelIn(memory []T) panel[T] { return panel[T]{memory, f.lineGap, f.kGap} }

// each visits the thread's share of a panel's copies.
func (f feed[T]) each(t kernel.Thread, v variant, visit func(line, k int)) {
	near, far := f.count, v.depth
	if f.alongK {
		near, far = far, near
	}
	for i := 0; i < far; i += v.threads / f.across {
		for j := 0; j < near; j += f.across * f.width {
			x, y := i+t.Index().X/f.across, j+t.Index().X%f.across*f.width
			if f.alongK {
				visit(x, y)
			} else {
				visit(y, x)
			}
		}
	}
}

// copy starts one copy. The factor's last lines stand in for those beyond it, whose sums are never stored.
func (f feed[T]) copy(t kernel.Thread, v variant, to panel[T], line, k, from int) {
	last := f.lines - f.width
	if f.alongK {
		last = f.lines - 1
	}
	source := f.data[f.strides.At(f.batch, min(f.first+line, last), from):][:f.width]
	if v.async {
		sm.CopyAsync(t, to.at(line, k), source, f.width*sizeOf[T]())
		return
	}
	for i, x := range source {
		to.data[line*to.lineGap+k*to.kGap+i] = x
	}
}

// fill copies the panel that starts at k.
func (f feed[T]) fill(t kernel.Thread, v variant, to panel[T], k int) {
	f.each(t, v, func(line, i int) { f.copy(t, v, to, line, i, k+i) })
}

// fillUpTo is fill, with zeros from end on.
func (f feed[T]) fillUpTo(t kernel.Thread, v variant, to panel[T], k, end int) {
	f.each(t, v, func(line, i int) {
		if from := k + i; from < end && (!f.alongK || from <= end-f.width) {
			f.copy(t, v, to, line, i, from)
			return
		}
		for j := range f.width {
			to.data[line*to.lineGap+i*to.kGap+j] = 0
		}
	})
}

// A ring holds the panels of a few steps along K, so that the later ones arrive while a block multiplies the first.
// The step at the end of K comes first, since it alone may be partial. The loop over the others then tests no edge.
type ring[T float] struct {
	variant
	a, b   feed[T]
	memory []T
	corner corner
	steps  int
	// Step 1 starts at first, and the last step at last.
	first, last int
}

// work returns the block's corner, and whether it has anything to compute there.
func (v variant) work(t kernel.Thread, m, n int) (at corner, ok bool) {
	at = corner{batch: t.Block().Z, part: t.Block().Y}
	at.top, at.left = place(t.Block().X, m, n, v.rows, v.cols)
	return at, v.epilogue.Part.Meets(at.top, at.left, v.rows, v.cols)
}

// newRing starts the first copies. Its memory also holds the block's sums at the end.
func newRing[T float](t kernel.Thread, at corner, a, b factor[T], k span, v variant) ring[T] {
	r := ring[T]{variant: v, corner: at, first: at.part * k.part}
	r.a = feed[T]{a.compiledFor(v.a), v.a, at.batch, at.top, v.rows}
	r.b = feed[T]{b.compiledFor(v.b), v.b, at.batch, at.left, v.cols}
	r.memory = kernel.SharedSliceUninit[T](t, max(v.stages*(v.a.size+v.b.size), v.rows*(v.cols+padding)))
	r.steps = max(min(k.part, k.all-r.first)-1, 0)/v.depth + 1
	partial := r.first + (r.steps-1)*v.depth
	r.last = min(partial, k.all) - v.depth // the bound lets the checks go

	x, y := r.panels(0)
	r.a.fillUpTo(t, v, x, partial, k.all)
	r.b.fillUpTo(t, v, y, partial, k.all)
	if v.async {
		sm.CommitCopies(t)
	}
	for step := 1; step < v.stages-1; step++ {
		r.fill(t, step)
	}
	return r
}

func (r ring[T]) panels(step int) (a, b panel[T]) {
	stage := r.memory[int(uint32(step)%uint32(r.stages))*(r.a.size+r.b.size):]
	return r.a.panelIn(stage), r.b.panelIn(stage[r.a.size:])
}

func (r ring[T]) fill(t kernel.Thread, step int) {
	if k := r.first + (step-1)*r.depth; k <= r.last {
		a, b := r.panels(step)
		r.a.fill(t, r.variant, a, k)
		r.b.fill(t, r.variant, b, k)
	}
	if r.async {
		sm.CommitCopies(t)
	}
}

// next waits for a step's panels, and starts to fill those of the step before, which nobody reads any more.
func (r ring[T]) next(t kernel.Thread, step int) (a, b panel[T]) {
	if r.async {
		sm.WaitCopies(t, r.stages-2)
	}
	t.Sync()
	r.fill(t, step+r.stages-1)
	return r.panels(step)
}

// finish has each thread put its sums in shared memory, and stores them from there by whole rows.
func (r ring[T]) finish(t kernel.Thread, c output[T], each func(put func(row, col int, sum T))) {
	if r.async {
		sm.WaitCopies(t, 0)
	}
	t.Sync()
	each(func(row, col int, sum T) { r.memory[row*(r.cols+padding)+col] = c.alpha * sum })
	t.Sync()
	c.store(r.epilogue, r.corner, r.memory, r.rows, r.cols, t.Index().X, r.threads)
}
