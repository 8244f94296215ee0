// Package floatgemm computes matrix products in float32, TF32 and float64.
//
//	kernel           for                                    from
//	multiplyAdd      float32, and float64 before sm_80      any GPU
//	multiplyWarps    float64 and TF32, with mma.sync        sm_80
//	multiplyGroups   large products in TF32, with wgmma     sm_90 only
//	multiplyTiles    all three                              cpu
package floatgemm

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/plaingemm"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel"
)

//go:generate go tool weft generate

type float interface{ float32 | float64 }

// A shape is how a block divides its work. It has a tile of rows×cols sums, and takes depth of K in a step.
type shape struct {
	rows, cols, depth  int
	warpRows, warpCols int
	stages             int // of its ring
}

func (s shape) warpCorner(t kernel.Thread) (top, left int) {
	across := s.cols / s.warpCols
	return t.Warp() / across * s.warpRows, t.Warp() % across * s.warpCols
}

// A variant is all that a kernel is compiled for.
type variant struct {
	shape
	threads  int
	a, b     layout
	epilogue product.Epilogue
	denseC   bool // the elements of its rows are adjacent
	async    bool // the GPU has cp.async
	wide     bool // it has sm.MMAFloat64Wide
}

// Float32 computes p.
//
//go:noinline
func Float32(s *weft.Stream, p *product.Product[float32, float32]) { run(s, p) }

// Float64 computes p. Inlined in another package, it and Float32 would make p escape.
//
//go:noinline
func Float64(s *weft.Stream, p *product.Product[float64, float64]) { run(s, p) }

func run[T float](s *weft.Stream, p *product.Product[T, T]) {
	if isTiny(p.Shape) || isVast(p) {
		plaingemm.Run[T](s, p)
		return
	}
	const mostBatches = 65535 // on an axis of a grid
	on := machineOf(s)
	for first := 0; first < p.Batch; first += mostBatches {
		q := *p
		q.Batch, q.C, q.A, q.B = min(p.Batch-first, mostBatches), from(p.C, first), from(p.A, first), from(p.B, first)
		follow(s, &q, on, choose(&q, on))
	}
}

// isTiny reports whether tiles would be mostly empty.
func isTiny(p product.Shape) bool { return p.K <= 4 || p.K <= 32 && p.M*p.N <= 16*16 }

// isVast reports whether a side or a stride is beyond what tiles and tensor maps take.
func isVast[T float](p *product.Product[T, T]) bool {
	return max(p.M, p.N, p.K, p.C.Row, p.C.Col, p.A.Row, p.A.Col, p.B.Row, p.B.Col) > 1<<31-1024
}

func from[T float](m product.Matrix[T], batch int) product.Matrix[T] {
	m.Data = m.Data.Slice(batch*m.Batch, m.Data.Len())
	return m
}

func follow[T float](s *weft.Stream, p *product.Product[T, T], on machine, how plan) {
	if how.method == inGroups {
		runGroups(s, any(p).(*product.Product[float32, float32]), how.groups, on.multiprocessors)
		return
	}
	c, parts := outputOf(p), lib.CeilDiv(p.K, how.part)
	if parts == 1 {
		launch(s, p, c, p.Epilogue(), on, how)
		return
	}
	size := p.M * p.N
	sums := outputArgs[T]{
		data: weft.MakeUninit[T](s, parts*p.Batch*size), rows: p.M, cols: p.N, alpha: 1,
		strides: product.Strides{Batch: size, Row: p.N, Col: 1}, partStride: p.Batch * size,
	}
	defer sums.data.Free()
	launch(s, p, sums, product.Epilogue{Part: p.Part}, on, how)
	launchAddParts(s, weft.Over(p.N, p.M, p.Batch), c, sums, parts, p.Epilogue())
}

// launch gives a block to each tile of c and each part of K.
func launch[T float](s *weft.Stream, p *product.Product[T, T], c outputArgs[T], e product.Epilogue, on machine, how plan) {
	a, b := factorsOf(p)
	k := span{p.K, how.part}
	blocks := weft.Dim{X: lib.CeilDiv(p.M, how.rows) * lib.CeilDiv(p.N, how.cols), Y: lib.CeilDiv(p.K, how.part), Z: p.Batch}
	v := variant{shape: how.shape, a: layoutOf(a), b: layoutOf(b), epilogue: e}
	if how.method == onCores {
		v.denseC = c.strides.Col == 1
		launchMultiplyTiles(s, weft.Blocks(blocks.X, blocks.Y, blocks.Z), c, a, b, k, v)
		return
	}
	v.threads, v.async = how.warps()*32, on.capability >= 80
	if how.method == inThreads && v.async {
		if paysToAlign(a, p.K, p.N, how) {
			a = aligned(s, a, p.Shape)
			defer a.data.Free()
		}
		if paysToAlign(b, p.K, p.M, how) {
			b = aligned(s, b, p.Shape)
			defer b.data.Free()
		}
		v.a, v.b = layoutOf(a), layoutOf(b)
	}
	v.a, v.b = withPanels(v.a, a, p.K, how.rows, how), withPanels(v.b, b, p.K, how.cols, how)
	config := weft.Grid(blocks, weft.Dim{X: v.threads})
	if how.method == inWarps {
		v.wide = on.capability >= 90
		launchMultiplyWarps(s, config, c, a, b, k, v)
	} else {
		launchMultiplyAdd(s, config, c, a, b, k, v)
	}
}

func (s shape) warps() int { return s.rows / s.warpRows * (s.cols / s.warpCols) }

func factorsOf[T float](p *product.Product[T, T]) (a, b factorArgs[T]) {
	return factorArgs[T]{p.A.Data, p.M, p.A.Strides}, factorArgs[T]{p.B.Data, p.N, p.B.T().Strides}
}

func outputOf[T float](p *product.Product[T, T]) outputArgs[T] {
	return outputArgs[T]{
		data: p.C.Data, strides: p.C.Strides, rows: p.M, cols: p.N,
		bias: p.Bias.Data, biasStrides: p.Bias.Strides, alpha: T(p.Alpha), beta: T(p.Beta),
	}
}

func isAlongK[T float](x factorArgs[T]) bool {
	return x.strides.Row == 0 || x.strides.Col <= x.strides.Row
}

func layoutOf[T float](x factorArgs[T]) layout {
	if isAlongK(x) {
		return layout{alongK: true, dense: x.strides.Col == 1}
	}
	return layout{dense: x.strides.Row == 1}
}

// withPanels completes l for panels of so many lines, which are padded so that no copy or read meets a bank twice.
// Tensor cores take a panel in either order, so it keeps the factor's. multiplyAdd needs adjacent lines.
func withPanels[T float](l layout, x factorArgs[T], k, lines int, how plan) layout {
	far, length, side := x.strides.Col, x.lines, lines
	if l.alongK {
		far, length, side = x.strides.Row, k, how.depth
	}
	if l.width = 16 / sizeOf[T](); !l.dense || x.data.Address()%16 != 0 || (far|length|x.strides.Batch)%l.width != 0 {
		l.width = 1
	}
	l.across, l.lineGap, l.kGap = min(side/l.width, how.warps()*32), 1, lines+4
	switch {
	case how.method == inWarps && l.alongK:
		l.lineGap, l.kGap = how.depth+4, 1
	case how.method == inWarps:
		l.kGap = lines + 32/sizeOf[T]()
	case l.alongK: // the copies transpose
		l.width, l.across = 1, 8
	}
	l.size = max(lines*l.lineGap, how.depth*l.kGap)
	return l
}
