package cost

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weft-gpu/weft/internal/interp"
	"github.com/weft-gpu/weft/internal/ir"
)

// A pattern is the shape of a request's addresses. The zero pattern is an irregular one.
type pattern struct {
	stride int64 // in bytes, between most active lanes and their neighbours
	rows   int   // how many runs have that stride
}

const maxPatterns = 16 // of a site

func patternOf(r *interp.Request) pattern {
	var room [warpSize]int64
	gaps, last := room[:0], r.Addresses[bits.TrailingZeros32(r.Lanes)]
	for lanes := r.Lanes; lanes != 0; lanes &= lanes - 1 {
		if at := r.Addresses[bits.TrailingZeros32(lanes)]; at != last {
			gaps, last = append(gaps, max(at-last, last-at)), at
		}
	}
	if len(gaps) == 0 {
		return pattern{}
	}
	slices.Sort(gaps)
	median := gaps[(len(gaps)-1)/2] // which is any value that half of them have
	others := len(slices.DeleteFunc(gaps, func(gap int64) bool { return gap == median }))
	if 2*others > len(gaps) {
		return pattern{}
	}
	return pattern{median, others + 1}
}

// An example is the first wasteful request with a pattern, and what all those waste.
type example struct {
	pattern
	interp.Request
	waste float64
}

func newExample(p pattern, r *interp.Request) *example {
	e, addresses := &example{pattern: p, Request: *r}, *r.Addresses
	e.Addresses = &addresses
	return e
}

func (e *example) compare(other *example) int {
	return cmp.Or(cmp.Compare(e.stride, other.stride), e.rows-other.rows)
}

// worstOf returns an example of the pattern that wastes most, with the waste of all that have it.
func worstOf(all []*example) *example {
	wastes := map[pattern]float64{}
	for _, e := range all {
		wastes[e.pattern] += e.waste
	}
	worst := *slices.MaxFunc(all, func(x, y *example) int { return cmp.Compare(wastes[x.pattern], wastes[y.pattern]) })
	worst.waste = wastes[worst.pattern]
	return &worst
}

func (e *example) lowest() int64 {
	low := e.Addresses[bits.TrailingZeros32(e.Lanes)]
	for lanes := e.Lanes; lanes != 0; lanes &= lanes - 1 {
		low = min(low, e.Addresses[bits.TrailingZeros32(lanes)])
	}
	return low
}

func (e *example) leavesRegion() bool {
	for lanes := e.Lanes; lanes != 0; lanes &= lanes - 1 {
		if at := e.Addresses[bits.TrailingZeros32(lanes)] - e.Region.Base; at < 0 || at >= e.Region.Size {
			return true
		}
	}
	return false
}

// hasIdleGaps reports whether the addresses would be neighbours if the idle lanes between them took part.
func (e *example) hasIdleGaps() bool {
	first := bits.TrailingZeros32(e.Lanes)
	for lanes := e.Lanes; lanes != 0; lanes &= lanes - 1 {
		if lane := bits.TrailingZeros32(lanes); e.Addresses[lane] != e.Addresses[first]+int64(lane-first)*e.Size {
			return false
		}
	}
	return bits.Len32(e.Lanes)-first > bits.OnesCount32(e.Lanes)
}

// tileRemedy replaces the others, which speak of threads and of shared memory, in a tile kernel.
const tileRemedy = "the compiler lays out tiles: give it matrices whose rows are contiguous and start at multiples of 16 bytes, or try another tile shape"

// explain returns nothing for waste that is not worth mending.
func (a *analyser) explain(worst *example, all []*example) (cause, remedy string) {
	if worst.Region.Space == interp.Shared {
		return explainConflict(worst, all)
	}
	if worst.Instr.Op.IsAtomic() { // which contend less when they are apart
		return "", ""
	}
	if worst.Region.Slice < 0 {
		return "lanes read entries that are far apart", "copy a table that is read often to shared memory"
	}
	param, size := a.params[worst.Region.Slice], worst.Size
	rowBytes := int64(activeLanes(&worst.Request)/max(worst.rows, 1)) * size
	switch start := worst.Region.Base % sectorSize; {
	case worst.leavesRegion():
		return "a warp's lanes use different slices", "let runs of 32 threads use one slice"
	case worst.hasIdleGaps(): // which is the branch's fault
		return "", ""
	case worst.stride == 0:
		return "the lanes' addresses are scattered",
			"sort or group the indices so that neighbouring threads use neighbouring elements, or move 32 bytes at each place"
	case size < param.Type.Size && (worst.stride == param.Type.Size || worst.stride < param.Type.Size && worst.rows > 1):
		return fmt.Sprintf("each lane uses %d of the %d bytes of an element of %s", size, param.Type.Size, param.Name),
			"use a struct of arrays: a slice for each field"
	case worst.stride != size:
		return fmt.Sprintf("neighbouring lanes are %s apart", distance(worst.stride, param.Type.Size)),
			"let neighbouring threads use neighbouring elements: index rows by y and columns by x, step a thread's loop by the " +
				"number of threads, and transpose through a tile in shared memory"
	case worst.rows > 1 && rowBytes < sectorSize:
		return fmt.Sprintf("a warp covers %d separate rows of only %d bytes", worst.rows, rowBytes),
			fmt.Sprintf("make the block at least %d threads wide, and best %d", sectorSize/size, warpSize)
	case start != 0:
		return fmt.Sprintf("%s starts %d bytes into a sector", param.Name, start),
			fmt.Sprintf("start the subslice at a multiple of %s", distance(sectorSize, param.Type.Size))
	case !worst.Writes && a.loaders[worst.Region] > 1: // a stencil, whose other loads use the rest of those sectors
		return "", ""
	}
	return "a warp's elements are neighbours, but do not start on a sector",
		fmt.Sprintf("pad rows, and shift offsets, to multiples of %s", distance(sectorSize, param.Type.Size))
}

func distance(bytes, element int64) string {
	if element <= 1 || bytes%element != 0 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%s (%d bytes)", plural(int(bytes/element), "element"), bytes)
}

func explainConflict(worst *example, all []*example) (cause, remedy string) {
	const neighbours = "let neighbouring lanes use neighbouring words"
	if worst.stride == 0 {
		return "the lanes' addresses are scattered, and some meet in a bank",
			"swizzle the index, as in i ^ i>>5&31; conflicts that follow from the data may have to stay"
	}
	least, most := worst.stride, worst.stride
	for _, e := range all {
		if e.stride > 0 && activeLanes(&e.Request) > 1 {
			least, most = min(least, e.stride), max(most, e.stride)
		}
	}
	if least < most {
		return fmt.Sprintf("neighbouring lanes are %d to %d bytes apart", least, most),
			neighbours + ": in a reduction, add x[i+step] to x[i] for i below step, and halve the step"
	}
	element := elementSize(worst.Instr)
	cause = fmt.Sprintf("neighbouring lanes are %s apart", distance(worst.stride, element))
	if worst.stride == worst.Size {
		return fmt.Sprintf("a warp covers %d rows that share banks", worst.rows),
			fmt.Sprintf("make the block %d threads wide, or change the rows' length so that they start in other banks", warpSize)
	}
	padding := bestPadding(worst)
	switch {
	case padding == 0:
		return cause, neighbours
	case worst.stride < sectorSize:
		return cause, neighbours + ": use an array for each field of a struct, or for each of a thread's elements"
	case element == 1:
		return cause, fmt.Sprintf("pad each row from %d to %d bytes, or swizzle it", worst.stride, worst.stride+padding)
	}
	return cause, fmt.Sprintf("pad each row from %d to %d elements", worst.stride/element, (worst.stride+padding)/element)
}

// elementSize is that of the numbers that an instruction moves, or 1 if it moves plain bytes.
func elementSize(in *ir.Instr) int64 {
	if in.Op.IsSM() {
		return 1
	}
	t := slices.Concat(in.Results, in.Args[1:])[0].Type
	return cmp.Or(t.Elem, t).Size
}

// bestPadding tries rows of one stride with more bytes each, and returns the least that saves most wavefronts.
func bestPadding(e *example) (best int64) {
	var addresses [warpSize]int64
	padded, low := e.Request, e.lowest()
	fewest, _ := wavefronts(&padded)
	padded.Addresses = &addresses
	for padding := max(e.Size, bankSize); padding < banks*bankSize; padding += max(e.Size, bankSize) {
		for lane, at := range e.Addresses {
			addresses[lane] = at + (at-low)/e.stride*padding
		}
		if taken, _ := wavefronts(&padded); taken < fewest {
			best, fewest = padding, taken
		}
	}
	return best
}
