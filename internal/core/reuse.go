package core

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weft-gpu/weft/internal/device"
)

// This file lets the slices that a capture makes take turns in the same memory. A slice moves in where others were
// freed, if all the nodes that use those come before the point at which it is made.

// A frontier stands for some nodes and all that come before them. For each of a capture's streams, it has the number
// after that of the last such node. It does not change.
type frontier []int

func (f frontier) at(stream int) int {
	if stream < len(f) {
		return f[stream]
	}
	return 0
}

func (f frontier) covers(other frontier) bool {
	for stream, end := range other {
		if f.at(stream) < end {
			return false
		}
	}
	return true
}

func (f frontier) join(other frontier) frontier {
	if f.covers(other) {
		return f
	}
	joined := make(frontier, max(len(f), len(other)))
	for stream := range joined {
		joined[stream] = max(f.at(stream), other.at(stream))
	}
	return joined
}

// A block is memory from the backend, which gets it back with the last of its tenants.
type block struct {
	serial int
	large  bool

	// The device's lock guards the rest.
	memory  device.Memory
	tenants int
}

const (
	// Only large blocks are divided, and only among large slices, so a small result never holds much memory.
	largeBlock = 1 << 20
	// roomAlignment is that of a GPU's own allocations.
	roomAlignment = 512
)

// A room is a part of a block.
type room struct {
	*block
	lo, hi int
	busy   frontier // the nodes that its former tenants are used in
}

// A tenancy is the stay in a room of a slice that a capture has made.
type tenancy struct {
	room
	capture   *capture
	uninit    bool
	inherited bool        // whether the room has had other tenants
	escaped   atomic.Bool // whether anything but the capture's nodes has used the slice
	offered   atomic.Bool // whether the program has freed it
	vacated   atomic.Bool // whether the room is free for others
	used      frontier    // the capture's lock guards it
}

// escape keeps t's room from other slices. t may be nil.
func (t *tenancy) escape() {
	if t != nil {
		t.escaped.Store(true)
	}
}

// leave returns the block's memory if t was its last tenant.
func (t *tenancy) leave(d *Device) (memory device.Memory) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t.tenants--; t.tenants == 0 {
		memory, t.memory = t.memory, device.Memory{}
	}
	return memory
}

// allocate is the queue's, but in a capture it looks for a room first.
func (s *Stream) allocate(r request) (*handle, error) {
	c := s.q.capture.Load()
	if c == nil {
		return s.q.allocate(r)
	}
	q := c.setup.q
	if !c.reuses || r.apart || r.size == 0 || r.place != device.OnDevice {
		return q.allocate(r)
	}
	if err := q.dev.admit(); err != nil {
		return nil, err
	}
	t := &tenancy{capture: c, uninit: !r.zeroed}
	memory := c.findRoom(s.q, t, r.size)
	if memory.Size == 0 {
		q.dev.users.Done()
		r.tenancy = t
		return q.allocate(r)
	}
	if r.zeroed { // for whoever looks before the first launch
		c.setup.Fail(r.op, q.submit(r.op, device.Work{Kind: device.Clear, Dst: memory}))
	}
	return q.track(&allocation{memory: memory, tenancy: t}), nil
}

// findRoom moves t into the smallest room that q's next node may use, and returns its memory. If there is none, t
// gets a block that has no memory yet.
func (c *capture) findRoom(q *queue, t *tenancy, size int) device.Memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.dev.mu.Lock()
	defer q.dev.mu.Unlock()
	passed := c.frontierOf(c.tails[q])
	c.gatherRooms(passed)
	best := -1
	for i, r := range c.rooms {
		fits := r.hi-r.lo == size || r.hi-r.lo > size && size >= largeBlock
		if fits && r.large == (size >= largeBlock) && passed.covers(r.busy) && (best < 0 || r.hi-r.lo < c.rooms[best].hi-c.rooms[best].lo) {
			best = i
		}
	}
	if best < 0 {
		c.blocks++
		t.room = room{block: &block{serial: c.blocks, large: size >= largeBlock, tenants: 1}, hi: size}
		return device.Memory{}
	}
	r := &c.rooms[best]
	t.room, t.inherited = *r, true
	t.hi = min(r.hi, r.lo+(size+roomAlignment-1)&^(roomAlignment-1))
	r.lo = t.hi
	t.tenants++
	return t.memory.Part(t.lo, size)
}

// gatherRooms adds the rooms of freed slices, and joins the neighbours whose nodes have all passed. It needs both locks.
func (c *capture) gatherRooms(passed frontier) {
	if c.ended {
		return
	}
	c.freed = slices.DeleteFunc(c.freed, func(a *allocation) bool {
		idle := int64(freed)
		if a.isKept() {
			idle += inUse
		}
		if a.state.Load() != idle {
			return false // another goroutine is about to add a node
		}
		if t := a.tenancy; !t.escaped.Load() {
			t.vacated.Store(true)
			c.rooms = append(c.rooms, room{t.block, t.lo, t.hi, t.busy.join(t.used)})
		}
		return true
	})
	c.rooms = slices.DeleteFunc(c.rooms, func(r room) bool { return r.lo == r.hi || r.tenants == 0 })
	slices.SortFunc(c.rooms, func(a, b room) int { return cmp.Or(a.serial-b.serial, a.lo-b.lo) })
	joined := c.rooms[:0]
	for _, r := range c.rooms {
		if n := len(joined); n > 0 {
			if last := &joined[n-1]; last.block == r.block && last.hi == r.lo && passed.covers(last.busy) && passed.covers(r.busy) {
				last.hi, last.busy = r.hi, last.busy.join(r.busy)
				continue
			}
		}
		joined = append(joined, r)
	}
	c.rooms = joined
}

// offer tells the capture that the program has freed one of its slices.
func (c *capture) offer(a *allocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.freed = append(c.freed, a)
	}
}

// frontierOf needs c.mu, like place.
func (c *capture) frontierOf(nodes []int) (f frontier) {
	if !c.ended {
		for _, i := range nodes {
			f = f.join(c.nodes[i].passed)
		}
	}
	return f
}

// place returns j as q's next node. If q uses another stream's slice without an event, that node must still follow
// the room's former tenants.
func (c *capture) place(q *queue, j *job) node {
	n := node{job: j, after: c.tails[q], stream: c.numbers[q], passed: c.frontierOf(c.tails[q])}
	self := make(frontier, n.stream+1)
	self[n.stream] = len(c.nodes) + 1
	for _, a := range j.uses {
		t := a.tenancy
		if t == nil || t.capture != c {
			continue
		}
		for stream, end := range t.busy {
			if n.passed.at(stream) < end {
				n.after, n.passed = append(slices.Clip(n.after), end-1), n.passed.join(c.nodes[end-1].passed)
			}
		}
		if t.used == nil && t.uninit && q.dev.poisons() && !t.escaped.Load() {
			j.fresh = append(j.fresh, unwritten{t, a.memory})
		}
		t.used = t.used.join(self)
	}
	n.passed = n.passed.join(self)
	return n
}

// An unwritten slice is one of MakeUninit.
type unwritten struct {
	tenancy *tenancy
	memory  device.Memory
}

// poisonShared fills the slices that j is the first to use, if others may have left values there.
func (q *queue) poisonShared(j *job) {
	for _, x := range j.fresh {
		if x.tenancy.inherited || x.tenancy.vacated.Load() {
			q.backend.(device.Follower).Follow(func(failed bool) {
				if !failed {
					poison(x.memory.Bytes())
				}
			})
		}
	}
}

// checkTenants refuses j as a node's new work, if there a slice of j's would overwrite a freed one that is still needed.
func (g *graph) checkTenants(index int, j *job) error {
	old := g.nodes[index]
	for _, a := range j.uses {
		t := a.tenancy
		if t == nil || !t.inherited || slices.Contains(old.uses, a) {
			continue
		}
		isFormer := func(other *allocation) bool {
			o := other.tenancy
			return o != nil && o != t && o.block == t.block && o.lo < t.hi && t.lo < o.hi
		}
		for i, n := range g.nodes {
			if old.passed.at(n.stream) <= i && slices.ContainsFunc(n.uses, isFormer) {
				return fmt.Errorf("node %d cannot use a slice that the capture made later, in memory that node %d needs: make it before the capture", index, i)
			}
		}
	}
	return nil
}
