//go:build linux || darwin

package host

import "golang.org/x/sys/unix"

// probe maps and unmaps size bytes, to meet address-space and commit limits before the Go runtime does.
func probe(size int) error {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	return unix.Munmap(b)
}
