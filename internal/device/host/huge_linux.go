package host

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages spares kernels that walk a large allocation most of their misses in the TLB.
func preferHugePages(memory []byte) {
	const least = 4 << 20
	if len(memory) >= least && uintptr(unsafe.Pointer(&memory[0]))%uintptr(os.Getpagesize()) == 0 {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // the system may have none
	}
}
