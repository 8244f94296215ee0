package cpu

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// executable returns a copy of text in pages that may be run, and never again written.
func executable(text []byte) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(len(text)), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	pages := unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), len(text))
	copy(pages, text)
	if err := windows.VirtualProtect(address, uintptr(len(text)), windows.PAGE_EXECUTE_READ, new(uint32)); err != nil {
		release(pages)
		return nil, err
	}
	return pages, nil
}

func release(pages []byte) {
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&pages[0])), 0, windows.MEM_RELEASE) // it fails only for what VirtualAlloc did not return
}
