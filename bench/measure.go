package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/devtime"
)

const (
	workerVariable  = "WEFT_BENCH_WORKER" // set in the processes that are Weft's side
	describeRequest = "device"
)

// As in peers/harness.cuh.
const (
	warmUps = 2
	runs    = 11
	batch   = 4000
)

func serveIfWorker() {
	if os.Getenv(workerVariable) == "" {
		return
	}
	if err := serve(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func serve(requests io.Reader, replies io.Writer) error {
	dev, err := weft.OpenNamed(cmp.Or(os.Getenv("WEFT_DEVICE"), "cuda"))
	if err != nil {
		return err
	}
	for {
		var name string
		var size int
		if _, err := fmt.Fscan(requests, &name, &size); errors.Is(err, io.EOF) {
			return dev.Close()
		} else if err != nil {
			return err
		}
		r := reply{Device: dev.String()}
		if i := slices.IndexFunc(benchmarks, func(b benchmark) bool { return b.name == name }); i >= 0 {
			if r, err = measure(dev, benchmarks[i], size); err != nil {
				return err
			}
		} else if name != describeRequest {
			return fmt.Errorf("no case is named %s", name)
		}
		if err := json.NewEncoder(replies).Encode(r); err != nil {
			return err
		}
	}
}

// measure summarises what one launch writes, and then times more of them.
func measure(dev *weft.Device, b benchmark, size int) (r reply, err error) {
	g := &rig{s: dev.NewStream()}
	defer func() { err = cmp.Or(err, g.close()) }()
	launch := b.prepare(g, size)
	if err := g.s.Sync(); err != nil {
		return r, err
	}
	if r.Seconds, err = onHost(g.s, launch, 1); err != nil {
		return r, err
	}
	if b.want != nil {
		if r.Samples, r.Sums, err = g.summary(); err != nil {
			return r, err
		}
	}

	switch {
	case b.firstLaunch != nil: // already timed
	case b.hostBound:
		r.Seconds, err = typical(func() (float64, error) { return onHost(g.s, launch, batch) })
		r.Allocations = new(allocations(launch))
	default:
		r.Seconds, err = typical(func() (float64, error) {
			took, err := devtime.Measure(g.s, launch)
			return took.Seconds(), err
		})
	}
	return r, err
}

// onHost returns the host's seconds for one of that many calls, the wait for the last included.
func onHost(s *weft.Stream, call func(), calls int) (float64, error) {
	start := time.Now()
	for range calls {
		call()
	}
	err := s.Sync()
	return time.Since(start).Seconds() / float64(calls), err
}

func allocations(call func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range batch {
		call()
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / batch
}

func typical(seconds func() (float64, error)) (_ float64, err error) {
	times := make([]float64, warmUps+runs)
	for i := range times {
		if times[i], err = seconds(); err != nil {
			return 0, err
		}
	}
	return median(times[warmUps:]), nil
}

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
