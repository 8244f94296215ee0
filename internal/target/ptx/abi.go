package ptx

import "unsafe"

// Header starts a kernel's one parameter. The launch's arguments follow it.
type Header struct {
	// Fault is the address of the stream's uint32 in device memory. It is zero until a thread
	// panics; the thread that sets it is the one that writes the Record.
	Fault uint64
	// Record is the device's address of the stream's Record, in mapped host memory.
	Record uint64
	// Output is the device's address of the print buffer, in mapped host memory, if the kernel prints.
	Output uint64
	// Program is copied into the Record and into printed entries, for the host to find their sites.
	Program uint32
	// Origin is added to the block index, so that an Over grid can run in several pieces.
	Origin [3]uint32
}

// Record describes a stream's first panic.
type Record struct {
	Written       uint32 // set last
	Program, Site uint32
	Block, Thread [3]uint32
	_             uint32
	Args          [4]int64
}

// HeaderSize is where the arguments start.
const HeaderSize = int64(unsafe.Sizeof(Header{}))

// OutputWords is the length of the ring that kernels print into.
const OutputWords = 1 << 17

// Output is the print buffer. A thread takes room from Taken, waits until Read has made that room, and
// writes its values and then, before them, Program<<32 | Site+1. The host zeroes what it has read.
type Output struct {
	Taken uint64
	_     [15]uint64 // the two sides write separate cache lines
	Read  uint64
	_     [15]uint64
	Ring  [OutputWords]uint64
}
