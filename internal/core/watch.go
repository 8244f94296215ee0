package core

import (
	"errors"
	"strings"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/finding"
	"github.com/weft-gpu/weft/internal/streamcheck"
)

// This file tells the checks of streams and leaks what the program does, on a device that has a log of findings.

// startWatching is called once the stream has a backend.
func (q *queue) startWatching(backend device.Stream) {
	follower, ok := backend.(device.Follower)
	if !ok || q.dev.info.Findings == nil {
		return
	}
	q.watch = streamcheck.NewStream(q.dev.info.Findings, func(f func(failed bool)) {
		if q.diverted.Load() {
			q.push(step{run: func() { follower.Follow(f) }})
		} else {
			follower.Follow(f)
		}
	})
}

// isWatched tells whether work that is queued now is checked now. A graph's is checked at each launch.
func (q *queue) isWatched() bool { return q.watch != nil && q.capture.Load() == nil }

// watchMemory starts the history of a new allocation.
func (q *queue) watchMemory(op string, a *allocation) {
	if q.watch == nil || a.use() != nil {
		return
	}
	defer a.release()
	if a.memory.Size == 0 {
		return
	}
	origin := device.Here()
	a.history = streamcheck.NewMemory(a.memory, origin)
	if op == opAdopt { // Borrow counts, since on a GPU it is Upload
		return
	}
	if a.memory.Place == device.OnDevice {
		q.watch.Step(op, origin).Make(a.history)
	}
	a.account.Store(q.dev.leaks.Made(origin, a.memory.Size))
}

func histories(uses []*allocation) (found []*streamcheck.Memory) {
	for _, a := range uses {
		if a != nil && a.history != nil {
			found = append(found, a.history)
		}
	}
	return found
}

// watchWork comes just before w, which is no launch, is queued.
func (q *queue) watchWork(op string, w device.Work, uses ...*allocation) {
	if q.isWatched() {
		q.watch.Step(op, device.Here()).Do(w, histories(uses)...)
	}
}

// watchLaunch returns the watcher of a launch that is about to be queued, or nil.
func (q *queue) watchLaunch(l *device.Launch, uses []*allocation) device.Watcher {
	if !q.isWatched() {
		return nil
	}
	return q.watch.Step("launch of "+l.Kernel.Name, device.Here()).Launch(histories(uses)...)
}

// countLaunch counts a launch that the program wants run, whether or not it can be.
func (q *queue) countLaunch() {
	if q.isWatched() {
		q.dev.info.Findings.CountQueued()
	}
}

// reportUnchecked reports a launch whose kernel cannot be loaded, such as a stale one.
func (q *queue) reportUnchecked(err error) {
	if q.watch != nil {
		file, line := device.Here().Line()
		q.dev.info.Findings.Report(finding.Finding{
			Kind: finding.Unchecked, Message: err.Error(), Places: []finding.Place{{File: file, Line: line, What: "launches a kernel that cannot run"}},
		})
		q.mu.Lock()
		defer q.mu.Unlock()
		if errors.Is(q.refused.err, err) {
			q.refused = refusal{} // one finding will do
		}
	}
}

// watchFailure notes the call that has just failed the stream. q.mu is held, as for reportUnawaited.
func (q *queue) watchFailure() {
	if q.watch != nil {
		q.refused = refusal{q.failure, device.Here()}
	}
}

// A refusal is the failure of a call, as opposed to that of the work that it has queued.
type refusal struct {
	err    error
	origin *device.Origin
}

// reportUnawaited reports a refusal that only Close returns, since a deferred Close drops it.
func (q *queue) reportUnawaited() {
	if r := q.refused; r.err != nil && errors.Is(q.failure, r.err) {
		file, line := r.origin.Line()
		q.dev.info.Findings.Report(finding.Finding{
			Kind: finding.Unawaited, Message: strings.TrimPrefix(r.err.Error(), r.origin.String()+": "), FailsStream: true,
			Places: []finding.Place{{File: file, Line: line, What: "fails the stream, which skips its later work", Callers: r.origin.Callers()}},
			Remedy: "mend that call, and check the error of a wait such as Sync before the stream closes",
		})
	}
}

// watchCallback returns what to queue in place of f.
func (q *queue) watchCallback(f func() error) func() error {
	if !q.isWatched() {
		return f
	}
	return q.watch.Step("Callback", nil).Callback(f)
}

// watchGraph returns a function that gives the job to queue for each node in turn, or nil.
func (q *queue) watchGraph() func(node) *job {
	if !q.isWatched() {
		return nil
	}
	replay := q.watch.Replay(device.Here())
	return func(n node) *job {
		j, step := *n.job, replay.Step(n.op, n.origin, n.stream, n.after)
		switch {
		case j.host != nil:
			j.host = step.Callback(j.host)
		case j.work.Launch != nil:
			q.countLaunch()
			j.work.Launch = j.work.Launch.Clone()
			j.work.Launch.Watcher = step.Launch(histories(j.uses)...)
		default:
			step.Do(j.work, histories(j.uses)...)
		}
		return &j
	}
}

// mark returns the point that a wait or an event is about to stand for, or nil.
func (q *queue) mark() *streamcheck.Mark {
	if q.watch == nil {
		return nil
	}
	return q.watch.Mark()
}

// free is the program's own, as opposed to the collector's or a closing device's.
func (h *handle) free() {
	h.account.Load().Freed()
	if t := h.tenancy; t != nil && !t.offered.Swap(true) {
		defer t.capture.offer(h.allocation)
	}
	h.allocation.free()
}
