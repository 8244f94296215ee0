package cpu

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/jit"
)

// A launch hands out units of work in order: blocks, or pieces of an Over launch's rows.
type launch struct {
	*device.Launch
	*program
	ctx  context.Context
	call jit.Call

	piece, piecesInRow int64 // of Over
	units, workers     int64
	next               atomic.Int64

	began     time.Time
	recruited bool // only the first worker touches it before there are others
	helpers   sync.WaitGroup
	failure   atomic.Pointer[error]
}

const (
	// alone is how long a launch runs on one core. Waking others costs about that much.
	alone = 5 * time.Microsecond
	// A worker takes one in so many of its share of what is left, so the last pieces are small.
	claimsPerShare = 4
)

func run(ctx context.Context, compiler *jit.Compiler[*program], spec *device.Launch) (err error) {
	l := &launch{Launch: spec, ctx: ctx, workers: int64(runtime.GOMAXPROCS(0))}
	if l.program, err = compiler.Prepare(spec, &l.call); err != nil {
		return fmt.Errorf("kernel %s: %w", spec.Kernel.Name, err)
	}
	if err := l.divide(); err != nil {
		return err
	}
	l.began = time.Now()
	l.work(true)
	l.helpers.Wait()
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (l *launch) divide() error {
	l.units = int64(l.Grid[0]) * int64(l.Grid[1]) * int64(l.Grid[2])
	if l.Over {
		const unitsPerWorker = 64
		rows, length, width := int64(l.Extent[1])*int64(l.Extent[2]), int64(l.Extent[0]), int64(l.Width)
		pieces := (unitsPerWorker*l.workers + rows - 1) / rows
		l.piece = (length + pieces*width - 1) / (pieces * width) * width
		l.piecesInRow = (length + l.piece - 1) / l.piece
		l.units = rows * l.piecesInRow
	}
	if size := l.memorySize(); size > largeMemory {
		return roomFor(size * min(l.workers, l.units))
	}
	return nil
}

// claim returns the next units to run. Blocks start in order, so one may wait for an earlier one.
func (l *launch) claim(most int64) (from, to int64) {
	n := max(1, min(most, (l.units-l.next.Load())/(claimsPerShare*l.workers)))
	to = l.next.Add(n)
	return to - n, min(to, l.units)
}

// recruit starts the other workers, once the launch has proved long enough.
func (l *launch) recruit() {
	if time.Since(l.began) < alone {
		return
	}
	l.recruited = true
	for range min(l.workers-1, l.units-l.next.Load()) {
		l.helpers.Go(func() { l.work(false) })
	}
}

func (l *launch) work(first bool) {
	w := newWorker(l, first)
	defer w.release()
	// The first claims are small, since nothing is known yet about what a unit costs.
	for most := int64(1); ; most = min(2*most, l.units) {
		from, to := l.claim(most)
		if from >= to || !w.run(from, to) {
			return
		}
	}
}

func (l *launch) fail(err error) { l.failure.CompareAndSwap(nil, &err) }

// goesOn is called whenever machine code returns. Being a real call, it is also where Go preempts.
//
//go:noinline
func (l *launch) goesOn() bool {
	if err := l.ctx.Err(); err != nil {
		l.fail(err)
	}
	return l.failure.Load() == nil
}
