package cost_test

import (
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
	"github.com/weft-gpu/weft/tile"
)

//go:generate go run ../../cmd/weft generate

//weft:kernel
func copyFloats(t kernel.Thread, dst, src []float32) {
	dst[t.Global()] = src[t.Global()]
}

//weft:kernel
func strided(t kernel.Thread, dst, src []float32, stride int) {
	dst[t.Global()] = src[t.Global()*stride]
}

//weft:kernel
func gather(t kernel.Thread, dst, src []float32, index []int32) {
	dst[t.Global()] = src[index[t.Global()]]
}

type particle struct{ x, y, z float32 }

//weft:kernel
func norms(t kernel.Thread, dst []float32, points []particle) {
	p := points[t.Global()]
	dst[t.Global()] = p.x*p.x + p.y*p.y + p.z*p.z
}

//weft:kernel
func axpy64(t kernel.Thread, a float64, x, y []float64) {
	y[t.Global()] += a * x[t.Global()]
}

//weft:kernel
func stencil(t kernel.Thread, dst, src []float32, n int) {
	x, y := t.Global2()
	if x > 0 && y > 0 && x < n-1 && y < n-1 {
		i := y*n + x
		dst[i] = src[i-1] + src[i+1] + src[i-n] + src[i+n]
	}
}

//weft:kernel
func transposeNaive(t kernel.Thread, dst, src []float32, n int) {
	x, y := t.Global2()
	dst[x*n+y] = src[y*n+x]
}

// transposeThrough moves a square of 32 through tile, in blocks of 32×8.
func transposeThrough[T any](t kernel.Thread, dst, src, tile []T, n, pitch int) {
	me, left, top := t.Index(), t.Block().X*32, t.Block().Y*32
	for turn := range 4 {
		row := me.Y + 8*turn
		tile[row*pitch+me.X] = src[(top+row)*n+left+me.X]
	}
	t.Sync()
	for turn := range 4 {
		row := me.Y + 8*turn
		dst[(left+row)*n+top+me.X] = tile[me.X*pitch+row]
	}
}

//weft:kernel
func transposeTiled(t kernel.Thread, dst, src []float32, n int) {
	transposeThrough(t, dst, src, kernel.SharedUninit[[32 * 32]float32](t)[:], n, 32)
}

//weft:kernel
func transposePadded(t kernel.Thread, dst, src []float32, n int) {
	transposeThrough(t, dst, src, kernel.SharedUninit[[32 * 33]float32](t)[:], n, 33)
}

//weft:kernel
func transposeDoubles(t kernel.Thread, dst, src []float64, n int) {
	transposeThrough(t, dst, src, kernel.SharedUninit[[32 * 32]float64](t)[:], n, 32)
}

//weft:kernel
func sumModulo(t kernel.Thread, dst, src []float32) {
	part, me := kernel.SharedUninit[[256]float32](t), t.Index().X
	part[me] = src[t.Global()]
	for step := 1; step < 256; step *= 2 {
		t.Sync()
		if me%(2*step) == 0 {
			part[me] += part[me+step]
		}
	}
	if me == 0 {
		dst[t.Block().X] = part[0]
	}
}

//weft:kernel
func sumInterleaved(t kernel.Thread, dst, src []float32) {
	part, me := kernel.SharedUninit[[256]float32](t), t.Index().X
	part[me] = src[t.Global()]
	for step := 1; step < 256; step *= 2 {
		t.Sync()
		if i := 2 * step * me; i < 256 {
			part[i] += part[i+step]
		}
	}
	if me == 0 {
		dst[t.Block().X] = part[0]
	}
}

//weft:kernel
func sumSequential(t kernel.Thread, dst, src []float32) {
	part, me := kernel.Shared[[256]float32](t), t.Index().X
	part[me] = src[t.Global()]
	for step := 128; step > 0; step /= 2 {
		t.Sync()
		if me < step {
			part[me] += part[me+step]
		}
	}
	if me == 0 {
		dst[t.Block().X] = part[0]
	}
}

//weft:kernel
func matmulNaive(t kernel.Thread, c, a, b []float32, n int) {
	x, y := t.Global2()
	var sum float32
	for k := range n {
		sum += a[y*n+k] * b[k*n+x]
	}
	c[y*n+x] = sum
}

//weft:kernel
func matmulTiled(t kernel.Thread, c, a, b []float32, n int) {
	tileA, tileB := kernel.SharedUninit[[16][16]float32](t), kernel.SharedUninit[[16][16]float32](t)
	x, y := t.Global2()
	me := t.Index()
	var sum float32
	for start := 0; start < n; start += 16 {
		tileA[me.Y][me.X], tileB[me.Y][me.X] = a[y*n+start+me.X], b[(start+me.Y)*n+x]
		t.Sync()
		for k := range 16 {
			sum += tileA[me.Y][k] * tileB[k][me.X]
		}
		t.Sync()
	}
	c[y*n+x] = sum
}

// sharedQuads loads 16 bytes a lane, from a place that groups of lanes share.
//
//weft:kernel
func sharedQuads(t kernel.Thread, dst []float32, group, stride int) {
	quads := kernel.Shared[[256][4]float32](t)
	q := quads[t.Lane()/group*stride&255]
	dst[t.Global()] = q[0] + q[1] + q[2] + q[3]
}

// sharedTriples has loads that ptxas merges.
//
//weft:kernel
func sharedTriples(t kernel.Thread, dst []float32) {
	q := &kernel.Shared[[256][4]float32](t)[t.Index().X]
	dst[t.Global()] = q[1] + q[2] + q[3]
}

//weft:kernel
func loadMatrices(t kernel.Thread, dst []uint32, pitch int) {
	rows := kernel.Shared[[512][4]uint32](t)
	m := sm.LoadMatrices[[4]uint32](t, &rows[t.Lane()*pitch&511][0])
	dst[t.Global()] = m[0] ^ m[1] ^ m[2] ^ m[3]
}

// rowSums has a loop whose length differs between lanes, with a turn that some leave early.
//
//weft:kernel
func rowSums(t kernel.Thread, dst, values []float32, starts []int32, ends []bool) {
	var sum float32
	for i := starts[t.Global()]; !ends[i]; i++ {
		if i%3 == 0 {
			continue
		}
		sum += values[i]
	}
	dst[t.Global()] = sum
}

//weft:kernel
func gridStride(t kernel.Thread, x []float32) {
	for i := t.Global(); i < len(x); i += t.GridDim().X * t.BlockDim().X {
		x[i] *= 2
	}
}

//weft:kernel
func matmulTiles(block tile.Block, c []float32, a, b []kernel.BFloat16, n int) {
	row, col := block.Index().X*64, block.Index().Y*64
	sum := tile.Full[float32](64, 64, 0)
	for k := 0; k < n; k += 32 {
		sum = tile.Dot(tile.View(a, n, n).Load(row, k, 64, 32), tile.View(b, n, n).Load(k, col, 32, 64), sum)
	}
	tile.View(c, n, n).Store(row, col, sum)
}

//weft:kernel
func nested(t kernel.Thread, x []float64, n int) {
	v := x[t.Global()]
	for range n {
		for range n {
			for range n {
				for range n {
					v = v*v + 1
				}
			}
		}
	}
	x[t.Global()] = v
}

// chain passes a flag from each block to the next.
//
//weft:kernel
func chain(t kernel.Thread, flags []int32) {
	if b := t.Block().X; t.Index().X == 0 {
		for b > 0 && kernel.AtomicLoad(&flags[b-1]) == 0 {
		}
		kernel.AtomicStore(&flags[b], 1)
	}
}

//weft:kernel
func chase(t kernel.Thread, next []int32) {
	at := next[0]
	for at >= 0 {
		at = next[at]
	}
	next[1] = at
}

//weft:kernel
func eitherSlice(t kernel.Thread, dst, a, b []float32) {
	if t.Global()%2 == 0 {
		a = b
	}
	dst[t.Global()] = a[t.Global()]
}

//weft:kernel
func evenLanes(t kernel.Thread, dst []float32) {
	if i := t.Global(); i%2 == 0 {
		dst[i] = 1
	}
}

func element(x []float32, i int) float32 { return x[i] }

//weft:kernel
func throughHelper(t kernel.Thread, dst, src []float32) {
	near := element(src, t.Global())
	dst[t.Global()] = near + element(src, 32*t.Global())
}
