package merge

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

// The kernels here keep each thread's part of a tile in registers. They need one tile of shared memory, not two, and
// their loads overlap.

// maxItems is odd, so that the runs of neighbouring threads start in different banks.
const maxItems = 23

// itemsOf returns a thread's elements in a tile, or 0 if these kernels do not suit it.
func itemsOf(size int, block weft.Dim) int {
	if items := size / block.X; 3 <= items && items <= maxItems {
		return items
	}
	return 0
}

// A hand is a thread's elements of a tile.
type hand[T any] [maxItems]T

// A table is a block's tile, which has n elements, as thread me sees it. Indices are unsigned, so one limit proves them in range.
type table[T any] struct {
	tile           []T
	me, n          uint32
	threads, items int
}

func newTable[T any](t kernel.Thread, n, threads, items int) table[T] {
	size := threads * items
	return table[T]{kernel.SharedSliceUninit[T](t, size), uint32(t.Index().X) % uint32(threads), min(uint32(n), uint32(size)), threads, items}
}

// at returns element i, or the last.
func (b table[T]) at(i uint32) T { return b.tile[min(i, min(b.n-1, uint32(len(b.tile)-1)))] }

// load fills the tile with x and then y.
func (b table[T]) load(t kernel.Thread, x, y []T) {
	var h hand[T]
	x, y = x[:min(uint(len(x)), uint(len(b.tile)))], y[:min(uint(len(y)), uint(len(b.tile)))]
	for k := range b.items {
		from, i := x, int(b.me)+k*b.threads
		if i >= len(x) {
			from, i = y, i-len(x)
		}
		if uint(i) < uint(len(from)) {
			h[k] = from[i]
		}
	}
	for k := range b.items {
		b.tile[int(b.me)+k*b.threads] = h[k]
	}
	t.Sync()
}

// publish replaces the tile by the threads' runs.
func (b table[T]) publish(t kernel.Thread, h *hand[T]) {
	t.Sync()
	for k := range b.items {
		b.tile[int(b.me)*b.items+k] = h[k]
	}
	t.Sync()
}

func (b table[T]) store(dst []T) {
	dst = dst[:b.n]
	for k := range b.items {
		if i := int(b.me) + k*b.threads; i < len(dst) {
			dst[i] = b.tile[i]
		}
	}
}

// merge takes the thread's run of the merge of the tile from lo to mid, and from there to hi.
func (b table[T]) merge(h *hand[T], lo, mid, hi uint32, less func(a, b T) bool) {
	// The run starts at an i in the first half and a j in the second that add up to this.
	sum := min(b.me*uint32(b.items), hi) + mid
	i, end := max(sum, lo+hi)-hi, min(sum-mid, mid)
	for i < end {
		if probe := (i + end) / 2; less(b.at(sum-1-probe), b.at(probe)) {
			end = probe
		} else {
			i = probe + 1
		}
	}
	j := sum - i
	x, y := b.at(i), b.at(j)
	for k := range b.items {
		takesY := j < hi && (i >= mid || less(y, x))
		next := i + 1
		if h[k] = x; takesY {
			h[k], next = y, j+1
		}
		if z := b.at(next); takesY {
			j, y = next, z
		} else {
			i, x = next, z
		}
	}
}

//weft:kernel const=threads,items
func sortInRegisters[T any, O order[T]](t kernel.Thread, dst, src []T, threads, items int, order O) {
	from := t.Block().X * threads * items
	b := newTable[T](t, min(len(src)-from, threads*items), threads, items)
	b.load(t, src[from:], nil)
	var h hand[T]
	first := b.me * uint32(items)
	for k := range items {
		h[k] = b.tile[int(first)+k]
	}

	// Only neighbours swap, so equal elements keep their order.
	for range (items + 1) / 2 {
		for parity := range 2 {
			for pair := range items / 2 {
				k := 2*pair + parity
				if x, y := h[k], h[k+1]; first+uint32(k)+1 < b.n && order.Less(y, x) {
					h[k], h[k+1] = y, x
				}
			}
		}
	}
	b.publish(t, &h)
	for team := uint32(1); team < uint32(threads); team *= 2 {
		lo, run := b.me&^(2*team-1)*uint32(items), team*uint32(items)
		b.merge(&h, min(lo, b.n), min(lo+run, b.n), min(lo+2*run, b.n), order.Less)
		b.publish(t, &h)
	}
	b.store(dst[from:])
}

//weft:kernel const=threads,items
func mergeInRegisters[T any, O order[T]](t kernel.Thread, dst []T, src runs[T], splits []int, threads, items int, order O) {
	x, y := src.sources(t.Block().X, threads*items, splits)
	b := newTable[T](t, len(x)+len(y), threads, items)
	b.load(t, x, y)
	var h hand[T]
	b.merge(&h, 0, uint32(len(x)), b.n, order.Less)
	b.publish(t, &h)
	b.store(dst[t.Block().X*threads*items:])
}
