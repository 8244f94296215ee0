package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// runCPU builds the rivals that the cases need, and plays.
func (c *contest) runCPU(ctx context.Context, cases []benchmark, ispcObjects string, out io.Writer) error {
	c.weft.stop()
	fmt.Fprintln(out, "Every side has", describeCores())
	var references sync.WaitGroup
	references.Go(func() { c.expect(cases) })
	rivals, err := c.buildRivals(ctx, cases, ispcObjects)
	references.Wait()
	if err != nil {
		return err
	}
	for _, r := range rivals {
		if r.missing != nil {
			fmt.Fprintf(out, "%s is MISSING: %v\n", r.name, r.missing)
		} else {
			fmt.Fprintf(out, "%s: %s\n", r.name, r.about)
		}
	}
	return c.playHeats(ctx, cases, rivals, out)
}

func (h heat) among(cases []benchmark) []benchmark {
	return slices.DeleteFunc(slices.Clone(cases), func(b benchmark) bool { return b.group() != h.group })
}

func (c *contest) playHeats(ctx context.Context, cases []benchmark, rivals []rival, out io.Writer) error {
	fmt.Fprintln(out, "\nTimes are medians. Speed is the fastest rival's time over Weft's, so more is better.")
	var all []result
	var summary []string
	for _, h := range heats {
		members := h.among(cases)
		if len(members) == 0 {
			continue
		}
		t := newTable(h, rivals)
		t.printHeading(out)
		var results []result
		for _, b := range members {
			o := c.race(ctx, b, t.rivals)
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			t.printRow(out, o)
			results = append(results, o.result)
			if o.dropped != nil {
				t.missing = append(t.missing, "a build that failed "+b.name)
			}
			all = append(all, result{err: errors.Join(o.err, o.dropped)})
		}
		summary = append(summary, t.summary(results)...)
	}
	fmt.Fprintln(out)
	for _, line := range summary {
		fmt.Fprintln(out, line)
	}
	return failures(all)
}

// An outcome is a result whose peer is the fastest of several. A side that failed has no time.
type outcome struct {
	result
	seconds []float64 // of each rival's fastest build
	fastest string    // the peer's build
	dropped error     // the failures of some builds, where another build agreed with Weft
}

func (c *contest) race(ctx context.Context, b benchmark, rivals []rival) outcome {
	o := outcome{result: result{benchmark: b}, seconds: make([]float64, len(rivals))}
	if b.firstLaunch != nil {
		o.weft, o.err = c.firstLaunches(ctx, b)
		return o
	}
	// A side's process ends before the next one starts, so no idle thread spins beside a clock.
	alone := func(side string, w *worker) (reply, error) {
		defer w.stop()
		r, err := c.checked(ctx, b, side, w)
		if err != nil {
			return reply{}, err
		}
		return r, nil
	}
	o.weft, o.err = alone("Weft", c.weft)
	for i, rival := range rivals {
		for _, build := range rival.builds {
			r, err := alone(build.label, build.worker)
			if err == nil && o.err == nil {
				if err = b.checkSums(o.weft.Sums, r.Sums); err != nil {
					err = fmt.Errorf("%s: %w", build.label, err)
				}
			}
			if err != nil {
				o.dropped = errors.Join(o.dropped, err)
				continue
			}
			if o.seconds[i] == 0 || r.Seconds < o.seconds[i] {
				o.seconds[i] = r.Seconds
			}
			if o.fastest == "" || r.Seconds < o.peer.Seconds {
				o.peer, o.fastest = r, build.label
			}
		}
	}
	if o.err != nil || o.fastest == "" {
		o.err, o.dropped = errors.Join(o.err, o.dropped), nil
	}
	return o
}
