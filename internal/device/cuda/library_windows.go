//go:build (amd64 || arm64) && !weft_nocuda

package cuda

import (
	"fmt"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/windows"
)

const libraryName = "nvcuda.dll"

// openLibrary returns a function that gives a symbol's address, or 0.
func openLibrary(name string) (func(symbol string) uintptr, error) {
	library, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return func(symbol string) uintptr {
		addr, _ := windows.GetProcAddress(library, symbol)
		return addr
	}, nil
}

func invoke(fn uintptr, args []uintptr) result {
	r, _, _ := purego.SyscallN(fn, args...)
	return result(r)
}
