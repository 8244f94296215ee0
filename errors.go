package weft

import (
	"errors"
	"fmt"

	"github.com/weft-gpu/weft/internal/core"
	"github.com/weft-gpu/weft/internal/device"
)

// Failures wrap these errors. Find them with [errors.Is].
var (
	// ErrOutOfMemory means that an allocation failed, even after the dropped slices were freed.
	ErrOutOfMemory = device.ErrOutOfMemory
	// ErrFreed means that a slice was used after [Slice.Free].
	ErrFreed = core.ErrFreed
	// ErrStale means that a kernel has changed since go generate ran, or was never generated for its types.
	ErrStale = errors.New("stale generated code")
	// ErrUnsupported means that the machine lacks a device, or a device something that was asked of it.
	ErrUnsupported = device.ErrUnsupported
)

// KernelPanic is the failure of a launch in which a thread panicked. Find it with [errors.As].
//
// What that launch and the work queued behind it have written is unspecified. All other memory is
// intact, and the stream works again after [Stream.Reset].
type KernelPanic struct {
	Kernel string
	// File and Line are where the panic happened, which may be in a function that the kernel calls.
	File string
	Line int
	// Block and Thread locate the thread. If several panicked, it is one of them.
	Block, Thread Dim
	// Message is what Go would print, such as "runtime error: index out of range [3] with length 3".
	Message string
}

func newKernelPanic(p *device.Panic) error {
	return &KernelPanic{Kernel: p.Kernel, File: p.File, Line: p.Line, Block: dim(p.Block), Thread: dim(p.Thread), Message: p.Message}
}

func (p *KernelPanic) Error() string {
	return fmt.Sprintf("%s:%d: kernel %s panicked in block %v, thread %v: %s",
		p.File, p.Line, p.Kernel, sides(p.Block), sides(p.Thread), p.Message)
}
