package floatgemm

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel/sm"
)

// runGroups computes p with wgmma. v gives the sections.
func runGroups(s *weft.Stream, p *product.Product[float32, float32], v groupVariant, multiprocessors int) {
	x, y := factorsOf(p)
	if v.transposed = isTransposed(x, y, p.K); v.transposed {
		x, y = y, x
	}
	if !loadable(y, p.K, true) {
		y = packed(s, y, p.Shape)
		defer y.data.Free()
	}
	if !loadable(x, p.K, true) && !loadable(x, p.K, false) {
		x = packed(s, x, p.Shape)
		defer x.data.Free()
	}
	v.xAlongK, v.epilogue = loadable(x, p.K, true), p.Epilogue()

	tiles := v.tiles(p.M, p.N) * p.Batch
	blocks := lib.CeilDiv(tiles, lib.CeilDiv(tiles, multiprocessors)) // more would finish no sooner
	launchMultiplyGroups(s, weft.Grid(weft.Dim{X: blocks}, weft.Dim{X: (consumers + 1) * warpgroup}),
		outputOf(p), tensorOf(x, p.Shape, v.xAlongK), tensorOf(y, p.Shape, true), p.Batch, v)
}

// isTransposed reports whether a should be the factor that stays in shared memory. If neither can as it is, the
// smaller is copied.
func isTransposed(a, b factorArgs[float32], k int) bool {
	return !loadable(b, k, true) && (loadable(a, k, true) || a.lines < b.lines)
}

// loadable reports whether TMA can load x, by rows that run along K or across it.
func loadable(x factorArgs[float32], k int, alongK bool) bool {
	near, far, length := x.strides.Row, x.strides.Col, x.lines
	if alongK {
		near, far, length = far, near, k
	}
	return near == 1 && far >= length && far%4 == 0 && x.strides.Batch%4 == 0 && x.data.Address()%16 == 0
}

func tensorOf(x factorArgs[float32], p product.Shape, alongK bool) tensorArgs {
	m := tensorArgs{weft.Reinterpret[sm.TF32](x.data), [3]int{x.lines, p.K, p.Batch}, [3]int{1, x.strides.Col, x.strides.Batch}}
	if alongK {
		m.size[0], m.size[1], m.stride[1] = p.K, x.lines, x.strides.Row
	}
	if x.strides.Batch == 0 {
		m.size[2], m.stride[2] = 1, m.size[1]*m.stride[1]
	}
	return m
}
