package core

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
)

// Call is a launch whose arguments are being packed. Each stream has one and reuses its buffers, so
// that a launch allocates nothing.
type Call struct {
	stream *Stream
	launch device.Launch
	held   []*allocation
	tail   []byte // follows the arguments
	count  int    // arguments so far
	skip   bool   // the stream takes no work
	empty  bool   // the launch has no threads, but is checked all the same
	err    error
}

// Begin starts a launch of k, or one that fails with err. Other launches on s wait until Launch.
func Begin(s *Stream, config *Config, k *device.Kernel, err error) *Call {
	q := s.q
	q.launching.Lock()
	c := &q.call
	c.stream, c.count, c.skip, c.empty = s, 0, !q.accepts(), config.isEmpty()
	l := &c.launch
	l.Kernel, l.Args, c.tail = k, l.Args[:0], c.tail[:0]
	l.Grid, l.Block, l.Over, l.Extent = config.grid, config.block, config.over, config.extent
	if err == nil {
		err = config.check()
	}
	if err == nil {
		err = config.checkKind(k.IR)
	}
	c.err = err
	return c
}

// Fail fails the launch, unless it has failed already.
func (c *Call) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Hold keeps x alive as an argument's memory is kept, and reports whether the launch goes on. It blames the latest argument.
func Hold[T any](c *Call, x Slice[T]) bool { return c.hold(x.h) }

func (c *Call) hold(h *handle) bool {
	if c.skip || c.err != nil {
		return false
	}
	if h == nil {
		return true
	}
	if err := h.acquire(c.stream.q); err != nil {
		c.err = fmt.Errorf("argument %s: %w", c.launch.Kernel.IR.Params[max(c.count-1, 0)].Name, err)
		return false
	}
	c.held = append(c.held, h.allocation)
	return true
}

// Value adds an argument that has size bytes at p.
func (c *Call) Value(p unsafe.Pointer, size uintptr) {
	c.count++
	args := c.launch.Args
	switch size {
	case 4:
		args = binary.LittleEndian.AppendUint64(args, uint64(binary.LittleEndian.Uint32((*[4]byte)(p)[:])))
	case 8:
		args = binary.LittleEndian.AppendUint64(args, binary.LittleEndian.Uint64((*[8]byte)(p)[:]))
	default:
		var padding [7]byte
		args = append(append(args, unsafe.Slice((*byte)(p), size)...), padding[:-size&7]...)
	}
	c.launch.Args = args
}

// AddSlice adds x as an argument, and holds its memory until Launch.
func AddSlice[T any](c *Call, x Slice[T]) { c.slice(x.Span(), x.Len()) }

func (c *Call) slice(x Span, length int) {
	c.count++
	if c.hold(x.h) {
		c.launch.Args = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.launch.Args, x.memory().Addr), uint64(length))
	}
}

// RunsGo tells whether the launch needs a body.
func (c *Call) RunsGo() bool {
	return c.stream.q.dev.info.RunsGo && !c.skip && !c.empty && c.err == nil
}

// Body sets what each thread calls.
func (c *Call) Body(body any) { c.launch.Body = body }

// Launch queues the launch, or makes its failure the stream's.
func (c *Call) Launch() {
	s, l := c.stream, &c.launch
	defer c.end()
	err := c.err
	if !c.empty {
		s.q.countLaunch()
	}
	switch {
	case c.skip:
		return
	case err != nil:
	case len(l.Args) > device.MaxArgs:
		err = fmt.Errorf("the arguments take %d bytes, and the limit is %d: pass large values in a slice", len(l.Args), device.MaxArgs)
	case c.empty:
		s.q.nothing("launch of " + l.Kernel.Name)
	default:
		l.Args = append(l.Args, c.tail...)
		err = s.q.launch(l, c.held)
	}
	switch {
	case err == nil:
	case l.Kernel == nil:
		s.Fail("launch", err)
		s.q.reportUnchecked(err)
	default:
		s.Fail("launch of "+l.Kernel.Name, err)
	}
}

func (c *Call) end() {
	for i, a := range c.held {
		a.release()
		c.held[i] = nil
	}
	q := c.stream.q
	c.stream, c.held, c.launch.Body, c.err = nil, c.held[:0], nil, nil
	q.launching.Unlock()
	q.throttle()
}
