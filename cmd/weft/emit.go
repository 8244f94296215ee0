package main

import (
	"errors"
	"flag"
	"fmt"
	"go/types"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/emit"
	"github.com/weft-gpu/weft/internal/generate"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/target/ptx"
)

const emitUsage = `weft emit [-target ir|ptx] [-arch sm_90] [-const LIST] [-explain] [-kernel NAME] [-tests] [package]
       weft emit -target hip|cuda|wgsl|spirv [-o DIR] [-block SIZE] [-grid] [-exact] [-const LIST] [-kernel NAME] [-tests] [package]`

func runEmit(args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("emit", flag.ContinueOnError)
	target := flags.String("target", "ptx", "ir (optimised) or ptx, which are printed, or what to export to: "+strings.Join(emit.Targets(), ", "))
	arch := flags.String("arch", "sm_90", "the GPU architecture that the code is for")
	explain := flags.Bool("explain", false, "list the checks that remain and the arrays in local memory, by Go line, in place of the code")
	name := flags.String("kernel", "", "take only the kernel of this `name`; that of a generic kernel gives all its instantiations")
	tests := flags.Bool("tests", false, "include the kernels in test files")
	emitter := jit.Emitter{Consts: map[string]string{}, Skip: func(err error) { fmt.Fprintln(stderr, "weft emit: skipped", err) }}
	flags.Func("const", "a `list` of values for parameters marked const, such as rows=128,causal=true,shape=128:256", func(list string) error {
		return parseConsts(emitter.Consts, list)
	})
	var export emitRequest
	flags.StringVar(&export.dir, "o", "", "the `folder` to export to, or - to print the code alone (default: PACKAGE-TARGET)")
	flags.BoolVar(&export.Grid, "grid", false, "export kernels that run every thread of their grid, and take no extent")
	flags.BoolVar(&export.Exact, "exact", false, "for wgsl: compute float32 as IEEE 754 says, with integers, which is slow")
	flags.Func("block", "export for blocks of one `size`, such as 256 or 16x16", func(text string) (err error) {
		export.Block, err = parseBlock(text)
		return err
	})
	patterns, err := parseCommandLine(flags, emitUsage, args, stderr)
	if err == nil {
		err = checkTarget(flags, *target)
	}
	if err != nil {
		return err
	}
	if slices.Contains(emit.Targets(), *target) {
		export.Target, export.Consts, export.patterns, export.kernel, export.tests = *target, emitter.Consts, patterns, *name, *tests
		return export.run(stdout, stderr)
	}
	if emitter.Arch, err = ptx.ParseArch(*arch); err != nil {
		return err
	}
	packages, err := generate.Kernels(generate.Request{Patterns: patterns}, *tests)
	if err != nil {
		return withShortPaths(err)
	}
	kernels, err := selectKernels(packages, *name)
	if err != nil {
		return err
	}
	typesOf := map[*device.Kernel][]types.Type{}
	for _, p := range packages {
		maps.Copy(typesOf, p.Types)
	}
	if err := checkConsts(emitter.Consts, kernels, typesOf); err != nil {
		return err
	}
	var text string
	switch {
	case *explain:
		text, err = emitter.Explain(kernels)
	case *target == "ir":
		text, err = emitter.IR(kernels)
	default:
		text, err = emitter.PTX(kernels)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, text)
	return err
}

// checkTarget refuses an unknown target, and the flags that mean nothing for a known one.
func checkTarget(flags *flag.FlagSet, target string) (err error) {
	foreign := []string{"o", "block", "grid"}
	if slices.Contains(emit.Targets(), target) {
		foreign = []string{"arch", "explain"}
	} else if target != "ir" && target != "ptx" {
		return usageError{fmt.Errorf("unknown target %q: choose ir or ptx, or export to one of %s", target, strings.Join(emit.Targets(), ", "))}
	}
	flags.Visit(func(f *flag.Flag) {
		if slices.Contains(foreign, f.Name) || f.Name == "exact" && target != "wgsl" {
			err = usageError{fmt.Errorf("-%s does not apply to -target %s", f.Name, target)}
		}
	})
	return err
}

// selectKernels returns the kernels called name, or all of them. They may go into one PTX module,
// so where two packages use a name, the later ones get their import paths added.
func selectKernels(packages []generate.Package, name string) ([]*device.Kernel, error) {
	var kernels []*device.Kernel
	var names []string
	for _, p := range packages {
		for _, k := range p.Kernels {
			generic, _, _ := strings.Cut(k.Name, "[")
			chosen := name == "" || name == generic || strings.ReplaceAll(name, " ", "") == strings.ReplaceAll(k.Name, " ", "")
			if slices.Contains(names, k.Name) {
				k.Name = p.Path + "." + k.Name
				k.IR.Name = k.Name
			}
			if names = append(names, k.Name); chosen {
				kernels = append(kernels, k)
			}
		}
	}
	switch {
	case names == nil:
		return nil, errors.New("no kernels: mark a function with //weft:kernel, launch a generic one with concrete types, or add -tests for those in test files")
	case kernels == nil:
		return nil, fmt.Errorf("no kernel is called %s; there are: %s", name, strings.Join(names, ", "))
	}
	return kernels, nil
}
