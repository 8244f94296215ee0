// Package assemble makes a recording of one or more processes' logs. It does the slow work that recording has
// put off: estimating each kernel's counts, and measuring each device's ceilings.
package assemble

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-gpu/weft/internal/ceiling"
	"github.com/weft-gpu/weft/internal/record"
	"github.com/weft-gpu/weft/internal/trace"
	"github.com/weft-gpu/weft/internal/trace/text"
)

// A table holds each distinct value once.
type table[K comparable, V any] struct {
	values []V
	index  map[K]int
}

func (t *table[K, V]) add(key K, value V) int {
	i, known := t.index[key]
	if !known {
		if t.index == nil {
			t.index = map[K]int{}
		}
		i, t.index[key], t.values = len(t.values), len(t.values), append(t.values, value)
	}
	return i
}

type assembler struct {
	trace.Recording
	devices  table[string, record.Hardware]
	stacks   table[string, []trace.Frame]
	kernels  table[kernelKey, trace.Kernel]
	totals   table[trace.Site, trace.Total]
	launches map[*record.Kernel]*analysis
	streams  int // the highest number so far
}

// Recording joins logs on one clock.
func Recording(logs ...*record.Log) *trace.Recording {
	logs = slices.SortedFunc(slices.Values(logs), func(a, b *record.Log) int { return a.Started.Compare(b.Started) })
	a := &assembler{launches: analyse(logs)}
	if len(logs) > 0 {
		a.Program, a.Started = logs[0].Program, logs[0].Started
	}
	for _, log := range logs {
		a.add(log)
	}
	a.Stacks, a.Kernels, a.Totals = a.stacks.values, a.kernels.values, a.totals.values
	a.numberStreams()
	for _, h := range a.devices.values {
		a.addDevice(h)
	}
	a.noteLosses(logs)
	return &a.Recording
}

func (a *assembler) add(log *record.Log) {
	var devices, stacks, kernels []int
	for _, h := range log.Devices {
		devices = append(devices, a.devices.add(h.Name, h))
	}
	for _, frames := range log.Stacks {
		stacks = append(stacks, a.stacks.add(fmt.Sprintf("%#v", frames), frames))
	}
	for i := range log.Kernels {
		k := &log.Kernels[i]
		kernels = append(kernels, a.kernels.add(describe(k, devices[k.Device], log.Devices[k.Device], a.launches[k])))
	}
	renumber := func(s *trace.Site) {
		s.Device, s.Stack, s.Kernel = lookup(devices, s.Device), lookup(stacks, s.Stack), lookup(kernels, s.Kernel)
	}
	for t := range log.Totals() {
		renumber(&t.Site)
		i := a.totals.add(t.Site, trace.Total{Site: t.Site, Shortest: t.Shortest})
		sum := &a.totals.values[i]
		sum.Count, sum.Bytes, sum.Call, sum.Run = sum.Count+t.Count, sum.Bytes+t.Bytes, sum.Call+t.Call, sum.Run+t.Run
		sum.Shortest, sum.Longest = min(sum.Shortest, t.Shortest), max(sum.Longest, t.Longest)
	}
	late, streams := log.Started.Sub(a.Started), a.streams
	for e := range log.Events() {
		renumber(&e.Site)
		e.Call, e.Run = shift(e.Call, late), shift(e.Run, late)
		if e.Stream != 0 {
			e.Stream += streams
			a.streams = max(a.streams, e.Stream)
		}
		a.Events = append(a.Events, e)
		a.Duration = max(a.Duration, e.Run.End)
	}
	a.Dropped += max(log.Count()-record.MaxEvents, 0)
	if excess := len(a.Events) - record.MaxEvents; excess > 0 {
		slices.SortFunc(a.Events, func(x, y trace.Event) int { return cmp.Compare(x.Call.Start, y.Call.Start) })
		a.Events, a.Dropped = slices.Delete(a.Events, 0, excess), a.Dropped+int64(excess)
	}
	a.Duration = max(a.Duration, late+log.Duration)
}

func lookup(numbers []int, i int) int {
	if i < 0 || i >= len(numbers) {
		return trace.None
	}
	return numbers[i]
}

func shift(s trace.Span, by time.Duration) trace.Span {
	if s == (trace.Span{}) {
		return s
	}
	return trace.Span{Start: s.Start + by, End: s.End + by}
}

// numberStreams lists the streams that the events name, in the order of their making.
func (a *assembler) numberStreams() {
	devices := map[int]int{}
	for _, e := range a.Events {
		if e.Stream != 0 {
			devices[e.Stream] = e.Device
		}
	}
	index := map[int]int{0: trace.None}
	for i, number := range slices.Sorted(maps.Keys(devices)) {
		index[number], a.Streams = i, append(a.Streams, trace.Stream{Device: devices[number]})
	}
	for i := range a.Events {
		a.Events[i].Stream = index[a.Events[i].Stream]
	}
}

func (a *assembler) addDevice(h record.Hardware) {
	p := h.Properties
	d := trace.Device{
		Name: h.Name, Hardware: p.Name, GPU: !h.OnHost && !p.Software, Multiprocessors: p.Multiprocessors, Memory: p.Memory, L2Cache: p.L2CacheSize,
		MaxThreadsPerMultiprocessor: p.MaxThreadsPerMultiprocessor, RegistersPerMultiprocessor: p.RegistersPerMultiprocessor,
		SharedPerMultiprocessor: p.SharedMemoryPerMultiprocessor,
	}
	if h.RunsGo || d.Name == "sim" {
		a.note("Times on %s are not a GPU's: it %s. It has no ceilings.", d.Name, h.Description)
	} else {
		var err error
		if d.Hardware == d.Name {
			d.Hardware = h.Description
		}
		if d.Ceilings, err = ceiling.Of(d.Name); err != nil {
			a.note("Some ceilings of %s could not be measured: %v.", d.Name, err)
		}
	}
	a.Devices = append(a.Devices, d)
}

func (a *assembler) note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

func (a *assembler) noteLosses(logs []*record.Log) {
	for _, loss := range []struct {
		count func(*record.Log) int64
		what  string
	}{
		{func(l *record.Log) int64 { return l.Unfinished }, "Calls, ranges and queued work that had not ended with the recording are left out"},
		{func(l *record.Log) int64 { return l.Losses().Untimed }, "Some work is counted without times, since too much was queued or the driver could not time it"},
		{func(l *record.Log) int64 { return l.Losses().NoStack }, "Some events have no call stack, since there were too many different ones"},
		{func(l *record.Log) int64 { return l.Losses().NoName }, "Some events are named (others), since there were too many different names or places"},
		{func(l *record.Log) int64 { return l.Losses().NoShape }, "Some launches have no shape, since there were too many different ones"},
	} {
		var sum int64
		for _, log := range logs {
			sum += loss.count(log)
		}
		if sum > 0 {
			a.note("%s: %s in all.", loss.what, text.Count(sum))
		}
	}
}
