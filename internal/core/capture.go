package core

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/weft-gpu/weft/internal/device"
)

// A capture gathers the work of one stream, and of those that wait for its events.
type capture struct {
	first  *queue
	setup  *Stream // allocates and uploads, which happen once and not in each launch
	reuses bool    // whether its slices take turns in memory

	mu      sync.Mutex
	ended   bool
	failure error
	nodes   []node
	tails   map[*queue][]int // for each member, the nodes that its next one follows
	numbers map[*queue]int   // of the members, in the order of their joining
	blocks  int              // so far
	freed   []*allocation    // whose rooms are not yet among these:
	rooms   []room
}

// A node is a graph's job. It does not change: an update makes another.
type node struct {
	*job
	after  []int
	stream int
	passed frontier // once it has run
}

// record captures what work queues on s. The caller must let go of the nodes.
func (s *Stream) record(op string, reuses bool, work func(*Stream)) (nodes []node, err error) {
	q := s.q
	switch {
	case work == nil:
		return nil, blame(op, errNilFunction)
	case !q.accepts():
		return nil, blame(op, q.whySkipped())
	}
	c := &capture{first: q, reuses: reuses, setup: q.dev.NewStream(device.StreamOptions{}), tails: map[*queue][]int{q: nil}, numbers: map[*queue]int{q: 0}}
	if !q.setCapture(nil, c) {
		return nil, errors.Join(blame(op, errors.New("the stream is being captured already")), c.setup.closeFor(op))
	}
	returned := false
	defer func() { // also if work panics
		if nodes, err = c.end(op); err != nil || !returned {
			letGo(nodes)
			nodes = nil
		}
	}()
	work(s)
	returned = true
	return nil, nil
}

func letGo(nodes []node) {
	for _, n := range nodes {
		n.letGo(lasting)
	}
}

func (q *queue) setCapture(from, to *capture) bool {
	q.backlog.mu.Lock()
	defer q.backlog.mu.Unlock()
	swapped := q.capture.CompareAndSwap(from, to)
	q.diverted.Store(q.capture.Load() != nil || q.backlog.serving)
	return swapped
}

func (c *capture) end(op string) ([]node, error) {
	c.mu.Lock()
	c.ended = true
	for q := range c.tails {
		q.setCapture(c, nil)
	}
	nodes, failure := c.nodes, c.failure
	c.nodes, c.tails, c.numbers, c.freed, c.rooms = nil, nil, nil, nil, nil
	c.mu.Unlock()
	return nodes, cmp.Or(failure, c.setup.closeFor(op))
}

func (c *capture) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, err)
}

func (c *capture) firstFailure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// add reports false if the capture has just ended.
func (c *capture) add(q *queue, j *job) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return false
	}
	j.keep(lasting)
	for _, a := range j.uses {
		a.shared.Store(true) // any stream may launch the graph
	}
	c.nodes = append(c.nodes, c.place(q, j))
	c.tails[q] = []int{len(c.nodes) - 1}
	return true
}

func (c *capture) tail(q *queue) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tails[q]
}

// join makes q a member, whose next node follows these.
func (c *capture) join(q *queue, after []int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, member := c.tails[q]
	switch {
	case c.ended:
		return errCapturedEvent
	case q.dev != c.first.dev:
		c.failure = cmp.Or(c.failure, blame("Wait", errors.New("a graph cannot span devices")))
		return c.failure
	case !member && !q.setCapture(nil, c):
		return errCapturedEvent
	case !member:
		c.numbers[q] = len(c.numbers)
	}
	c.tails[q] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.tails[q], after))))
	return nil
}

// leave takes out a stream that is closing.
func (c *capture) leave(q *queue) {
	if q == c.first {
		c.fail(blame("Close", errors.New("the stream is being captured")))
	}
	q.setCapture(c, nil)
}

// LastNode returns the number of the node that s has captured last, or -1.
func (s *Stream) LastNode() int {
	c := s.q.capture.Load()
	if c == nil {
		return -1
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, n := range slices.Backward(c.nodes) {
		if n.stream == c.numbers[s.q] {
			return i
		}
	}
	return -1
}

// real returns s, or the stream that runs in its place while it is being captured.
func (s *Stream) real() *Stream {
	if c := s.q.capture.Load(); c != nil {
		return c.setup
	}
	return s
}

// Setup returns the stream for work that must run now and once. Its failure is s's, or its capture's.
func (s *Stream) Setup(string) (_ *Stream, done func()) { return s.real(), func() {} }

// Launches returns the launches that work makes, without running them. Their slices may be gone.
func (d *Device) Launches(work func(*Stream)) (launches []device.Launch, err error) {
	nodes, err := d.recordAside("Inspect", work)
	defer letGo(nodes)
	for _, n := range nodes {
		if n.work.Launch != nil {
			launches = append(launches, *n.work.Launch)
		}
	}
	return launches, err
}

// recordAside is record on a stream of its own.
func (d *Device) recordAside(op string, work func(*Stream)) ([]node, error) {
	s := d.NewStream(device.StreamOptions{})
	defer s.closeFor(op) //nolint:errcheck // record has returned any failure
	return s.record(op, false, work)
}
