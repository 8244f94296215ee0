// Bench runs Weft's kernels beside the same algorithms in CUDA C++, checks the results of both, and
// prints how their speeds compare. It needs an NVIDIA GPU with 8 GiB free, and nvcc.
//
// Usage:
//
//	go run ./bench [-run REGEXP] [-timeout DURATION]
//
// The exit status is 1 if a case fails to run or gives a wrong result. A slow case is no failure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	serveIfWorker()
	log.SetPrefix("bench: ")
	pattern := flag.String("run", "", "run only the cases whose names match `regexp`")
	timeout := flag.Duration("timeout", 10*time.Second, "give up on one side of a case after this long")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: pick cases with -run", flag.Arg(0))
	}
	if err := run(*pattern, *timeout); err != nil {
		log.Fatal(err)
	}
}

func run(pattern string, timeout time.Duration) error {
	picked, err := pick(pattern)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	start := time.Now()
	c := &contest{timeout: timeout}
	if c.self, err = os.Executable(); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "weft-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(c.dir)

	c.weft = c.newWeft("WEFT_CACHE=off")
	defer c.weft.stop()
	hello, err := c.weft.ask(ctx, describeRequest, 0)
	if err != nil {
		return err
	}
	fmt.Println("Device:", hello.Device)

	// The references take seconds, so they overlap nvcc, and are done before any clock starts.
	var references sync.WaitGroup
	references.Go(func() { c.expect(picked) })
	peer, release, err := compilePeer(ctx, c.dir, "native")
	references.Wait()
	if err != nil {
		return err
	}
	fmt.Printf("Peer: nvcc -O3 -arch=native, %s\n\n", release)
	c.peer = &worker{path: peer, timeout: timeout}
	defer c.peer.stop()

	err = c.play(ctx, picked, os.Stdout)
	fmt.Printf("The run took %.0f s.\n", time.Since(start).Seconds())
	return err
}

// pick returns the cases whose names match pattern, and the copy that triad is measured against.
func pick(pattern string) ([]benchmark, error) {
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	picked := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool {
		return !matcher.MatchString(b.name) && (b.name != memcpyName || !matcher.MatchString(triadName))
	})
	if len(picked) > 0 {
		return picked, nil
	}
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	return nil, fmt.Errorf("%q matches none of %v", pattern, names)
}

// A contest puts each case to Weft and then to its peer.
type contest struct {
	self, dir  string // this program, and a scratch folder
	timeout    time.Duration
	weft, peer *worker
	wanted     map[string][]float64 // each case's samples, from plain Go
}

func (c *contest) newWeft(env ...string) *worker {
	return &worker{path: c.self, env: append(env, workerVariable+"=1"), timeout: c.timeout}
}

func (c *contest) expect(cases []benchmark) {
	samples := make([][]float64, len(cases))
	var all sync.WaitGroup
	for i, b := range cases {
		if b.want != nil {
			all.Go(func() { samples[i] = b.want(b.size).samples() })
		}
	}
	all.Wait()
	c.wanted = map[string][]float64{}
	for i, b := range cases {
		c.wanted[b.name] = samples[i]
	}
}

func (c *contest) play(ctx context.Context, cases []benchmark, out io.Writer) error {
	var results []result
	printHeading(out)
	for _, b := range cases {
		r := result{benchmark: b}
		switch {
		case b.firstLaunch != nil:
			r.weft, r.err = c.firstLaunches(ctx, b)
		case b.hostBound:
			r.weft, r.peer, r.err = c.inTurns(ctx, b)
		default:
			r.weft, r.peer, r.err = c.both(ctx, b)
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		r.print(out)
		results = append(results, r)
	}
	return printSummary(out, results)
}

// inTurns takes the median of several rounds of a case that the host's clock times. A shared host speeds
// up and slows down by more than the two sides differ.
func (c *contest) inTurns(ctx context.Context, b benchmark) (weft, peer reply, err error) {
	const rounds = 9
	var weftTimes, peerTimes []float64
	for range rounds {
		if weft, peer, err = c.both(ctx, b); err != nil {
			return weft, peer, err
		}
		weftTimes, peerTimes = append(weftTimes, weft.Seconds), append(peerTimes, peer.Seconds)
	}
	weft.Seconds, peer.Seconds = median(weftTimes), median(peerTimes)
	return weft, peer, nil
}

// both returns the two sides' replies, or an error unless both results are right.
func (c *contest) both(ctx context.Context, b benchmark) (weft, peer reply, err error) {
	checked := func(side string, w *worker) (reply, error) {
		r, err := w.ask(ctx, b.name, b.size)
		if err == nil {
			err = b.checkSamples(r.Samples, c.wanted[b.name])
		}
		if err != nil {
			return r, fmt.Errorf("%s: %w", side, err)
		}
		return r, nil
	}
	weft, weftErr := checked("Weft", c.weft)
	peer, peerErr := checked("CUDA C++", c.peer)
	if err := errors.Join(weftErr, peerErr); err != nil {
		return weft, peer, err
	}
	return weft, peer, b.checkSums(weft.Sums, peer.Sums)
}

// firstLaunches returns the median of three new processes.
func (c *contest) firstLaunches(ctx context.Context, b benchmark) (reply, error) {
	const runs = 3
	env, warmUps := b.firstLaunch(c.dir)
	var times []float64
	for range warmUps + runs {
		w := c.newWeft(env...)
		r, err := w.ask(ctx, b.name, b.size)
		w.stop()
		if err == nil {
			err = b.checkSamples(r.Samples, c.wanted[b.name])
		}
		if err != nil {
			return r, err
		}
		times = append(times, r.Seconds)
	}
	return reply{Seconds: median(times[warmUps:])}, nil
}
