// Package device is the interface between package weft and whatever runs kernels.
//
// Package core checks every size, length and launch shape and tracks which slices are freed, so that
// all devices refuse the same things in the same words. A device only does the work.
package device

import (
	"context"
	"errors"
	"time"
	"unsafe"
)

// Devices wrap these errors. Package weft exports the first two.
var (
	ErrOutOfMemory = errors.New("out of memory")
	ErrUnsupported = errors.New("unsupported")
	ErrClosed      = errors.New("the stream is closed")
)

// Absent is the error of a device that this machine does not have. Its text is the reason.
type Absent string

func (a Absent) Error() string { return string(a) }

// Is makes a missing device match ErrUnsupported.
func (a Absent) Is(target error) bool { return target == ErrUnsupported }

// The limits of a launch are CUDA's on every device, so that what runs on one runs on all.
const (
	WarpSize        = 32
	MaxBlockThreads = 1024
	MaxArgs         = 4000 // bytes; the rest of CUDA's 4 KiB is for the device's own use
)

// MaxBlock and MaxGrid limit each dimension of a block and of a grid.
var (
	MaxBlock = [3]int{1024, 1024, 64}
	MaxGrid  = [3]int{1<<31 - 1, 65535, 65535}
)

// Info describes a device.
type Info struct {
	Name         string // as OpenNamed takes it: "cuda:0", "debug"
	Description  string // one line, for people
	Memory       int    // the most bytes that could be allocated
	SharedMemory int    // the most bytes of shared memory in a block
	OnHost       bool   // whether kernels can work on any Go memory
	RunsGo       bool   // whether launches need Launch.Body
}

// Memory is an allocation or a part of one.
type Memory struct {
	Addr uint64 // what a kernel gets
	Size int
	// Host is Addr as a pointer, if the memory is Go's. It keeps that memory alive.
	Host unsafe.Pointer
	// Borrowed memory is the program's own. Free keeps it alive for the queued work, but counts nothing.
	Borrowed bool
}

// Owned is how many bytes m takes from its device.
func (m Memory) Owned() int {
	if m.Borrowed {
		return 0
	}
	return m.Size
}

// Part returns size bytes of m from offset on.
func (m Memory) Part(offset, size int) Memory {
	if size == 0 {
		return Memory{} // a pointer past the end would keep a neighbour alive
	}
	part := Memory{Addr: m.Addr + uint64(offset), Size: size}
	if m.Host != nil {
		part.Host = unsafe.Add(m.Host, offset)
	}
	return part
}

// Device runs kernels. Any goroutine may call its methods.
type Device interface {
	Info() Info
	NewStream() (Stream, error)
	// Free releases a whole allocation behind the work queued so far, and does not wait for it. If only
	// is not nil, no other stream has used m; that stream may have failed or been closed.
	Free(m Memory, only Stream)
	// Reclaim waits until the memory given to Free can be allocated again.
	Reclaim()
	// Close is called once and last, when every stream is closed and every allocation freed.
	Close() error
}

// Stream is a queue of work. Any goroutine may call its methods, and after Close they return ErrClosed.
//
// A method that queues work returns an error if it could not queue it. A failure of the work itself is
// kept: the stream may skip what follows, and every wait returns the failure until Reset.
// Sizes are positive, and the two sides of a copy have the same size.
type Stream interface {
	// Alloc returns memory that this stream may use at once, and others after a wait for this one.
	Alloc(size int, zeroed bool) (Memory, error)
	Clear(dst Memory) error
	// Copy allows dst and src to overlap, as Go's copy does.
	Copy(dst, src Memory) error
	// CopyIn is done with src when it returns.
	CopyIn(dst Memory, src []byte) error
	// CopyOut waits, as Wait does.
	CopyOut(dst []byte, src Memory) error
	// Launch keeps no reference to l or to l.Args.
	Launch(l *Launch) error
	// Wait waits for the work queued so far and returns its first failure, or ctx.Err() if ctx ends first.
	Wait(ctx context.Context) error
	// Reset waits, then forgets the failure. It returns an error if the stream cannot go on.
	Reset() error
	// Close waits, as Wait does, and releases the stream.
	Close() error
}

// Aborter is a Stream that can stop its work early. Only Close may follow Abort.
type Aborter interface {
	Abort()
}

// Timer is a Stream that has a clock of its own.
type Timer interface {
	// Elapsed calls queue, waits, and returns how long the device took over what queue queued.
	Elapsed(queue func()) (time.Duration, error)
}
