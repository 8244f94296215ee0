// Package debug is the device that runs a kernel's own Go function, as the Go compiler built it.
// Debuggers, coverage and the race detector therefore work on it, and it is the oracle for the rest.
//
// It runs one thread at a time, in an order that depends only on the launch: blocks one after
// another, and within a block each thread until it returns or has to wait.
package debug

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/host"
	"github.com/weft-gpu/weft/internal/simt"
	"github.com/weft-gpu/weft/kernel"
)

// Open returns a new debug device.
func Open() device.Device {
	return host.New(device.Info{
		Name:         "debug",
		Description:  "runs each kernel's Go function, one thread at a time",
		SharedMemory: maxShared,
		RunsGo:       true,
	}, run)
}

// A launch is the scheduler's state. Fibers only read it.
type launch struct {
	*device.Launch
	body func(kernel.Thread)

	workers []*worker // every one that was started
	idle    []*worker
	waiting []*worker // those in the middle of a thread, by rank
	shared  sharedMemory

	ended event // every thread signals it last
}

func run(ctx context.Context, spec *device.Launch) error {
	return runBlocks(ctx, spec, new(atomic.Int64))
}

// RunParallel runs a launch's blocks on all cores, for a processor that has no better way.
func RunParallel(ctx context.Context, spec *device.Launch) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var cores sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), spec.Grid[0]*spec.Grid[1]*spec.Grid[2]) {
		cores.Go(func() {
			if err := runBlocks(ctx, spec, &next); err != nil {
				fail(err)
			}
		})
	}
	cores.Wait()
	return context.Cause(ctx)
}

// runBlocks takes blocks in order, until none is left.
func runBlocks(ctx context.Context, spec *device.Launch, next *atomic.Int64) error {
	body, ok := spec.Body.(func(kernel.Thread))
	if !ok {
		return fmt.Errorf("kernel %s: the launch has no Go function to run", spec.Kernel.Name)
	}
	l := &launch{Launch: spec, body: body}
	defer l.dismissWorkers()
	for {
		rank := int(next.Add(1) - 1)
		at := [3]int{rank % l.Grid[0], rank / l.Grid[0] % l.Grid[1], rank / l.Grid[0] / l.Grid[1]}
		if at[2] >= l.Grid[2] {
			return nil
		}
		if err := l.runBlock(ctx, l.newBlock(at)); err != nil {
			return err
		}
	}
}

// A block is what the threads of one block know about it.
type block struct {
	at   simt.Dim
	size simt.Dim // without the threads beyond the extent of an Over launch

	barrier      barrierEvents
	warpBarriers [device.MaxBlockThreads / simt.WarpSize]barrierEvents
}

func (l *launch) newBlock(at [3]int) *block {
	size := l.Block
	if l.Over {
		for axis := range size {
			size[axis] = max(min(size[axis], l.Extent[axis]-at[axis]*size[axis]), 0)
		}
	}
	return &block{at: toDim(at), size: toDim(size)}
}

func (b *block) threads() int { return b.size.X * b.size.Y * b.size.Z }

func (b *block) index(rank int) simt.Dim {
	return simt.Dim{X: rank % b.size.X, Y: rank / b.size.X % b.size.Y, Z: rank / b.size.X / b.size.Y}
}

func toDim(a [3]int) simt.Dim   { return simt.Dim{X: a[0], Y: a[1], Z: a[2]} }
func toArray(d simt.Dim) [3]int { return [3]int{d.X, d.Y, d.Z} }
