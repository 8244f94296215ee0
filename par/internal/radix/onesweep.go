package radix

import (
	"math/bits"

	"github.com/weft-gpu/weft/kernel"
)

// This file is one pass of Onesweep (Adinets and Merrill, 2022), which reads and writes each key once. A block
// sorts a tile by one digit in shared memory, learns from earlier tiles how many keys of each digit they
// had, and writes each digit's keys behind those.

const (
	warpSize = 32
	maxItems = 32
)

// A shape is what a pass is compiled for.
type shape struct {
	items int // keys of a thread
	format
	pairs bool // values move with the keys
	wide  bool // places need more than 32 bits
}

// A pass moves a portion of the keys to their places by one digit.
type pass[K Word, V any] struct {
	dst, src             []K
	dstValues, srcValues []V
	starts, next         []int    // where each digit's keys go: this portion's, and the next one's
	ticket               []uint32 // the next tile
	status               []uint32 // for each tile and digit
}

// A status is zero, or a count with one of these flags.
const (
	ofTile    = 1 << 30 // the tile's own keys
	upToTile  = 1 << 31 // those of earlier tiles too
	countMask = ofTile - 1
)

//weft:kernel const=sh bounds=512,2
func sweep[K Word, V any](t kernel.Thread, p pass[K, V], flip K, shift uint32, sh shape) {
	me, threads, tiles := t.Index().X, t.BlockDim().X, t.GridDim().X
	size := threads * sh.items
	b := sorter[K, V]{
		order: Order[K]{flip, sh.format}, shape: sh,
		shift:  kernel.SharedUninit[uint32](t),
		counts: kernel.SharedSliceUninit[[digits]uint32](t, threads/warpSize),
		sums:   kernel.SharedUninit[[digits / warpSize]uint32](t),
		moves:  kernel.SharedUninit[[digits]int](t),
		codes:  kernel.SharedSliceUninit[K](t, size),
	}
	if sh.pairs {
		b.values = kernel.SharedSliceUninit[V](t, size)
	}

	// Tiles go by ticket, so a block waits only for those that have started.
	ticket := kernel.SharedUninit[uint32](t)
	if me == 0 {
		*ticket, *b.shift = kernel.AtomicAdd(&p.ticket[0], 1), shift
	}
	if t.SyncCount(me == 0 && *ticket >= skipped) > 0 {
		return
	}
	tile := min(int(*ticket), tiles-1)

	var codes [maxItems]K
	var values [maxItems]V
	padded := (tile+1)*size > len(p.src)
	b.load(t, &codes, &values, p, tile)
	b.count(t, &codes)
	t.Sync()

	count, start := b.scan(t, p.status, tile)
	// Atomics on one counter take turns, so a frequent digit makes the quick way the slower one.
	// The vote shows the GPU's compiler that a warp stays together.
	if careful := t.SyncCount(padded || int(count) > size/8) > 0; sh.pairs || kernel.Any(t, careful) {
		b.rank(t, &codes, &values)
	} else {
		b.rankQuickly(t, &codes)
	}
	if me < digits {
		place := p.starts[me] + int(lookBack(p.status, tile, me, count))
		b.moves[me] = place - int(start)
		if tile == tiles-1 {
			p.next[me] = place + int(count)
		}
	}
	t.Sync()

	sorted := padded || b.storeAll(t, p)
	if !sh.pairs && t.SyncCount(!sorted) > 0 {
		b.mend(int(start), int(start+count))
		t.Sync()
	} else if !padded {
		return
	}
	for at := me; at < min(size, len(p.src)-tile*size); at += threads {
		b.store(p, at, shift)
	}
}

// A sorter has a block's shared memory.
type sorter[K Word, V any] struct {
	order Order[K]
	shape
	// Each step reads the shift anew. Otherwise the compilers keep each key's digit, and run out of registers.
	shift  *uint32
	counts [][digits]uint32 // by warp: how many keys have each digit, and then where the next one goes
	sums   *[digits / warpSize]uint32
	moves  *[digits]int // from a key's place in the tile to its place in dst
	codes  []K
	values []V
}

// load gives each warp consecutive keys. It pads the last tile with the greatest code.
func (b *sorter[K, V]) load(t kernel.Thread, codes *[maxItems]K, values *[maxItems]V, p pass[K, V], tile int) {
	from, size := tile*len(b.codes), len(b.codes)
	first := t.Warp()*warpSize*b.items + t.Lane()
	if from+size <= len(p.src) {
		for i := range b.items {
			codes[i] = b.order.encode(p.src[from:][:size][first+i*warpSize])
			if b.pairs {
				values[i] = p.srcValues[from:][:size][first+i*warpSize]
			}
		}
		return
	}
	for i := range b.items {
		at, last := from+first+i*warpSize, len(p.src)-1
		codes[i] = b.order.encode(p.src[min(at, last)]) | K((last-at)>>63)
		if b.pairs {
			values[i] = p.srcValues[min(at, last)]
		}
	}
}

func (b *sorter[K, V]) count(t kernel.Thread, codes *[maxItems]K) {
	counts, shift := &b.counts[t.Warp()], *b.shift
	for i := range digits / warpSize {
		counts[i*warpSize+t.Lane()] = 0
	}
	t.SyncWarp()
	for i := range b.items {
		add(&counts[digitOf(b.order.tie(codes[i]), shift)], 1)
	}
}

func add(p *uint32, n uint32) uint32 {
	return kernel.Atomic(p, kernel.Relaxed, kernel.ScopeBlock).Add(n)
}

// scan has a thread for each digit. It publishes the tile's count, and turns the warps' counts into places.
func (b *sorter[K, V]) scan(t kernel.Thread, status []uint32, tile int) (count, start uint32) {
	digit := t.Index().X
	if digit < digits {
		for w := range b.counts {
			count += b.counts[w][digit]
		}
		kernel.AtomicStore(&status[tile*digits+digit], count|ofTile)
	}
	start = sumBefore(t, count, b.sums)
	if digit < digits {
		place := start
		for w := range b.counts {
			b.counts[w][digit], place = place, place+b.counts[w][digit]
		}
	}
	return count, start
}

// sumBefore returns the sum of x over the earlier threads, to the thread of each digit.
func sumBefore[T uint32 | int](t kernel.Thread, x T, sums *[digits / warpSize]T) T {
	sum := x
	for step := 1; step < warpSize; step *= 2 {
		if below := kernel.ShuffleUp(t, sum, step); t.Lane() >= step {
			sum += below
		}
	}
	if t.Lane() == warpSize-1 && t.Warp() < len(sums) {
		sums[t.Warp()] = sum
	}
	t.Sync()
	for w := range sums {
		if other := sums[w]; w < t.Warp() {
			sum += other
		}
	}
	return sum - x
}

// rankQuickly sorts the tile into shared memory, in far fewer instructions than rank. It is stable only if a warp's
// atomics take effect in the order of its lanes. Nothing promises that, so storeAll checks the result.
func (b *sorter[K, V]) rankQuickly(t kernel.Thread, codes *[maxItems]K) {
	places, last, shift := &b.counts[t.Warp()], uint32(len(b.codes)-1), *b.shift
	const group = 4 // atomics in flight
	for i := 0; i < b.items; i += group {
		var at [group]uint32
		for j := range min(group, b.items-i) {
			at[j] = add(&places[digitOf(codes[i+j], shift)], 1)
			t.SyncWarp()
		}
		for j := range min(group, b.items-i) {
			b.codes[min(at[j], last)] = codes[i+j]
		}
	}
}

// rank sorts the tile into shared memory, stably.
func (b *sorter[K, V]) rank(t kernel.Thread, codes *[maxItems]K, values *[maxItems]V) {
	places, last, shift := &b.counts[t.Warp()], uint32(len(b.codes)-1), *b.shift
	lane := uint32(1) << t.Lane()
	for i := range b.items {
		digit := digitOf(b.order.tie(codes[i]), shift)
		peers := match(t, digit)
		place := places[digit] + uint32(bits.OnesCount32(peers&(lane-1)))
		t.SyncWarp()
		if peers&^(lane-1) == lane { // the last of them
			places[digit] = place + 1
		}
		t.SyncWarp()
		b.codes[min(place, last)] = codes[i]
		if b.pairs {
			b.values[min(place, last)] = values[i]
		}
	}
}

// match returns the lanes that have the same digit.
func match(t kernel.Thread, digit uint32) uint32 {
	peers := ^uint32(0)
	for bit := range digitBits {
		set := digit&(1<<bit) != 0
		same := kernel.Ballot(t, set)
		if !set {
			same = ^same
		}
		peers &= same
	}
	return peers
}

// lookBack returns how many keys of earlier tiles have a digit, and publishes that with the tile's own count.
func lookBack(status []uint32, tile, digit int, count uint32) (sum uint32) {
	for at := tile - 1; at >= 0; {
		// Many tiles start in the time of one load, so ask for several at once.
		var seen [4]uint32
		for i := range seen {
			seen[i] = kernel.AtomicLoad(&status[max(min(at, tile)-i, 0)*digits+digit])
		}
		for i := range seen {
			if seen[i] == 0 || at < 0 {
				break
			}
			sum += seen[i] & countMask
			if at--; seen[i]&upToTile != 0 {
				at = -1
			}
		}
	}
	kernel.AtomicStore(&status[tile*digits+digit], sum+count|upToTile)
	return sum
}

// store writes one key of the sorted tile to its place.
func (b *sorter[K, V]) store(p pass[K, V], at int, shift uint32) {
	code := b.codes[at]
	place := uint(b.moves[digitOf(b.order.tie(code), shift)] + at)
	if last := uint(len(p.dst) - 1); b.wide { // a limit is cheaper than a check
		place = min(place, last)
	} else {
		place = uint(min(uint32(place), uint32(last)))
	}
	p.dst[place] = b.order.decode(code)
	if b.pairs {
		p.dstValues[place] = b.values[at]
	}
}

// storeAll writes a whole tile out, and reports whether this thread's keys were in order by all the digits so far.
func (b *sorter[K, V]) storeAll(t kernel.Thread, p pass[K, V]) (sorted bool) {
	shift, soFar := *b.shift, b.soFar()
	var descents K
	for i := range b.items {
		at := i*t.BlockDim().X + t.Index().X
		own := b.codes[at] & soFar
		descents |= max(b.codes[max(at-1, 0)]&soFar, own) ^ own
		b.store(p, at, shift)
	}
	return descents == 0
}

// soFar returns a mask of this pass's digit and the earlier ones.
func (b *sorter[K, V]) soFar() K { return ^K(0) >> (uint32(width[K]()) - digitBits - *b.shift) }

// mend sorts the tile's keys of one digit by insertion.
func (b *sorter[K, V]) mend(from, to int) {
	soFar := b.soFar()
	for i := from + 1; i < to; i++ {
		for j := i; j > from && b.codes[j-1]&soFar > b.codes[j]&soFar; j-- {
			b.codes[j-1], b.codes[j] = b.codes[j], b.codes[j-1]
		}
	}
}
