package host

import (
	"fmt"
	"sync"

	"github.com/weft-gpu/weft/internal/device"
)

// Capacity returns how many bytes a host device hands out: three quarters of what the process may use.
// Go cannot recover from a failed allocation, so the rest is left for the program itself.
var Capacity = sync.OnceValue(func() int { return int(systemMemory() / 4 * 3) })

// fallbackMemory stands for the size of a system that does not tell it.
const fallbackMemory = 4 << 30

// Room returns an error that wraps device.ErrOutOfMemory if Go's heap could not grow by size bytes.
func Room(size int) error {
	if size > Capacity() {
		return fmt.Errorf("%w: the host allows %d bytes", device.ErrOutOfMemory, Capacity())
	}
	// The heap grows by arenas of this size. For less, the check would cost more than it tells.
	const arena = 64 << 20
	if size >= arena {
		if err := probe(size + arena); err != nil {
			return fmt.Errorf("%w: the system refuses %d bytes: %w", device.ErrOutOfMemory, size, err)
		}
	}
	return nil
}
