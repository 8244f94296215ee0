package gpu

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel"
)

// A tuning holds the choices that were made by timing Llama-3-8B's shape on an H200.
type tuning struct {
	warps int // in a block of the thin kernel
	// prefetch is the bytes that a thin product asks for of the matrix after it. It gains 3% with quantised weights,
	// and nothing with others or in attention.
	prefetch int
}

func (l layout) tuning() tuning {
	if l.coded() {
		return tuning{warps: 4, prefetch: 4 << 20}
	}
	return tuning{warps: 8}
}

// mostStages is the depth of a warp's ring. One stage is slower, and so are four.
const mostStages = 2

// isThin reports whether the thin kernel takes m. For quantised weights it goes on longer, since Gemm needs them expanded.
func (p *pass) isThin(m *matrix) bool {
	if m.coded() {
		return p.hasMMA() && p.precision == bf16 && p.count <= 8*codedGroups
	}
	return p.hasMMA() && p.count <= 8*denseGroups
}

func (n *net) prefetches() bool { return n.onGPU && n.capability == 90 }

// ahead returns the start of a matrix, for the launch before its own to prefetch.
func (p *pass) ahead(m *matrix, bytes int) weft.Slice[uint32] {
	if m == nil || !p.prefetches() || !p.isThin(m) {
		return weft.Slice[uint32]{}
	}
	return m.data.Slice(0, min(m.data.Len(), bytes/4))
}

// multiply gives m's product with x to an outlet, unless it is left for the next norm.
func (p *pass) multiply(m *matrix, x weft.Slice[uint32], stride int, o outletArgs, e ending, next *matrix) {
	o.bias, o.first, o.count = m.bias, m.first, m.rows
	e.use, e.biased, e.ragged, e.shape = m.use, m.bias.Len() > 0, m.rows%unitRows != 0, p.shape
	if p.isThin(m) {
		d, warps := p.designThin(m, e, stride)
		launchThin(p.s, weft.Grid(weft.Dim{X: m.paddedRows() / unitRows}, weft.Dim{X: 32 * warps}), o, m.data, x,
			p.ahead(next, m.tuning().prefetch), p.count, bases{twice(lowBase), twice(highBase)}, d)
		return
	}
	switch p.precision {
	case fp32:
		gemm[float32, float32](p, m, x, stride)
	case fp16:
		gemm[kernel.BFloat16, kernel.Float16](p, m, x, stride)
	default:
		gemm[kernel.BFloat16, kernel.BFloat16](p, m, x, stride)
	}
	if octets := m.paddedRows() / 8; m.use != toLogits && (m.use != toResidual || p.share != nil) {
		launchDrain(p.s, weft.Over(octets, p.count), o, p.sums, octets, e)
	}
}

// designThin leaves room in a multiprocessor's shared memory for 16 warps.
func (p *pass) designThin(m *matrix, e ending, stride int) (d thinDesign, warps int) {
	d = thinDesign{
		layout: m.layout, ending: e, inputStride: stride, groups: powerOfTwo(lib.CeilDiv(p.count, 8)),
		stageSize: m.weightVectors(), single: p.count == 1, prefetches: p.prefetches(),
	}
	if d.single {
		d.stageSize += m.cols() / m.units / 8
	}
	warps = max(min(m.tuning().warps, m.units), d.groups)
	room := (p.sharedMemory-4<<10)/16 - 4*d.groups*8*unitRows
	d.stages = max(min(room/(16*d.stageSize), mostStages, lib.CeilDiv(m.units, warps)), 1)
	return d, warps
}

// gemm leaves a product in logits, or in sums.
func gemm[R float32 | kernel.BFloat16, E element](p *pass, m *matrix, x weft.Slice[uint32], stride int) {
	cols, outputs, each := m.cols(), m.paddedRows(), m.paddedRows()
	if m.use == toLogits {
		outputs = m.rows
	}
	if m.coded() {
		each = m.expandedRows(p.precision)
	}
	inputs := view[E](x, p.count, stride).Slice(0, p.count, 0, cols)
	for from := 0; from < outputs; from += each {
		to, w := min(from+each, outputs), m.data
		if m.coded() {
			launchExpand(p.s, weft.Over(cols/8, to-from), p.expanded, w.Slice(m.words(from), w.Len()), m.layout, p.precision)
			w = p.expanded
		}
		weights := view[E](w, to-from, cols).T()
		if m.use == toLogits {
			blas.Gemm(p.s, view[float32](p.logits, p.count, outputs).Slice(0, p.count, from, to), 1, inputs, weights, 0)
		} else {
			blas.Gemm(p.s, view[R](p.sums, p.count, outputs).Slice(0, p.count, from, to), 1, inputs, weights, 0)
		}
	}
}

func view[T, U any](x weft.Slice[U], rows, cols int) blas.Matrix[T] {
	return blas.View(weft.Reinterpret[T](x).Slice(0, rows*cols), rows, cols)
}
