package host

import "golang.org/x/sys/unix"

func systemMemory() uint64 {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return fallbackMemory
	}
	return total
}
