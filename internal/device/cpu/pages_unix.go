//go:build unix

package cpu

import "golang.org/x/sys/unix"

// executable returns a copy of text in pages that may be run, and never again written.
func executable(text []byte) ([]byte, error) {
	pages, err := unix.Mmap(-1, 0, len(text), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	copy(pages, text)
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		release(pages)
		return nil, err
	}
	return pages, nil
}

func release(pages []byte) { _ = unix.Munmap(pages) } // it fails only for what Mmap did not return
