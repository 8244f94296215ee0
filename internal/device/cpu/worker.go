package cpu

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/host"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/lanes"
)

// A worker runs gangs on one core. Its memory is a context, the arguments, the frames and shared memory.
type worker struct {
	*launch
	yielder
	first   bool
	memory  []byte
	context *lanes.Context
	frames  []byte
	shared  []byte
	gangs   int
}

const (
	// fuel lasts about 100 µs. A worker starts with less, so that the first recruits in time.
	fuel, fuelAlone = 1 << 17, 1 << 12
	cacheLine       = 64
	largeMemory     = 16 << 20
	contextSize     = int64(unsafe.Sizeof(lanes.Context{}))
)

var workers = sync.Pool{New: func() any { return new(worker) }}

func (l *launch) threads() int { return l.Block[0] * l.Block[1] * l.Block[2] }

func (l *launch) gangCount() int {
	if l.Over {
		return 1
	}
	return (l.threads() + l.Width - 1) / l.Width
}

func (l *launch) framesAt() int64 { return ir.AlignUp(contextSize+int64(len(l.call.Args)), cacheLine) }

func (l *launch) memorySize() int64 {
	return l.framesAt() + int64(l.gangCount())*l.FrameSize + int64(l.call.SharedBytes) + 2*cacheLine
}

func roomFor(size int64) error {
	if size > int64(host.Capacity()) {
		return fmt.Errorf("%w: the threads' variables take %d bytes", device.ErrOutOfMemory, size)
	}
	return host.Room(int(size))
}

func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func newWorker(l *launch, first bool) *worker {
	w := workers.Get().(*worker)
	if size := l.memorySize(); int64(len(w.memory)) < size {
		w.memory = make([]byte, size)
	}
	memory := w.memory[-address(&w.memory[0])%cacheLine:]
	w.launch, w.first, w.gangs = l, first, l.gangCount()
	w.context = (*lanes.Context)(unsafe.Pointer(&memory[0]))
	copy(memory[contextSize:], l.call.Args)
	w.frames = memory[l.framesAt():]
	w.shared = w.frames[int64(w.gangs)*l.FrameSize:]
	w.context.Shared, w.shared = address(&w.shared[0]), w.shared[:l.call.SharedBytes]
	for axis := range 3 {
		w.context.BlockDim[axis], w.context.GridDim[axis] = int64(l.Block[axis]), int64(l.Grid[axis])
	}
	w.context.Fuel = fuelAlone
	w.placeGangs()
	return w
}

func (w *worker) release() {
	if w.launch = nil; len(w.memory) <= largeMemory {
		workers.Put(w)
	}
}

func (w *worker) frame(gang int) *lanes.Frame {
	return (*lanes.Frame)(unsafe.Pointer(&w.frames[int64(gang)*w.FrameSize]))
}

func (w *worker) placeGangs() {
	var thread [3]int32
	for gang := range w.gangs {
		f, rank := w.frame(gang), gang*w.Width
		if f.Next = address(w.frame((gang + 1) % w.gangs)); w.Over {
			return
		}
		f.Active = 1<<min(w.Width, w.threads()-rank) - 1
		f.Lane, f.Warp = int64(rank%device.WarpSize), int64(rank/device.WarpSize)
		f.WarpMemory = address(&w.context.Warps[f.Warp])
		f.Thread = [3]int64{int64(thread[0]), int64(thread[1]), int64(thread[2])}
		for lane := range w.Width {
			f.Threads[0][lane], f.Threads[1][lane], f.Threads[2][lane] = thread[0], thread[1], thread[2]
			for axis := range thread {
				if thread[axis]++; int(thread[axis]) < w.Block[axis] {
					break
				}
				thread[axis] = 0
			}
		}
	}
}

// run runs some units, and reports whether the launch goes on.
func (w *worker) run(from, to int64) bool {
	c := w.context
	for from < to {
		if w.Over {
			row, piece := from/w.piecesInRow, from%w.piecesInRow
			n := min(to-from, w.piecesInRow-piece)
			c.Block = [3]int64{piece * w.piece, row % int64(w.Extent[1]), row / int64(w.Extent[1])}
			c.End, from = min((piece+n)*w.piece, int64(w.Extent[0])), from+n
		} else {
			row := from / c.GridDim[0]
			c.Block, from = [3]int64{from % c.GridDim[0], row % c.GridDim[1], row / c.GridDim[1]}, from+1
			w.startBlock()
		}
		if !w.runGangs() {
			return false
		}
	}
	return true
}

func (w *worker) startBlock() {
	clear(w.shared)
	w.context.Group = lanes.Group{Live: int64(w.gangs)}
	perWarp := device.WarpSize / w.Width
	for warp, left := 0, w.gangs; left > 0; warp, left = warp+1, left-perWarp {
		w.context.Warps[warp].Group = lanes.Group{Live: int64(min(left, perWarp))}
	}
}

func (w *worker) runGangs() bool {
	c, start := w.context, address(&w.Text[w.Start])
	for gang := range w.gangs {
		w.frame(gang).Resume = start
	}
	for c.Frame = address(w.frame(0)); ; {
		enter(&w.Text[0], c)
		switch c.Status {
		case lanes.Busy:
			w.refuel()
		case lanes.Printing:
			_, _ = os.Stderr.WriteString(w.reported()) // println has no error either
		case lanes.Panicked:
			w.fail(w.panicked())
		}
		if w.first && !w.recruited {
			w.recruit()
		}
		if goesOn := w.goesOn(); !goesOn || c.Status == lanes.Done {
			return goesOn
		}
	}
}

func (w *worker) refuel() {
	if w.context.Fuel = fuelAlone; !w.first || w.recruited {
		w.context.Fuel = fuel
		w.yield()
	}
}

// running returns the offset of the frame whose gang returned.
func (w *worker) running() int64 { return int64(w.context.Frame - address(w.frame(0))) }

func (w *worker) reported() string { return w.message(w.context.Site, w.frames[w.running():]) }

func (w *worker) panicked() error {
	c := w.context
	p := &device.Panic{Kernel: w.Kernel.Name, Message: w.reported()}
	p.File, p.Line = w.Kernel.Locate(w.Sites[c.Site].Pos)
	for axis, size := range w.Block {
		if !w.Over {
			p.Block[axis], p.Thread[axis] = int(c.Block[axis]), int(w.frame(int(w.running() / w.FrameSize)).Threads[axis][c.Lane])
			continue
		}
		global := int([3]int64{c.Lane, c.Block[1], c.Block[2]}[axis])
		p.Block[axis], p.Thread[axis] = global/size, global%size
	}
	return p
}
