package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/trial"
)

// cases holds every benchmark. Each library's file adds its own.
var cases []benchmark

type benchmark struct {
	name  string // such as "par/sum-float32"
	peer  string // such as "CUB"
	group string // if not empty, the cases that share it get a geometric mean
	stray bool   // the peer is unusually slow here, so the group also gets a mean without this case
	onCPU bool   // the peer runs on the host, beside the cpu device
	// prepare makes the data. Its slices are freed once nothing refers to them.
	prepare func(*env) contest
}

// env is what a case runs in.
type env struct {
	s     *weft.Stream
	small bool // use sizes that take an instant on a CPU
	peers string
	clock *trial.Clock
	cuda  *env // for the peers, if s is on another kind of GPU
}

func newEnv(dev *weft.Device, o options) *env {
	s := dev.NewStream()
	return &env{s: s, small: o.small, peers: o.peers, clock: trial.NewClock(dev, s)}
}

// size returns the size to time, or the one to test.
func (e *env) size(full, small int) int {
	if e.small {
		return small
	}
	return full
}

// A contest has two functions that queue the same work on the stream, with the same inputs and outputs.
type contest struct {
	ours, theirs func()
	// spoil queues what makes check fail, unless a side then does its work.
	spoil func()
	// check waits, and compares the outputs with an independent result.
	check func() error
	// restore, if not nil, queues what makes the inputs ready again. It is not timed.
	restore func()
	// Either of these gives the rate that is printed.
	bytes, flops float64
}

type result struct {
	benchmark
	ours, theirs time.Duration
	bytes, flops float64
	err          error
}

// A side is Weft's or the peer's part of a contest, and where that runs.
type side struct {
	contest
	*env
	name string
	work func()
}

// sidesOf leaves the peer out if it has no device. Beside vulkan it runs on cuda, with data of its own.
func sidesOf(e *env, b benchmark) []side {
	c := b.prepare(e)
	sides := []side{{c, e, "Weft", c.ours}}
	switch {
	case b.onCPU && !lib.OnCPU(e.s): // the peer would not see the device's copy of its slices
	case b.onCPU || lib.OnCUDA(e.s):
		return append(sides, side{c, e, b.peer, c.theirs})
	case e.cuda != nil:
		c = b.prepare(e.cuda)
		return append(sides, side{c, e.cuda, b.peer, c.theirs})
	}
	return sides
}

// play checks both sides, and then lets them take turns.
func play(e *env, b benchmark, rounds int) result {
	sides := sidesOf(e, b)
	r := result{benchmark: b, bytes: sides[0].bytes, flops: sides[0].flops}
	for _, side := range sides {
		if err := side.verify(side.s, side.work); err != nil {
			r.err = fmt.Errorf("%s: %w", side.name, err)
			return r
		}
	}
	if e.small {
		return r
	}
	var times [2][]time.Duration
	for round := range rounds {
		for turn := range sides {
			i := (turn + round) % len(sides) // a GPU's clock sags under load, so neither always goes first
			side := sides[i]
			took, err := trial.Typical(func(n int) ([]time.Duration, error) { return side.clock.TimesAfter(side.restore, side.work, n) })
			if err != nil {
				r.err = fmt.Errorf("%s: %w", side.name, err)
				return r
			}
			times[i] = append(times[i], took)
		}
	}
	if r.ours = trial.Median(times[0]); len(sides) > 1 {
		r.theirs = trial.Median(times[1])
	}
	return r
}

func (c contest) verify(s *weft.Stream, side func()) error {
	defer s.Reset()
	for _, step := range []func(){c.spoil, c.restore, side} {
		if step != nil {
			step()
		}
	}
	if err := s.Sync(); err != nil {
		return err
	}
	return c.check()
}

func (r result) speed() float64 { return float64(r.theirs) / float64(r.ours) }

func (r result) print(out io.Writer) {
	fmt.Fprintf(out, "%-36s", r.name)
	switch {
	case r.err != nil:
		fmt.Fprint(out, " FAILED: ", r.err)
	case r.ours == 0:
		fmt.Fprint(out, " right")
	default:
		problem := trial.Problem{Work: r.flops + r.bytes, MemoryBound: r.flops == 0}
		fmt.Fprint(out, problem.Speed(r.ours))
		if r.theirs > 0 {
			fmt.Fprintf(out, "  %.3f× %s (%.4f ms)", r.speed(), r.peer, r.theirs.Seconds()*1e3)
		}
	}
	fmt.Fprintln(out)
}

func printGroups(out io.Writer, results []result) {
	var names []string
	groups := map[string][]result{}
	for _, r := range results {
		if r.group != "" && r.theirs > 0 {
			if groups[r.group] == nil {
				names = append(names, r.group)
			}
			groups[r.group] = append(groups[r.group], r)
		}
	}
	for _, name := range names {
		printMean(out, name, groups[name])
		for i, r := range groups[name] {
			if r.stray && len(groups[name]) > 1 {
				printMean(out, name+" without "+r.name, slices.Concat(groups[name][:i], groups[name][i+1:]))
			}
		}
	}
}

func printMean(out io.Writer, name string, results []result) {
	logs, lowest, n := 0.0, math.Inf(1), len(results)
	for _, r := range results {
		logs, lowest = logs+math.Log(r.speed()), min(lowest, r.speed())
	}
	fmt.Fprintf(out, "%s: a geometric mean of %.3f× over %d cases, and %.3f× at the lowest\n", name, math.Exp(logs/float64(n)), n, lowest)
}
