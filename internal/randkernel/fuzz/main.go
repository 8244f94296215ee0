// Fuzz compares a device with debug on random kernels. Run it in a checkout of Weft:
//
//	go run ./internal/randkernel/fuzz -from 0 -n 20000     # on sim and cpu
//	go run ./internal/randkernel/fuzz -from 77 -n 1 -reduce
//	go run ./internal/randkernel/fuzz -n 2000 -o random    # a program for a GPU host that has no Go
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/weft-gpu/weft/internal/randkernel"
	"github.com/weft-gpu/weft/internal/randkernel/batch"
	"github.com/weft-gpu/weft/internal/randkernel/compare"
)

var (
	from    = flag.Uint64("from", 0, "the first `seed`")
	count   = flag.Int("n", 1000, "how many seeds")
	device  = flag.String("device", "sim,cpu", "the `devices` to compare with debug")
	reduce  = flag.Bool("reduce", false, "shrink each kernel that mismatches")
	most    = flag.Int("max", 10, "report at most this many mismatches, and stop after their batch")
	timeout = flag.Duration("timeout", 30*time.Second, "the time that one kernel may take")
	list    = flag.Bool("print", false, "print the kernels, and run nothing")
	out     = flag.String("o", "", "build a `program` that compares cuda with debug, and run nothing")
)

const batchSize = 500

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fuzz:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	switch {
	case *count < 1 || *most < 1 || flag.NArg() > 0:
		return errors.New("-n and -max must be positive, and there are no operands")
	case *list:
		for _, k := range batch.Seeds(*from, *count) {
			fmt.Println(k.Source(fmt.Sprint("seed", k.Seed)))
		}
		return nil
	case *out != "":
		return build(ctx)
	}
	var total compare.Tally
	for start := time.Now(); total.Kernels < *count && total.Mismatches < *most; {
		kernels := batch.Seeds(*from+uint64(total.Kernels), min(batchSize, *count-total.Kernels))
		results, err := batch.Run(ctx, kernels, *device, timeoutFlag())
		if err != nil {
			return err
		}
		for i, r := range results {
			if total.Add(r); r.Mismatch != "" && total.Mismatches <= *most {
				if err := report(ctx, kernels[i], r); err != nil {
					return err
				}
			}
		}
		fmt.Printf("%s after %v: %v\n", *device, time.Since(start).Round(time.Second), total)
	}
	if total.Mismatches > 0 {
		return fmt.Errorf("%s and debug disagree", *device)
	}
	return nil
}

func timeoutFlag() string { return "-timeout=" + timeout.String() }

func report(ctx context.Context, k *randkernel.Kernel, r compare.Result) (err error) {
	if *reduce {
		k, r, err = batch.Reduce(ctx, k, r, *device, timeoutFlag())
	}
	fmt.Println(compare.Report(r, k))
	return err
}

func build(ctx context.Context) error {
	program, err := filepath.Abs(*out)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "randkernel")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return batch.Build(ctx, dir, program, batch.Seeds(*from, *count))
}
