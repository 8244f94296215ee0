//go:build (amd64 || arm64) && !weft_nocuda

package cuda

import "github.com/ebitengine/purego"

const libraryName = "libcuda.so.1"

// openLibrary returns a function that gives a symbol's address, or 0.
func openLibrary(name string) (func(symbol string) uintptr, error) {
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	return func(symbol string) uintptr {
		addr, _ := purego.Dlsym(library, symbol)
		return addr
	}, nil
}

func invoke(fn uintptr, args []uintptr) result {
	r, _, _ := purego.SyscallN(fn, args...)
	return result(r)
}
