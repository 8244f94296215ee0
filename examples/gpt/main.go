// Gpt trains a GPT on a text file, on the best device present, and then lets it write.
//
// Usage:
//
//	go run ./examples/gpt [flags] FILE
//	go run ./examples/gpt -model gpt2 -pretrained -steps 100 FILE
//
// The tiny model takes bytes as its tokens. The others download GPT-2's tokenizer, and -pretrained its weights too.
// The run saves a checkpoint and a plot of its losses as it goes, and at Ctrl-C. The same command resumes it.
//
// Under mpirun, srun or torchrun, the ranks divide each batch among them:
//
//	go build ./examples/gpt && mpirun -n 4 ./gpt [-shard] FILE
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/weft-gpu/weft/collective"
	"github.com/weft-gpu/weft/examples/gpt/model"
	"github.com/weft-gpu/weft/internal/plot"
	"github.com/weft-gpu/weft/tensor"
)

const openAI = "openai-community/gpt2"

type options struct {
	text, size, checkpoint, plot, prompt string
	pretrained, shard                    bool
	steps, every, batch, length, sample  int
	rate                                 float64
	config                               model.Config
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("gpt: ")
	o, err := parse(flag.CommandLine, os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	g, err := collective.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if g.Size() > 1 {
		log.SetPrefix(fmt.Sprintf("gpt: rank %d: ", g.Rank()))
	}
	if err := run(ctx, os.Stdout, os.Stderr, g, o); err != nil {
		log.Fatal(err) // Close would wait for the other ranks, which may be waiting for this one
	}
	if err := g.Close(); err != nil {
		log.Fatal(err)
	}
}

func parse(flags *flag.FlagSet, args []string) (o options, err error) {
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), "Usage: gpt [flags] FILE\n\nIt trains a GPT on the text in FILE, and writes a sample. The same command resumes a run.\n\n")
		flags.PrintDefaults()
	}
	flags.StringVar(&o.size, "model", "tiny", "the `size`: tiny (0.8 million parameters), small (30 million) or gpt2 (124 million)")
	flags.BoolVar(&o.pretrained, "pretrained", false, "start gpt2 from OpenAI's weights")
	flags.IntVar(&o.steps, "steps", 1000, "train until this `step`")
	flags.IntVar(&o.batch, "batch", 0, "the `number` of sequences in a step, over all ranks (default: 16 for tiny, and else 8 on a GPU and 1 without, but one for each rank at least)")
	flags.IntVar(&o.length, "length", 0, "the `number` of tokens in a sequence (default: all that the model takes)")
	flags.Float64Var(&o.rate, "rate", 0, "the highest learning `rate` (default: 2e-3 for tiny, 3e-5 if pretrained, and else 6e-4)")
	dropout := flags.Float64("dropout", 0, "the `rate` of dropout")
	flags.BoolVar(&o.shard, "shard", false, "divide the optimiser's state among the ranks, to save memory")
	flags.IntVar(&o.every, "every", 100, "validate and save after so many `steps`")
	flags.StringVar(&o.checkpoint, "checkpoint", "gpt.safetensors", "the `file` to save to, and to resume from")
	flags.StringVar(&o.plot, "plot", "gpt-loss.svg", "the SVG or PNG `file` for the losses")
	flags.StringVar(&o.prompt, "prompt", "\n", "the `text` that the sample starts with")
	flags.IntVar(&o.sample, "sample", 200, "the `number` of tokens to write at the end")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	config, known := map[string]model.Config{"tiny": model.Tiny, "small": model.Small, "gpt2": model.GPT2}[o.size]
	config.Dropout = *dropout
	o.text, o.config, o.length = flags.Arg(0), config, cmp.Or(o.length, config.Context)
	switch {
	case flags.NArg() != 1:
		return o, errors.New("name one text file, after the flags; -help lists those")
	case !known:
		return o, fmt.Errorf("-model %s: the sizes are tiny, small and gpt2", o.size)
	case o.pretrained && o.size != "gpt2":
		return o, errors.New("-pretrained needs -model gpt2")
	case o.length < 1 || o.length > config.Context:
		return o, fmt.Errorf("-length %d: the %s model takes 1 to %d tokens", o.length, o.size, config.Context)
	case min(o.steps, o.batch, o.sample) < 0 || o.every < 1 || !(o.rate >= 0 && o.rate < math.MaxFloat32):
		return o, errors.New("-every must be positive, and -steps, -batch, -sample and -rate 0 or more")
	case !(*dropout >= 0 && *dropout < 1):
		return o, fmt.Errorf("-dropout %v: it must be from 0 to below 1", *dropout)
	case filepath.Clean(o.checkpoint) == filepath.Clean(o.plot):
		return o, fmt.Errorf("-checkpoint and -plot both name %s, and the plot would replace the model", o.plot)
	case o.prompt == "":
		return o, errors.New("-prompt is empty, and the model needs a token to go on from")
	}
	return o, plot.CheckName(o.plot)
}

// run prints results to out, and the progress to status, on rank 0.
func run(ctx context.Context, out, status io.Writer, g *collective.Group, o options) error {
	if g.Rank() != 0 {
		out, status = io.Discard, io.Discard
	}
	dev := g.Device()
	capability := dev.Properties().ComputeCapability
	batch, rate, dtype := 1, 6e-4, tensor.Float32
	if capability >= 80 {
		batch, dtype = 8, tensor.BFloat16
	} else if capability > 0 {
		batch, dtype = 8, tensor.Float16
	}
	if o.size == "tiny" {
		batch, rate = 16, 2e-3
	} else if o.pretrained {
		rate = 3e-5
	}
	o.batch, o.rate = cmp.Or(o.batch, max(batch, g.Size())), cmp.Or(o.rate, rate)
	if o.batch < g.Size() {
		return fmt.Errorf("-batch %d: each of the %d ranks needs a sequence", o.batch, g.Size())
	}

	text, err := readCorpus(ctx, o.text, o.size == "tiny", o.length)
	if err != nil {
		return err
	}
	if !text.isUTF8 {
		fmt.Fprintf(status, "warning: %s is not UTF-8, so the model learns bytes that the prompt and a terminal do not use\n", o.text)
	}
	c := tensor.NewContext(dev.NewStream())
	defer c.Close()
	t, err := newTrainer(ctx, g, c, text, dtype, o)
	if err != nil {
		return err
	}
	where := dev.String()
	if g.Size() > 1 {
		where = fmt.Sprintf("%d ranks, the first on %v", g.Size(), dev)
	}
	fmt.Fprintf(out, "%s\nThe %s model in %v, on %d tokens, %d×%d at a time, from step %d\n", where, o.size, dtype, len(text.training), o.batch, o.length, t.state.Step)
	if t.state.Step > 0 && t.state.Step >= o.steps {
		fmt.Fprintln(out, "That run is finished. Raise -steps to go on, or name another -checkpoint to start anew.")
	} else if err := t.train(ctx, status); err != nil {
		return err
	}
	stopped, err := t.interrupted(ctx)
	if err != nil {
		return err
	}
	if stopped {
		fmt.Fprintf(out, "Stopped at step %d. The same command resumes from %s.\n", t.state.Step, o.checkpoint)
		return nil
	}
	loss, err := t.validate()
	if err != nil || g.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "The validation loss is %.4f. See %s and %s.\n\n", loss, o.checkpoint, o.plot)
	return t.write(ctx, out)
}
