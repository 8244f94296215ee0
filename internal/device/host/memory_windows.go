package host

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func systemMemory() uint64 {
	// MEMORYSTATUSEX
	status := struct {
		length, load uint32
		physical     uint64
		_            [6]uint64
	}{length: 64}
	get := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := get.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return fallbackMemory
	}
	return status.physical
}

// probe commits and releases size bytes, to meet the commit limit before the Go runtime does.
func probe(size int) error {
	addr, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return err
	}
	return windows.VirtualFree(addr, 0, windows.MEM_RELEASE)
}
