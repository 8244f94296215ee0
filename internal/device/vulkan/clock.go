package vulkan

import (
	"cmp"
	"sync"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
	"github.com/weft-gpu/weft/internal/record"
)

// maxStamps is enough for both ends of each piece of a batch, and its event.
const maxStamps = 2*maxPieces + 1

const tickSize = 8

// A clock puts the device's timestamps on the host's clock, by two facts that also correct drift: work cannot
// start before it was sent, nor end after it was seen to.
type clock struct {
	mu    sync.Mutex
	set   bool
	ticks uint64        // a recent timestamp
	at    time.Duration // when that was
}

// A timing is recorded work, and the numbers of its timestamps.
type timing struct {
	op         *record.Op
	start, end int
	open       bool
}

// between returns the time from one timestamp to another, either of which may have wrapped.
func (d *Device) between(from, to uint64) time.Duration {
	unused := 64 - d.adapter.queues.TimestampValidBits
	return time.Duration(float64(int64((to-from)<<unused)>>unused) * float64(d.adapter.general.Limits.TimestampPeriod))
}

// stamp records a timestamp behind the work so far, and returns its number.
func (b *batch) stamp() (int, error) {
	d, n := b.dev, len(b.ticks)
	if b.queries == 0 {
		info := vk.QueryPoolCreateInfo{QueryType: vk.QueryTypeTimestamp, QueryCount: maxStamps}.New()
		if err := vk.CreateQueryPool(d.handle, info, &b.queries); err != nil {
			b.queries = 0
			return 0, d.explain(err)
		}
		vk.ResetQueryPool(d.handle, b.queries, 0, maxStamps)
	}
	if n == 0 && !d.options.hostTimes {
		var err error
		if b.results, err = d.memory.shared.take(tickSize * maxStamps); err != nil {
			return 0, err
		}
		b.borrowed = append(b.borrowed, b.results)
		vk.CmdResetQueryPool(b.commands, b.queries, 0, maxStamps)
	}
	vk.CmdWriteTimestamp2(b.commands, vk.PipelineStage2AllCommandsBit, b.queries, uint32(n))
	b.ticks = append(b.ticks, 0)
	return n, nil
}

// fetchTimes has the batch itself deliver its timestamps, unless the host asks for them.
func (b *batch) fetchTimes() {
	if n := len(b.ticks); n > 0 && !b.dev.options.hostTimes {
		b.barrier(transferStage)
		vk.CmdCopyQueryPoolResults(b.commands, b.queries, 0, uint32(n), b.results.block.buffer, uint64(b.results.offset), tickSize,
			vk.QueryResult64Bit|vk.QueryResultWaitBit)
	}
}

// startTiming begins op's work. A failure to time is never the work's.
func (b *batch) startTiming(op *record.Op) {
	if op == nil {
		return
	}
	start, err := b.stamp()
	if err != nil {
		op.Untimed()
		return
	}
	op.Hold()
	b.timings = append(b.timings, timing{op: op, start: start, open: true})
}

func (b *batch) endTiming() {
	if n := len(b.timings); n > 0 && b.timings[n-1].open {
		t := &b.timings[n-1]
		t.end, _ = b.stamp() // the pool exists
		t.open = false
	}
}

// note tells op, unless that is nil, when the stream passes this point. It needs s.mu.
func (s *Stream) note(op *record.Op) {
	if op == nil {
		return
	}
	if b, err := s.opened(); err == nil {
		b.startTiming(op)
		b.endTiming()
		b.weight++
	}
}

// readTicks fills in b.ticks, and leaves the queries ready for the next use.
func (b *batch) readTicks() error {
	d, n := b.dev, len(b.ticks)
	err := cmp.Or(b.err, d.whyLost())
	if !d.options.hostTimes {
		copy(b.ticks, unsafe.Slice((*uint64)(b.results.pointer()), maxStamps))
		return err
	}
	if err == nil {
		err = d.explain(vk.GetQueryPoolResults(d.handle, b.queries, 0, uint32(n), uintptr(n*tickSize), unsafe.Pointer(&b.ticks[0]), tickSize,
			vk.QueryResult64Bit|vk.QueryResultWaitBit))
	}
	vk.ResetQueryPool(d.handle, b.queries, 0, uint32(n))
	return err
}

// readTimes reads b's timestamps, and ends its timings.
func (b *batch) readTimes() error {
	if len(b.ticks) == 0 {
		return nil
	}
	d, c := b.dev, &b.dev.clock
	err := b.readTicks()
	c.mu.Lock()
	if first := b.ticks[0]; err == nil {
		start := b.sent
		if c.set {
			start = max(start, c.at+d.between(c.ticks, first))
		}
		c.set, c.ticks, c.at = true, first, min(start, record.Now()-d.between(first, b.ticks[len(b.ticks)-1]))
	}
	start := c.at
	c.mu.Unlock()
	for _, t := range b.timings {
		if err == nil {
			t.op.Ran(start+d.between(b.ticks[0], b.ticks[t.start]), start+d.between(b.ticks[0], b.ticks[t.end]))
		} else {
			t.op.Untimed()
		}
		t.op.Release()
	}
	return err
}

// timed is a Stream whose work is an Op's.
type timed struct {
	*Stream
	op *record.Op
}

// Timing implements record.Timer.
func (s *Stream) Timing(op *record.Op) device.Stream { return timed{s, op} }

// Mark implements record.Timer.
func (s *Stream) Mark(op *record.Op) {
	s.lock()
	defer s.unlock()
	s.note(op)
	s.feed()
}

func (t timed) Alloc(size int, zeroed bool) (device.Memory, error) {
	return t.alloc(size, zeroed, t.op)
}
func (t timed) Queue(w device.Work) error                   { return t.enqueue(w, t.op) }
func (t timed) CopyIn(dst device.Memory, src []byte) error  { return t.copyIn(dst, src, t.op) }
func (t timed) CopyOut(dst []byte, src device.Memory) error { return t.copyOut(dst, src, t.op) }
func (t timed) Await(e device.Event) (bool, error)          { return t.await(e, t.op) }
