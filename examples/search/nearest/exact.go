// Package nearest finds nearest neighbours by Euclidean distance: exactly, or in an inverted file (IVF) of k-means clusters.
//
// A matrix product gives all distances at once, as |q|² - 2q·x + |x|², but loses digits to rounding and to
// cancellation. So it only sifts here: less its greatest error, it is a lower bound, and the few vectors whose
// bounds are low enough are then measured directly. That lets it use tensor cores, and still be exact.
package nearest

import (
	"math"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas"
	"github.com/weft-gpu/weft/kernel"
)

//go:generate go tool weft generate

const (
	// Largest is the greatest magnitude of an element. No sum of squares then overflows.
	Largest = 1e15
	// None is the ID of a neighbour that does not exist, since too few vectors were searched.
	None = -1

	queriesAtOnce = 8192    // a warp each, which fills a large GPU
	boundsAtOnce  = 1 << 26 // unless the device has little memory
	warps         = 4       // in a block
)

// Vectors are the rows of a matrix, one after another. They are fewer than 2³¹.
type Vectors struct {
	Data weft.Slice[float32]
	Dim  int
}

// Len returns the number of vectors.
func (v Vectors) Len() int { return v.Data.Len() / v.Dim }

// Slice returns the vectors from lo up to hi.
func (v Vectors) Slice(lo, hi int) Vectors { return Vectors{v.Data.Slice(lo*v.Dim, hi*v.Dim), v.Dim} }

func (v Vectors) matrix() blas.Matrix[float32] { return blas.View(v.Data, v.Len(), v.Dim) }

// A Neighbour is a vector's number and its squared distance from a query.
type Neighbour struct {
	ID      int32
	Squared float32
}

// key orders neighbours by distance and then by number. Floats that are not negative order as their bits do.
func key(squared float32, id int32) uint64 { return uint64(math.Float32bits(squared))<<32 | uint64(id) }

func neighbour(key uint64) Neighbour {
	return Neighbour{max(int32(key), None), math.Float32frombits(uint32(key >> 32))}
}

// Exact sets each k elements of found to the vectors that are nearest to one query, the nearest first.
// k follows from the lengths.
func Exact(s *weft.Stream, found weft.Slice[Neighbour], queries, vectors Vectors) {
	if queries.Len() == 0 {
		return
	}
	if found.Len() == queries.Len() && suitsClosest(s, vectors) {
		closest(s, found, queries, vectors)
		return
	}
	room := min(boundsAtOnce, scratchLimit(s))
	rows := min(queries.Len(), max(queriesAtOnce, room/vectors.Len()))
	cols := min(vectors.Len(), max(1, room/rows/256)*256)
	k := found.Len() / queries.Len()
	bounds, norms, keys := weft.MakeUninit[float32](s, rows*cols), shrunkNorms(s, vectors), blankKeys(s, found.Len(), k)
	defer free(bounds, norms, keys)

	for top := 0; top < queries.Len(); top += rows {
		bottom := min(top+rows, queries.Len())
		some := queries.Slice(top, bottom)
		for left := 0; left < vectors.Len(); left += cols {
			right := min(left+cols, vectors.Len())
			part := blas.View(bounds, some.Len(), right-left)
			blas.Gemm(s, part, -2, some.matrix(), vectors.Slice(left, right).matrix().T(), 0, blas.Bias(norms.Slice(left, right)), blas.TF32())
			job := searchArgs{keys.Slice(top*k, bottom*k), some.Data, vectors.Data, k, vectors.Dim}
			launchSiftRows(s, warpEach(some.Len()), job, bounds, left, right)
		}
	}
	launchOrder(s, weft.Over(found.Len()), found, keys, k)
}

// mostScratch is the most floats that a search keeps at once, on a device with memory to spare. Tests lower it.
var mostScratch = 1 << 30

func scratchLimit(s *weft.Stream) int {
	return min(mostScratch, max(1<<22, s.Device().Properties().Memory/64))
}

func warpEach(n int) weft.Config { return weft.Cover(weft.Dim{X: 32 * warps}, 32*n) }

func free(all ...interface{ Free() }) {
	for _, x := range all {
		x.Free()
	}
}

func shrunkNorms(s *weft.Stream, v Vectors) weft.Slice[float32] {
	norms := weft.MakeUninit[float32](s, v.Len())
	launchShrinkNorms(s, warpEach(v.Len()), norms, v.Data, v.Dim)
	return norms
}

func blankKeys(s *weft.Stream, n, k int) weft.Slice[uint64] {
	keys := weft.MakeUninit[uint64](s, n)
	launchBlank(s, weft.Over(n), keys, k)
	return keys
}

// shrink takes from |x|² x's share of the error in a bound. A term of the product is off by under 2⁻⁹ in TF32,
// each addition adds a little, and 2|q||x| ≤ |q|² + |x|².
func shrink(norm float32, dim int) float32 { return norm * (1 - 0x1p-9 - float32(dim+8)*0x1p-21) }

func shrunkNorm(t kernel.Thread, x []float32) float32 {
	var sum float32
	for i := t.Lane(); i < len(x); i += 32 {
		sum += x[i] * x[i]
	}
	return shrink(kernel.WarpSum(t, sum), len(x))
}

func squaredDistance(t kernel.Thread, a, b []float32) float32 {
	var sum float32
	for i := t.Lane(); i < len(a); i += 32 {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return kernel.WarpSum(t, sum)
}

//weft:kernel const=dim
func shrinkNorms(t kernel.Thread, norms, vectors []float32, dim int) {
	if v := t.Global() / 32; v < len(norms) {
		if norm := shrunkNorm(t, vectors[v*dim:][:dim]); t.Lane() == 0 {
			norms[v] = norm
		}
	}
}

// blank makes keys that are worse than any vector's, and differ from each other.
//
//weft:kernel
func blank(t kernel.Thread, keys []uint64, k int) {
	keys[t.Global()] = key(math.MaxFloat32, 0) | uint64(math.MaxUint32-t.Global()%k)
}

// order puts each key at its place among the k of its query.
//
//weft:kernel
func order(t kernel.Thread, found []Neighbour, keys []uint64, k int) {
	mine, start := keys[t.Global()], t.Global()/k*k
	place := start
	for _, other := range keys[start:][:k] {
		if other < mine {
			place++
		}
	}
	found[place] = neighbour(mine)
}

// siftRows has a row of bounds for each query, with the vectors from left up to right.
//
//weft:kernel
func siftRows(t kernel.Thread, s search, bounds []float32, left, right int) {
	if q, cols := t.Global()/32, right-left; q*s.k < len(s.keys) {
		l := s.shortlist(t, q)
		l.sift(t, bounds[q*cols:][:cols], s.vectors[left*s.dim:], func(i int) int32 { return int32(left + i) })
	}
}
