package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/generate"
	"github.com/weft-gpu/weft/internal/jit"
)

func runEmit(args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("emit", flag.ContinueOnError)
	target := flags.String("target", "ptx", "what to print: ir (optimised) or ptx")
	arch := flags.String("arch", "sm_90", "the GPU architecture that the PTX is for")
	explain := flags.Bool("explain", false, "list the checks that remain and the arrays in local memory, by Go line, in place of the code")
	name := flags.String("kernel", "", "print only the kernel of this `name`; that of a generic kernel gives all its instantiations")
	tests := flags.Bool("tests", false, "include the kernels in test files")
	patterns, err := parseCommandLine(flags, "weft emit [-target ir|ptx] [-arch sm_90] [-explain] [-kernel NAME] [-tests] [package]", args, stderr)
	switch {
	case err != nil:
		return err
	case *target != "ir" && *target != "ptx":
		return usageError{fmt.Errorf("unknown target %q: choose ir or ptx", *target)}
	}
	packages, err := generate.Kernels(generate.Request{Patterns: patterns}, *tests)
	if err != nil {
		return withShortPaths(err)
	}
	kernels, err := selectKernels(packages, *name)
	if err != nil {
		return err
	}
	var text string
	switch {
	case *explain:
		text, err = emitEach(kernels, jit.Explain)
	case *target == "ir":
		text, err = emitEach(kernels, func(k *device.Kernel) (string, error) { return jit.EmitIR(k.IR) })
	default:
		text, err = jit.EmitPTXModule(kernels, *arch)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, text)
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

func emitEach(kernels []*device.Kernel, emit func(*device.Kernel) (string, error)) (string, error) {
	var texts []string
	for _, k := range kernels {
		text, err := emit(k)
		if err != nil {
			return "", fmt.Errorf("kernel %s: %w", k.Name, err)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n"), nil
}
