package network

import (
	"math/bits"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

const (
	setSlots = 4096
	setWarps = 4 // that share a set
	atOnce   = 4 // nodes that a lane loads before it looks any up
	vacant   = -1
)

// Triangles counts the sets of three nodes that are all joined, whichever way the edges point.
//
// Each edge is turned towards its end with more neighbours. A triangle is then found once, from its least
// node, and no list of neighbours is longer than the root of twice the edges.
func (g *Graph) Triangles(s *weft.Stream) (int, error) {
	rising, total := weft.MakeUninit[bool](s, g.both.to.Len()), weft.Make[int](s, 1)
	launchMarkRising(s, weft.Over(rising.Len()), rising, g.both)
	up := arcsArgs{from: selected(s, g.both.from, rising), to: selected(s, g.both.to, rising)}
	up.offsets = offsetsOf(s, g.Nodes, up.from)
	defer free(rising, total, up)
	launchIntersect(s, weft.Grid(weft.Dim{X: g.Nodes}, weft.Dim{X: 32 * setWarps}), total, up)
	return first(s, total)
}

//weft:kernel
func markRising(t kernel.Thread, rising []bool, a arcs) {
	i := t.Global()
	u, v := a.from[i], a.to[i]
	rising[i] = a.degree(u) < a.degree(v) || a.degree(u) == a.degree(v) && u < v
}

// A set is a hash table of nodes, which is at most a quarter full. It uses a power of two of its slots.
type set struct {
	slots *[setSlots]int32
	size  uint32
}

func (s set) at(i uint32) *int32 { return &s.slots[i&((s.size-1)%setSlots)] }

func home(v int32) uint32 { return uint32(v) * 0x9e3779b1 >> 16 }

func (s set) add(v int32) {
	for i := home(v); kernel.AtomicCompareAndSwap(s.at(i), vacant, v) != vacant; {
		i++
	}
}

func (s set) has(v int32) bool {
	for i := home(v); ; i++ {
		if held := *s.at(i); held == v || held == vacant {
			return held == v
		}
	}
}

// intersect has a block put one node's neighbours in a set, and look up theirs. A warp reads each list, so
// its loads coalesce, as they would not if each thread merged two lists.
//
//weft:kernel
func intersect(t kernel.Thread, total []int, up arcs) {
	slots := kernel.SharedUninit[[setSlots]int32](t)
	me, near, found := t.Index().X, up.neighbours(int32(t.Block().X)), 0
	if len(near) < 2 {
		return
	}
	for rest := near; len(rest) > 0; {
		part := rest[:min(len(rest), setSlots/4)]
		rest = rest[len(part):]
		members := set{slots, min(setSlots, uint32(16)<<bits.Len(uint(len(part))))}
		for i := uint32(me); i < members.size; i += 32 * setWarps {
			*members.at(i) = vacant
		}
		t.Sync()
		for i := me; i < len(part); i += 32 * setWarps {
			members.add(part[i])
		}
		t.Sync()
		for i := t.Warp(); i < len(near); i += setWarps {
			far, common := up.neighbours(near[i]), int32(0)
			for j := t.Lane(); j < len(far); j += 32 * atOnce {
				var batch [atOnce]int32
				for k := range batch {
					if batch[k] = vacant; j+32*k < len(far) {
						batch[k] = far[j+32*k]
					}
				}
				for _, v := range batch {
					if v != vacant && members.has(v) {
						common++
					}
				}
			}
			found += int(common)
		}
		t.Sync()
	}
	if sum := kernel.WarpSum(t, found); t.Lane() == 0 && sum > 0 {
		kernel.AtomicAdd(&total[0], sum)
	}
}
