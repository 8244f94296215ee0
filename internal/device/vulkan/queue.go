package vulkan

import (
	"math"
	"slices"
	"sync"

	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

// A queue runs the batches of some streams, in the order of their submission.
type queue struct {
	dev      *Device
	handle   vk.Queue
	timeline vk.Semaphore
	urgent   bool
	streams  int // under the device's mu

	mu        *sync.Mutex // of all that have this handle
	submitted uint64      // the timeline's last value
	flying    []*batch
	wake      chan struct{}
	stopped   chan struct{} // nil until the queue's goroutine starts

	retiring sync.Mutex
}

// A point is a value of a queue's timeline.
type point struct {
	queue *queue
	value uint64
}

// maxQueues bounds a device's queues, each of which holds an OS thread while it is busy.
const maxQueues = 8

// queuePriorities has an element for each queue to make. The last of several is for urgent streams.
func queuePriorities(offered int) []float32 {
	priorities := slices.Repeat([]float32{0.5}, min(offered, maxQueues))
	if len(priorities) > 1 {
		priorities[len(priorities)-1] = 1
	}
	return priorities
}

func (d *Device) startQueues(made int) error {
	n := made
	if d.options.discrete {
		n = max(made, 4) // those beyond the driver's share its queues, and have only their timelines to themselves
	}
	locks := make([]sync.Mutex, made)
	for i := range n {
		q := &queue{dev: d, urgent: i > 0 && i == n-1, mu: &locks[i%made], wake: make(chan struct{}, 1)}
		vk.GetDeviceQueue(d.handle, uint32(d.adapter.family), uint32(i%made), &q.handle)
		info := vk.SemaphoreCreateInfo{}.New(vk.SemaphoreTypeCreateInfo{SemaphoreType: vk.SemaphoreTypeTimeline}.New())
		if err := vk.CreateSemaphore(d.handle, info, &q.timeline); err != nil {
			return err
		}
		d.queues = append(d.queues, q)
	}
	return nil
}

// chooseQueue returns the queue of that urgency that has the fewest streams. It needs d.mu.
func (d *Device) chooseQueue(urgent bool) *queue {
	best := d.queues[0]
	for _, q := range d.queues {
		if q.urgent == urgent && (best.urgent != urgent || q.streams < best.streams) {
			best = q
		}
	}
	return best
}

// progress counts the batches that the driver has taken, and tells whether any has not retired.
func (d *Device) progress() (submitted uint64, busy bool) {
	for _, q := range d.queues {
		q.mu.Lock()
		submitted, busy = submitted+q.submitted, busy || len(q.flying) > 0
		q.mu.Unlock()
	}
	return submitted, busy
}

// submit gives b to the driver. If that fails, b still retires in its turn, with the error.
func (q *queue) submit(b *batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.err == nil {
		b.err = q.dev.whyLost()
	}
	if b.err == nil {
		b.signal.Semaphore, b.signal.Value = q.timeline, q.submitted+1
		if b.err = q.dev.explain(vk.QueueSubmit2(q.handle, 1, b.submission, 0)); b.err == nil {
			q.submitted++
		}
	}
	b.point = point{q, q.submitted}
	q.flying = append(q.flying, b)
	if q.stopped == nil {
		q.stopped = make(chan struct{})
		go q.watch()
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// oldest returns the first batch that has not retired and its value, or nil.
func (q *queue) oldest() (*batch, uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.flying) == 0 {
		return nil, 0
	}
	return q.flying[0], q.flying[0].value
}

// watch waits in the driver on behalf of all the queue's waiters, so that they hold no threads.
func (q *queue) watch() {
	defer close(q.stopped)
	d := q.dev
	info := vk.SemaphoreWaitInfo{SemaphoreCount: 1, PSemaphores: &q.timeline, PValues: new(uint64)}.New()
	for range q.wake {
		for b, value := q.oldest(); b != nil; b, value = q.oldest() {
			if *info.PValues = value; d.whyLost() == nil {
				if err := vk.WaitSemaphores(d.handle, info, math.MaxUint64); err != nil {
					_ = d.lose(err) // which the batches retire with
				}
			}
			if d.whyLost() != nil {
				q.drain()
			}
			q.retire(value)
		}
	}
}

// drain waits until a lost device has let go of the queue's work. Vulkan promises that this ends.
func (q *queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	_ = vk.QueueWaitIdle(q.handle) // the loss is known, and counts as success here
}

// retire ends the batches up to a value that the timeline has reached, or never will.
func (q *queue) retire(reached uint64) {
	q.retiring.Lock()
	defer q.retiring.Unlock()
	for b, value := q.oldest(); b != nil && value <= reached; b, value = q.oldest() {
		q.mu.Lock()
		q.flying = slices.Delete(q.flying, 0, 1)
		q.mu.Unlock()
		b.retire()
	}
}

// stop ends the queue's goroutine, once nothing more is submitted.
func (q *queue) stop() {
	if close(q.wake); q.stopped != nil {
		<-q.stopped
	}
}
