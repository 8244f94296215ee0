package vulkan

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
	"github.com/weft-gpu/weft/internal/record"
)

const (
	// maxPieces bounds a batch. More would save little, and a driver's watchdog times each submission as a whole.
	maxPieces       = 32
	maxSpareBatches = 64
)

// A batch is consecutive work of one stream, and what is to happen when that has run. The stream's mu guards it.
type batch struct {
	recorder
	queries    vk.QueryPool // made when first needed
	ticks      []uint64     // has an element for each timestamp
	results    span         // where the device writes those, unless the host asks for them
	submission *vk.SubmitInfo2
	signal     *vk.SemaphoreSubmitInfo
	waits      []vk.SemaphoreSubmitInfo

	causes  []*Event // which it waits for, and whose failures become the stream's
	timings []timing
	then    []func()
	use
}

// use is the part of a batch that starts as zero each time.
type use struct {
	point
	stream *Stream
	serial uint64 // in the stream
	weight int    // in pieces of work
	frees  bool   // whether memory comes back when it retires
	timed  bool   // whether its last timestamp is its event's
	event  *Event // nil unless somebody has asked
	sent   time.Duration
	err    error // why the driver did not take it
}

// takeBatch returns a batch that is ready for recording.
func (d *Device) takeBatch() (b *batch, err error) {
	d.mu.Lock()
	if n := len(d.batches); n > 0 {
		b, d.batches = d.batches[n-1], d.batches[:n-1]
	}
	d.mu.Unlock()
	if b == nil {
		b = &batch{signal: vk.SemaphoreSubmitInfo{StageMask: vk.PipelineStage2AllCommandsBit}.New()}
		err = b.create(d, vk.CommandBufferLevelPrimary)
		b.submission = vk.SubmitInfo2{
			CommandBufferInfoCount: 1, PCommandBufferInfos: vk.CommandBufferSubmitInfo{CommandBuffer: b.commands}.New(),
			SignalSemaphoreInfoCount: 1, PSignalSemaphoreInfos: b.signal,
		}.New()
	} else {
		err = vk.ResetCommandPool(d.handle, b.pool, 0)
	}
	if err == nil {
		err = b.start()
	}
	if err != nil {
		b.destroy()
		return nil, d.explain(err)
	}
	return b, nil
}

func (b *batch) destroy() {
	vk.DestroyQueryPool(b.dev.handle, b.queries)
	b.recorder.destroy()
}

func (b *batch) recycle() {
	clear(b.causes)
	clear(b.then)
	b.use, b.causes, b.then = use{}, b.causes[:0], b.then[:0]
	b.ticks, b.timings, b.waits = b.ticks[:0], b.timings[:0], b.waits[:0]
	d := b.dev
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.batches) < maxSpareBatches {
		d.batches = append(d.batches, b)
	} else {
		b.destroy()
	}
}

// waitFor puts b behind a point of any queue. Within its own, barriers see to that.
func (b *batch) waitFor(p point) {
	if p.queue == nil || p.queue == b.stream.queue {
		return
	}
	if i := slices.IndexFunc(b.waits, func(w vk.SemaphoreSubmitInfo) bool { return w.Semaphore == p.queue.timeline }); i >= 0 {
		b.waits[i].Value = max(b.waits[i].Value, p.value)
		return
	}
	wait := *b.signal
	wait.Semaphore, wait.Value = p.queue.timeline, p.value
	b.waits = append(b.waits, wait)
}

// send ends the recording, and submits it.
func (b *batch) send() {
	d := b.dev
	if b.syncsGrid { // two such kernels at once might each hold room that the other needs
		d.gridMu.Lock()
		defer d.gridMu.Unlock()
		b.waitFor(d.lastGrid)
		defer func() { d.lastGrid = b.point }()
	}
	b.fetchTimes()
	b.barrier(vk.PipelineStage2HostBit)
	b.err = d.explain(vk.EndCommandBuffer(b.commands))
	b.submission.WaitSemaphoreInfoCount, b.submission.PWaitSemaphoreInfos = uint32(len(b.waits)), unsafe.SliceData(b.waits)
	b.sent = record.Now()
	b.stream.queue.submit(b)
}

// end returns the event that passes when b, which has been sent, retires.
func (b *batch) end() *Event {
	if b.event == nil {
		b.event = &Event{dev: b.dev, point: b.point, passed: make(chan struct{})}
	}
	return b.event
}

// retire does what follows the end of b's work. Its stream's earlier batches have retired.
func (b *batch) retire() {
	d, s := b.dev, b.stream
	var failure error
	for _, cause := range b.causes {
		<-cause.passed // as it has on the device; it was submitted before b, so its queue does not wait for this one
		failure = cmp.Or(failure, cause.err)
	}
	d.printer.flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	untimed := b.readTimes()
	if s.err == nil {
		s.err = cmp.Or(failure, b.err, s.slot.panicUpTo(d, b.mark))
	}
	s.doomed = s.doomed || s.err != nil
	s.flying, s.weight = slices.Delete(s.flying, 0, 1), s.weight-b.weight
	s.releaseSpares(b.serial)
	b.giveBack()
	for _, f := range b.then {
		f()
	}
	if e := b.event; e != nil {
		// Reset cannot mend a lost device, so that matters more than a panic.
		if e.err, e.untimed = cmp.Or(d.whyLost(), s.err), untimed; b.timed {
			e.ticks = b.ticks[len(b.ticks)-1]
		}
		close(e.passed)
	}
	b.recycle()
	s.feed()
}
