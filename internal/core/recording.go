package core

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/record"
	"github.com/weft-gpu/weft/internal/trace"
)

// streamsMade numbers the streams of all devices.
var streamsMade atomic.Int64

// Recorded returns what stands for d in recordings.
func (d *Device) Recorded() *record.Device { return d.recorded }

// note begins an Op for a call that has its effect at once, even in a capture.
func (q *queue) note(kind trace.Kind, name string) *record.Op {
	return record.Begin(q.dev.recorded, q.number, kind, name)
}

// noteQueued begins an Op for a call that queues work, unless that is only captured.
func (q *queue) noteQueued(kind trace.Kind, name string) *record.Op {
	if !record.On() || q.capture.Load() != nil {
		return nil
	}
	return q.note(kind, name)
}

// noteWork is noteQueued for w.
func (q *queue) noteWork(name string, w *device.Work) *record.Op {
	if !record.On() || w.Kind == device.Nothing {
		return nil
	}
	op := q.noteQueued(trace.Copy, name)
	if op == nil {
		return nil
	}
	op.Bytes = int64(w.Dst.Size)
	switch w.Kind {
	case device.Run:
		op.Kind, op.Name = trace.Launch, ""
		op.SetLaunch(w.Launch)
	case device.Clear:
		op.Kind = trace.Clear
	case device.Native:
		op.Kind = trace.Native
	case device.Prefetch:
		op.Direction = trace.ToDevice
	case device.PrefetchToHost:
		op.Direction = trace.ToHost
	default:
		op.Direction = directionOf(w)
		if b := w.Box; b != nil {
			op.Bytes = int64(b.Width * b.Rows * b.Planes)
		}
	}
	return op
}

func directionOf(w *device.Work) trace.Direction {
	switch fromHost, toHost := w.Src.Place == device.Pinned, w.Dst.Place == device.Pinned; {
	case w.Peer:
		return trace.ToPeer
	case fromHost && !toHost:
		return trace.ToDevice
	case toHost && !fromHost:
		return trace.ToHost
	}
	return trace.OnDevice
}

// noteNode is noteQueued for a graph's job.
func (q *queue) noteNode(j *job) (op *record.Op) {
	if j.host != nil {
		op = q.noteQueued(trace.Callback, j.op)
	} else {
		op = q.noteWork(j.op, &j.work)
	}
	if op != nil {
		op.InGraph = true
	}
	return op
}

// noteTransfer is noteQueued for a copy to or from data.
func (q *queue) noteTransfer(name string, direction trace.Direction, data []byte) *record.Op {
	op := q.noteQueued(trace.Copy, name)
	if op != nil {
		op.Direction, op.Bytes, op.Pageable = direction, int64(len(data)), !q.dev.isPinned(data)
	}
	return op
}

func (d *Device) isPinned(data []byte) bool {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, memory := range d.pinnedSlices {
		if start-uintptr(memory.Host) < uintptr(memory.Size) {
			return true
		}
	}
	return false
}

// endWait ends the Op of a call that has waited.
func endWait(op *record.Op) {
	if op != nil {
		op.Return()
		record.Settle()
	}
}

// timing returns the backend, for a call whose work is op.
func (q *queue) timing(op *record.Op) device.Stream {
	if op == nil {
		return q.backend
	}
	return q.backend.(record.Timer).Timing(op)
}

// give hands w to the backend.
func (q *queue) give(w device.Work, op *record.Op) error {
	if op != nil && w.Launch != nil {
		w.Launch = op.Observe(w.Launch)
	}
	return q.timing(op).Queue(w)
}

// BeginRange starts a named range around the work that s is given until EndRange.
func (s *Stream) BeginRange(name string) *record.Op {
	op := s.q.note(trace.Range, name)
	s.mark(op)
	return op
}

// EndRange ends what BeginRange has returned.
func (s *Stream) EndRange(op *record.Op) {
	s.mark(op)
	op.Return()
}

func (s *Stream) mark(op *record.Op) {
	defer runtime.KeepAlive(s)
	q := s.q
	if op == nil || q.backend == nil || q.capture.Load() != nil {
		return
	}
	timer := q.backend.(record.Timer)
	if !q.diverted.Load() || q.backlog.isCleared() {
		timer.Mark(op)
		return
	}
	op.Hold()
	q.postpone(func() {
		defer op.Release()
		timer.Mark(op)
	})
}
