package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/types"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/emit"
	"github.com/weft-gpu/weft/internal/generate"
)

// emitRequest is a command line of weft emit for a target that is exported to.
type emitRequest struct {
	emit.Options
	patterns    []string
	kernel, dir string
	tests       bool
}

func (r emitRequest) run(stdout, stderr io.Writer) error {
	if len(r.patterns) > 1 {
		return usageError{errors.New("name one package")}
	}
	p, err := r.load(stderr)
	if err != nil {
		return err
	}
	e, err := emit.Package(p, r.Options)
	if err != nil {
		return err
	}
	for _, err := range e.Skipped {
		fmt.Fprintln(stderr, "weft emit: skipped", err)
	}
	names := slices.Sorted(maps.Keys(e.Files))
	if r.dir == "-" {
		if len(names) > 1 {
			return fmt.Errorf("-o - prints one file, and there are %d: choose a kernel with -kernel", len(names))
		}
		_, err := stdout.Write(e.Files[names[0]])
		return err
	}
	dir := cmp.Or(r.dir, e.Name+"-"+r.Target)
	if err := e.Write(dir); err != nil {
		return err
	}
	if e.Removed != nil {
		fmt.Fprintln(stdout, "removed what only the earlier export had:", strings.Join(e.Removed, ", "))
	}
	_, err = fmt.Fprintf(stdout, "%s holds %s and the description %s\n", dir, strings.Join(names, ", "), e.DescriptionName())
	return err
}

// load returns the package with only the kernels that are asked for.
func (r emitRequest) load(stderr io.Writer) (*generate.TypedPackage, error) {
	load := generate.Typed
	if r.tests {
		load = generate.TypedWithTests
	}
	p, err := load(generate.Request{Patterns: r.patterns})
	if err != nil {
		return nil, withShortPaths(err)
	}
	for _, name := range p.Uninstantiated {
		if r.kernel == "" || r.kernel == name {
			fmt.Fprintf(stderr, "weft emit: skipped kernel %s: it is generic, and the package gives it no type arguments; launch it with concrete types\n", name)
		}
	}
	var all []*device.Kernel
	typesOf := map[*device.Kernel][]types.Type{}
	for _, k := range p.Kernels {
		all, typesOf[k.Kernel] = append(all, k.Kernel), k.Types
	}
	chosen, err := selectKernels([]generate.Package{{Path: p.Path, Kernels: all}}, r.kernel)
	if err != nil {
		return nil, err
	}
	p.Kernels = slices.DeleteFunc(p.Kernels, func(k generate.TypedKernel) bool { return !slices.Contains(chosen, k.Kernel) })
	return p, checkConsts(r.Consts, chosen, typesOf)
}

// parseBlock reads a size such as 256 or 16x16.
func parseBlock(text string) ([3]int, error) {
	const most, deepest = 1024, 64
	block, sides := [3]int{1, 1, 1}, strings.Split(text, "x")
	for i, side := range sides {
		n, err := strconv.Atoi(side)
		if err != nil || n < 1 || i >= len(block) {
			return block, errors.New("want up to three positive numbers, such as 256 or 16x16")
		}
		block[i] = min(n, most+1)
	}
	if block[0]*block[1]*block[2] > most || block[2] > deepest {
		return block, fmt.Errorf("a block has at most %d threads, and %d along z", most, deepest)
	}
	return block, nil
}
