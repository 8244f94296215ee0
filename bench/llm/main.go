// Llm times package llm on a GPU, with random weights, beside PyTorch and the bandwidth of the GPU's memory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/ceiling"
	"github.com/weft-gpu/weft/internal/devtime"
	"github.com/weft-gpu/weft/internal/llmbench"
	"github.com/weft-gpu/weft/llm"
)

type options struct {
	device, shape, python             string
	prefill, prompt, steps, sequences int
	rounds                            int
	alone, eager                      bool
}

// largestPage is a multiple of every device's page, in tokens. Sequences cannot share the rest of one.
const largestPage = 64

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.device, "device", "cuda", "where to run")
	flag.StringVar(&o.shape, "shape", "llama-3-8b", "a model of the Llama family")
	flag.StringVar(&o.python, "python", "python3", "a Python with PyTorch")
	flag.IntVar(&o.prefill, "prefill", 2048, "tokens in the prompt that is timed")
	flag.IntVar(&o.prompt, "prompt", 128, "tokens in each prompt before decoding")
	flag.IntVar(&o.steps, "n", 128, "decoding steps that are timed")
	flag.IntVar(&o.sequences, "sequences", 64, "in the batch")
	flag.IntVar(&o.rounds, "rounds", 3, "of which the median counts")
	flag.BoolVar(&o.alone, "alone", false, "leave PyTorch out")
	flag.BoolVar(&o.eager, "eager", false, "do not compile PyTorch's side, for a quick check")
	flag.Parse()
	if flag.NArg() > 0 || min(o.prefill, o.prompt, o.sequences, o.rounds) < 1 || o.steps < 3 {
		log.Fatal("llm takes only flags; their numbers must be positive, and -n at least 3")
	}
	if err := run(context.Background(), os.Stdout, o); err != nil {
		log.Fatal(err)
	}
}

// A side gives one round's tokens a second.
type side struct {
	name    string
	measure func() (float64, error)
}

func run(ctx context.Context, out io.Writer, o options) (err error) {
	dev, err := weft.OpenNamed(o.device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()

	length := o.prompt + 2*o.steps + o.sequences // the first sequences go on while the last are read
	length = (length + largestPage - 1) / largestPage * largestPage
	config := llm.Config{Context: max(o.prefill+1, length), Sequences: o.sequences, CacheTokens: max(o.prefill+1, o.sequences*length)}
	dense, err := llm.Random(ctx, dev, o.shape, "bf16", seed, config)
	if err != nil {
		return err
	}
	defer dense.Close()
	config.CacheTokens = config.Context
	coded, err := llm.Random(ctx, dev, o.shape, "q4_0", seed, config)
	if err != nil {
		return err
	}
	defer coded.Close()
	shortfall, err := o.checkBoth(ctx, dense, coded)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "checked: no token is over %.3f deviations below the likeliest in float32\n", shortfall)
	peers, err := startPeers(dev, o) // only now, since the check needs their memory
	defer peers.stop()
	if err != nil {
		return err
	}

	decode := func(m *llm.Model, sequences int) func() (float64, error) {
		return func() (float64, error) { return llmbench.Decode(ctx, m, sequences, o.prompt, o.steps, 1) }
	}
	sides := []side{
		{"one sequence", decode(dense, 1)},
		{"the batch", decode(dense, o.sequences)},
		{"one sequence in Q4_0", decode(coded, 1)},
		{"prefill", func() (float64, error) { return llmbench.Prefill(ctx, dense, o.prefill, 1) }},
	}
	theirs, peerErr := peers.ready()
	sides = append(sides, theirs...)
	bandwidth, err := measureBandwidth(dev)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s, %.0f GB/s; %s, of which a step reads %.2f GB\n\n", dev.Properties().Name, bandwidth/1e9, o.shape, float64(dense.Info().StepBytes)/1e9)
	rates, err := contest(sides, o.rounds)
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\ttokens a second\tslowest round\tfastest")
	medians := make([]float64, len(sides))
	for i, r := range rates {
		medians[i] = llmbench.Median(r)
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\n", sides[i].name, medians[i], r[0], r[len(r)-1])
	}
	one, batch, small, prefill := medians[0], medians[1], medians[2], medians[3]
	fmt.Fprintf(table, "\none sequence, of the bandwidth's limit\t%.1f%%\n", 100*one*float64(dense.Info().StepBytes)/bandwidth)
	fmt.Fprintf(table, "%d sequences, against one\t%.1f×\nQ4_0, against bf16\t%.2f×\n", o.sequences, batch/one, small/one)
	if !o.alone && peerErr == nil {
		fmt.Fprintf(table, "one sequence, against PyTorch's faster\t%.2f×\nprefill, against PyTorch\t%.2f×\n", one/max(medians[4], medians[5]), prefill/medians[6])
	}
	return errors.Join(table.Flush(), peerErr)
}

// contest lets the sides take turns, so that they meet the same clocks, and returns each one's rates in order.
func contest(sides []side, rounds int) ([][]float64, error) {
	rates := make([][]float64, len(sides))
	for range rounds {
		for i, s := range sides {
			rate, err := s.measure()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			rates[i] = append(rates[i], rate)
			slices.Sort(rates[i])
		}
	}
	return rates, nil
}

// measureBandwidth returns the higher of the profiler's ceiling and a large copy's bytes read and written a second.
func measureBandwidth(dev *weft.Device) (float64, error) {
	bytes := 32 << 20
	var best float64
	if dev.Properties().ComputeCapability > 0 {
		ceilings, err := ceiling.Of(dev.Name())
		if err != nil {
			return 0, err
		}
		bytes, best = 1<<30, ceilings.Memory
	}
	s := dev.NewStream()
	defer s.Close()
	from, to := weft.Make[byte](s, bytes), weft.Make[byte](s, bytes)
	defer from.Free()
	defer to.Free()
	const copies = 4
	for range 3 {
		took, err := devtime.Measure(s, func() {
			for range copies {
				weft.Copy(s, to, from)
			}
		})
		if err != nil {
			return 0, err
		}
		best = max(best, 2*copies*float64(bytes)/took.Seconds())
	}
	return best, nil
}
