package gpu

import (
	"math"

	"github.com/weft-gpu/weft/kernel"
)

const (
	glanceWarps = 4
	glanceKeys  = 16 // that a warp takes at a time
	glanceHeads = 8  // that a block takes, all of one key head
	mostStride  = 256
	mostMerged  = 8
)

// held returns how many heads a block takes, and crews how many blocks share out those of a key head.
func (s shape) held() int  { return min(s.group(), glanceHeads) }
func (s shape) crews() int { return (s.group() + glanceHeads - 1) / glanceHeads }

// recordQuads is the size of a head's unfinished result in memory: its sums, and then a quad with its top and total.
func (s shape) recordQuads() int { return s.headStride/4 + 1 }

// A pagedCache is one layer's.
type pagedCache struct {
	keys, values []uint32
	pages        int
	tables       []int32
	tableStride  int
}

// A meeting is where the blocks that share out a sequence's keys leave their results for the last of them.
type meeting struct {
	records []float32
	tickets []int32
}

// glance is attention for sequences with one new token. The grid's x shares out the keys, y the heads, and z the
// sequences. Keys and values go straight from memory to the tensor cores, once for all the heads that use them.
//
//weft:kernel bounds=128,3 const=d
func glance(t kernel.Thread, out, q []uint32, c pagedCache, spans []span, m meeting, scale float32, d shape) {
	split, splits, sequence := t.Block().X, t.GridDim().X, t.Block().Z
	keyHead, crew := t.Block().Y/d.crews(), t.Block().Y%d.crews()
	firstHead, heads := keyHead*d.group()+crew*glanceHeads, min(d.group()-crew*glanceHeads, glanceHeads)
	token, last := within(spans[sequence].row, len(out)/(d.mixedStride/2)), max(int(spans[sequence].position), 0)
	working := min(last/(glanceWarps*glanceKeys)+1, splits)

	shared := kernel.SharedSliceUninit[float32](t, glanceWarps*d.held()*d.recordQuads()*4)
	var query [mostStride / 32]vector
	for i := range d.headStride / 32 {
		head := min(firstHead+t.Lane()/4, d.heads-1)
		query[i] = loadVector(q, (token*d.heads+head)*(d.headStride/8)+4*i+t.Lane()%4)
	}
	seen := c.scan(t, d, &query, sequence, keyHead, last, scale)
	team := sequence*t.GridDim().Y + t.Block().Y
	if split >= working {
		return
	}
	seen.store(t, d, shared)
	t.Sync()

	// each calls f for this thread's quads of the heads.
	each := func(f func(head, i int)) {
		quads := d.headSize / 4
		for turn := range (d.held()*quads + 32*glanceWarps - 1) / (32 * glanceWarps) {
			if item := turn*32*glanceWarps + t.Index().X; item < heads*quads {
				f(min(item/quads, d.held()-1), item%quads)
			}
		}
	}
	finish := func(head, i int, p partial) {
		d.precision.store(out, token*(d.mixedStride/4)+min(firstHead+head, d.heads-1)*(d.headSize/4)+i, p.sums.scaled(1/p.total))
	}
	each(func(head, i int) {
		p := d.merge(shared, head*glanceWarps, glanceWarps, glanceWarps, i)
		if working == 1 {
			finish(head, i, p)
			return
		}
		at := ((team*d.held()+head)*splits + split) * d.recordQuads()
		storeQuad(m.records, at+i, p.sums)
		if i == 0 {
			storeQuad(m.records, at+d.headStride/4, quad{p.top, p.total})
		}
	})
	if working > 1 && m.arrivesLast(t, team, working) {
		each(func(head, i int) {
			finish(head, i, d.merge(m.records, (team*d.held()+head)*splits, working, mostMerged, i))
		})
	}
}

func (m meeting) arrivesLast(t kernel.Thread, team, size int) bool {
	t.Sync()
	last := false
	if t.Index().X == 0 {
		ticket := kernel.Atomic(&m.tickets[team], kernel.AcqRel, kernel.ScopeDevice)
		if last = int(ticket.Add(1)) == size-1; last {
			kernel.AtomicStore(&m.tickets[team], 0)
		}
	}
	return t.SyncCount(last) > 0
}

// A partial is a quad of a head's weighted values, over some of the keys. Its weights are 2 to the power of score - top.
type partial struct {
	sums       quad
	top, total float32
}

// merge joins quad i of count adjacent records, whose loads overlap in batches.
func (s shape) merge(records []float32, first, count, batch, i int) partial {
	all := partial{top: -math.MaxFloat32}
	for start := 0; start < count; start += batch {
		var parts [mostMerged]partial
		top := all.top
		for n := range batch {
			at := (first + min(start+n, count-1)) * s.recordQuads()
			weights := loadQuad(records, at+s.headStride/4)
			parts[n] = partial{loadQuad(records, at+i), weights[0], weights[1]}
			top = max(top, weights[0])
		}
		shrink := kernel.FastExp2(all.top - top)
		all = partial{all.sums.scaled(shrink), top, all.total * shrink}
		for n, p := range parts[:batch] {
			weight := kernel.FastExp2(p.top - top)
			if start+n >= count {
				weight = 0
			}
			all.sums, all.total = all.sums.plus(p.sums.scaled(weight)), all.total+p.total*weight
		}
	}
	return all
}

// A sight is a lane's part of what its warp has seen. top and total are of head lane/4.
type sight struct {
	// sums[j][i][n] is element 64j + lane/4*8 + 2i + n/2 of head lane%4*2 + n%2.
	sums       [mostStride / 64][4][4]float32
	top, total float32
}

// scan takes a warp through its share of the keys up to the last.
func (c pagedCache) scan(t kernel.Thread, s shape, query *[mostStride / 32]vector, sequence, keyHead, last int, scale float32) sight {
	line, quarter := t.Lane()/4, t.Lane()%4
	step := t.GridDim().X * glanceWarps * glanceKeys
	pageOf := func(key int) int32 {
		return c.tables[sequence*c.tableStride+min(max(key, 0)/pageSize, c.tableStride-1)]
	}

	seen := sight{top: -math.MaxFloat32}
	first := (t.Block().X*glanceWarps + t.Warp()) * glanceKeys
	for page := pageOf(first); first <= last; first += step {
		rowOf := func(key int) int {
			return s.cacheRow(within(page, c.pages), keyHead, (first+key)&(pageSize-1)) * (s.headStride / 8)
		}
		var keys [2][mostStride / 32]vector
		var values [4][mostStride / 64]vector
		for n := range keys {
			for i := range s.headStride / 32 {
				keys[n][i] = loadVector(c.keys, rowOf(8*n+line)+4*i+quarter)
			}
		}
		for n := range values {
			for j := range s.headStride / 64 {
				values[n][j] = loadVector(c.values, rowOf(n/2*8+2*quarter+n%2)+8*j+line)
			}
		}
		page = pageOf(first + step)
		t.SyncWarp() // or ptxas saves registers by starting each load late

		var scores quad
		for n := range keys {
			var sums [4]float32
			for i := range s.headStride / 16 {
				q := query[i/2].half(i % 2)
				sums = s.precision.mma(t, [4]uint32{q[0], 0, q[1], 0}, keys[n][i/2].half(i%2), sums)
			}
			for i := range 2 {
				if scores[2*n+i] = sums[i] * scale; first+8*n+2*quarter+i > last {
					scores[2*n+i] = float32(math.Inf(-1))
				}
			}
		}
		seen.add(t, s, scores, &values)
	}
	return seen
}

// add takes the scores and the values of keys 2q, 2q+1, 2q+8 and 2q+9, where q is lane%4.
func (seen *sight) add(t kernel.Thread, s shape, scores quad, values *[4][mostStride / 64]vector) {
	top := max(seen.top, scores[0], scores[1], scores[2], scores[3])
	top = max(top, kernel.ShuffleXor(t, top, 1))
	top = max(top, kernel.ShuffleXor(t, top, 2))
	shrink := kernel.FastExp2(seen.top - top)
	for n, score := range scores {
		scores[n] = kernel.FastExp2(score - top)
	}
	seen.top, seen.total = top, seen.total*shrink+scores.sum()

	weights := [2]uint32{s.precision.pack(scores[0], scores[1]), s.precision.pack(scores[2], scores[3])}
	even, odd := kernel.Shuffle(t, shrink, t.Lane()%4*8), kernel.Shuffle(t, shrink, t.Lane()%4*8+4)
	for j := range s.headStride / 64 {
		for i := range 4 {
			var transposed [4]uint32
			for n := range 2 {
				first, second := values[2*n][j][i], values[2*n+1][j][i]
				transposed[2*n], transposed[2*n+1] = first&0xffff|second<<16, first>>16|second&^0xffff
			}
			seen.sums[j][i] = s.precision.mma(t, transposed, weights, quad(seen.sums[j][i]).times(quad{even, odd, even, odd}))
		}
	}
}

// store writes a record for each of the warp's heads.
func (seen *sight) store(t kernel.Thread, s shape, records []float32) {
	line, quarter := t.Lane()/4, t.Lane()%4
	recordOf := func(head int) int { return (min(head, s.held()-1)*glanceWarps + t.Warp()) * s.recordQuads() }
	total := seen.total + kernel.ShuffleXor(t, seen.total, 1)
	total += kernel.ShuffleXor(t, total, 2)
	if quarter == 0 && line < s.held() {
		storeQuad(records, recordOf(line)+s.headStride/4, quad{seen.top, total})
	}
	for n := range 2 {
		if head := 2*quarter + n; head < s.held() {
			for j := range s.headStride / 64 {
				for half := range 2 {
					a, b := seen.sums[j][2*half], seen.sums[j][2*half+1]
					storeQuad(records, recordOf(head)+16*j+2*line+half, quad{a[n], a[2+n], b[n], b[2+n]})
				}
			}
		}
	}
}
