// Package cost works out what a launch would cost on a GPU, by following some of its warps.
//
// [Analyse] gives "weft check -perf" its figures, and [Estimate] the profiler its counts. Both compile the kernel as the
// cuda device would for an H100, whatever device runs it.
package cost

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/finding"
	"github.com/weft-gpu/weft/internal/interp"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/opt"
)

// An H100's.
const (
	multiprocessors = 132
	maxShared       = 227 << 10
)

type variant struct {
	program *interp.Program
	merges  map[*ir.Instr]merge
}

var compiler = sync.OnceValues(func() (*jit.Compiler[variant], error) {
	arch, err := jit.ForcedArch()
	target := jit.GPUTarget(cmp.Or(arch, jit.DefaultArch), multiprocessors, maxShared)
	return jit.NewCompiler(target, func(_ *device.Kernel, p *opt.Program) (variant, error) {
		program, err := interp.New(p.Func, p.Strings)
		return variant{program, findMerges(p.Func)}, err
	}), err
})

// A run is a launch, some of whose blocks are followed.
type run struct {
	variant
	kernel *device.Kernel
	launch interp.WarpLaunch
	params []ir.Param // for each of the launch's slices

	warps           *interp.Warps
	sampled, blocks int
	scale           float64 // from the weights of what was followed to the whole launch
	incomplete      bool
}

// prepare compiles l. Its slices are read through memory, or not at all if that is nil.
func prepare(l *device.Launch, memory func(address uint64, size int64) []byte) (*run, error) {
	var call jit.Call
	r := &run{kernel: l.Kernel}
	c, err := compiler()
	if err == nil {
		r.variant, err = c.Prepare(l, &call)
	}
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", l.Kernel.Name, err)
	}
	r.launch = interp.WarpLaunch{Grid: call.Grid, Block: call.Block, Args: call.Args, SharedBytes: call.SharedBytes}
	for _, m := range call.TensorMaps {
		r.launch.TensorMaps = append(r.launch.TensorMaps, interp.TensorMap{TensorMap: m.TensorMap, Slice: m.Slice, Offset: m.Offset})
	}
	offsets, _ := l.Kernel.IR.ArgLayout()
	for i, p := range l.Kernel.IR.Params {
		if !p.Slice {
			continue
		}
		arg := l.Args[offsets[i]:]
		s := interp.WarpSlice{Offset: offsets[i], Address: binary.LittleEndian.Uint64(arg), Size: int64(binary.LittleEndian.Uint64(arg[8:])) * p.Type.Size}
		if memory != nil && s.Size > 0 {
			s.Data = memory(s.Address, s.Size)
		}
		r.launch.Slices, r.params = append(r.launch.Slices, s), append(r.params, p)
	}
	return r, nil
}

// A budget bounds a run.
type budget struct{ blocks, steps, exactTurns int }

// follow runs every block if the budget allows, and else a sample. The first and last blocks, which are often
// unlike the rest, count once each. The others are spread so that no row or period of the grid is favoured.
func (r *run) follow(b budget, observe func(*interp.Request), endBlock func()) {
	r.launch.Observe, r.launch.ExactTurns = observe, b.exactTurns
	r.warps = r.program.Warps(&r.launch)
	grid := r.launch.Grid
	r.blocks = grid[0] * grid[1] * grid[2]
	followBlock := func(n int, weight float64) {
		index := [3]int{n % grid[0], n / grid[0] % grid[1], n / grid[0] / grid[1]}
		if !r.warps.Follow(index, weight, r.warps.Steps+b.steps/2) {
			r.incomplete = true
		}
		r.sampled++
		endBlock()
	}
	hasRoom := func() bool { return r.sampled == 0 || r.sampled < b.blocks && r.warps.Steps < b.steps/2 }
	if r.blocks <= b.blocks {
		for r.sampled < r.blocks && hasRoom() { // in order, since a block may wait for those before it
			followBlock(r.sampled, 1)
		}
		r.scale = float64(r.blocks) / float64(r.sampled)
		return
	}
	const ends = 2
	for b.blocks -= ends; hasRoom(); {
		_, fraction := math.Modf(0.5 + float64(r.sampled)*math.Phi)
		followBlock(1+int(fraction*float64(r.blocks-ends)), 1)
	}
	r.scale = float64(r.blocks-ends) / float64(r.sampled)
	followBlock(0, 1/r.scale)
	followBlock(r.blocks-1, 1/r.scale)
}

// A place is a Go line, or zero for code that the compiler has added.
type place struct {
	file string
	line int
}

func (p place) compare(q place) int { return cmp.Or(cmp.Compare(p.file, q.file), p.line-q.line) }

func (r *run) locate(in *ir.Instr) place {
	file, line := r.kernel.Locate(in.Pos)
	return place{file, line}
}

// callers returns the lines whose calls lead to in, from the nearest on.
func (r *run) callers(in *ir.Instr) (calls []finding.Call) {
	last := r.locate(in)
	for pos := in.Pos; pos != nil; pos = pos.Caller {
		if file, line := r.kernel.Locate(pos); line != 0 && last != (place{file, line}) {
			last, calls = place{file, line}, append(calls, finding.Call{File: file, Line: line})
		}
	}
	return calls
}
