// Package merge merges and sorts by comparing elements. A block makes one tile of the result in shared memory.
package merge

import (
	"math/bits"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/par/block"
	"github.com/weft-gpu/weft/par/internal/mergepath"
	"github.com/weft-gpu/weft/par/internal/radix"
)

//go:generate go tool weft generate

type order[T any] interface {
	Less(a, b T) bool
}

// MaxElementSize is the bytes of a tile, of which a block holds two.
const MaxElementSize = 24 << 10

// tiling returns the elements of a tile, and the block that makes one.
func tiling[T any](s *weft.Stream) (size int, block weft.Dim) {
	const threads = 256
	bytes := min(MaxElementSize, lib.SharedRoom(s, threads)/2)
	size = min(max(bytes/max(lib.SizeOf[T](), 1), 1), threads*maxItems)
	if size >= threads {
		size = ((size/threads - 1) | 1) * threads
	}
	if lib.OnCPU(s) {
		return size, weft.Dim{X: 1}
	}
	return size, weft.Dim{X: min(lib.CeilDiv(size, 32)*32, threads)}
}

// Sort sorts each tile of x, and then merges pairs of ever longer runs.
func Sort[T any, O order[T]](s *weft.Stream, x weft.Slice[T], order O) {
	n := x.Len()
	if n == 0 {
		return
	}
	size, threads := tiling[T](s)
	tiles := lib.CeilDiv(n, size)
	src, dst := x, weft.Slice[T]{}
	if tiles > 1 {
		dst = weft.MakeUninit[T](s, n)
		defer dst.Free()
	}
	if rounds := bits.Len(uint(tiles - 1)); rounds%2 == 1 { // so that the last one writes to x
		src, dst = dst, src
	}
	if items := itemsOf(size, threads); items > 0 {
		launchSortInRegisters(s, weft.Grid(weft.Dim{X: tiles}, threads), src, x, threads.X, items, order)
	} else {
		launchSortTiles(s, weft.Grid(weft.Dim{X: tiles}, threads), src, x, size, order)
	}
	for run := size; run < n; run *= 2 {
		mergeRuns(s, dst, runsArgs[T]{src, src.Slice(run, n), run}, order)
		src, dst = dst, src
	}
}

// Merge merges a and b into dst.
func Merge[T any, O order[T]](s *weft.Stream, dst, a, b weft.Slice[T], order O) {
	if dst.Len() > 0 {
		mergeRuns(s, dst, runsArgs[T]{a, b, dst.Len()}, order)
	}
}

var _ = []any{
	Merge[uint8, radix.Order[uint8]], Merge[uint16, radix.Order[uint16]],
	Merge[uint32, radix.Order[uint32]], Merge[uint64, radix.Order[uint64]],
}

func mergeRuns[T any, O order[T]](s *weft.Stream, dst weft.Slice[T], src runsArgs[T], order O) {
	size, threads := tiling[T](s)
	tiles := lib.CeilDiv(dst.Len(), size)
	splits := weft.MakeUninit[int](s, tiles)
	defer splits.Free()
	launchSplitTiles(s, weft.Over(tiles), splits, src, size, order)
	if items := itemsOf(size, threads); items > 0 {
		launchMergeInRegisters(s, weft.Grid(weft.Dim{X: tiles}, threads), dst, src, splits, threads.X, items, order)
	} else {
		launchMergeTiles(s, weft.Grid(weft.Dim{X: tiles}, threads), dst, src, splits, size, order)
	}
}

// runs are pairs of sorted runs. Those of a pair start at the same index of a and b, where its result does too.
type runs[T any] struct {
	a, b   []T
	length int
}

// pair returns the runs that make element i of the result, and how many elements they make before that.
func (r runs[T]) pair(i int) (a, b []T, before int) {
	before = i % (2 * r.length)
	from, to := i-before, i-before+r.length
	return r.a[min(from, len(r.a)):min(to, len(r.a))], r.b[min(from, len(r.b)):min(to, len(r.b))], before
}

// sources returns the elements of each run that make a tile.
func (r runs[T]) sources(tile, size int, splits []int) (a, b []T) {
	a, b, before := r.pair(tile * size)
	a, b = a[splits[tile]:], b[before-splits[tile]:]
	if len(a)+len(b) <= size {
		return a, b
	}
	fromA := min(max(splits[tile+1]-splits[tile], 0), size) // only an inconsistent order needs the limits
	return a[:fromA], b[:size-fromA]
}

//weft:kernel const=size
func sortTiles[T any, O order[T]](t kernel.Thread, dst, src []T, size int, order O) {
	tile, scratch := kernel.SharedSliceUninit[T](t, size), kernel.SharedSliceUninit[T](t, size)
	from := t.Block().X * size
	n := min(size, len(src)-from)
	copyTogether(t, tile, src[from:from+n])
	block.Sort(t, scratch, tile[:n], order.Less)
	copyTogether(t, dst[from:], tile[:n])
}

// splitTiles finds where each tile starts in its first run.
//
//weft:kernel
func splitTiles[T any, O order[T]](t kernel.Thread, splits []int, src runs[T], size int, order O) {
	a, b, before := src.pair(t.Global() * size)
	splits[t.Global()] = mergepath.Split(a, b, before, order.Less)
}

//weft:kernel const=size
func mergeTiles[T any, O order[T]](t kernel.Thread, dst []T, src runs[T], splits []int, size int, order O) {
	in, out := kernel.SharedSliceUninit[T](t, size), kernel.SharedSliceUninit[T](t, size)
	tile := t.Block().X
	a, b := src.sources(tile, size, splits)
	n, fromA := len(a)+len(b), len(a)
	copyTogether(t, in, a)
	copyTogether(t, in[fromA:], b)
	t.Sync()

	share := (size + t.BlockDim().X - 1) / t.BlockDim().X
	if from := t.Index().X * share; from < n {
		mergepath.Fill(out[from:min(from+share, n)], in[:fromA], in[fromA:n], from, order.Less)
	}
	t.Sync()
	copyTogether(t, dst[tile*size:], out[:n])
}

func copyTogether[T any](t kernel.Thread, dst, src []T) {
	for i := t.Index().X; i < len(src); i += t.BlockDim().X {
		dst[i] = src[i]
	}
}
