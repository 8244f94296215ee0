//go:build !((linux || windows) && (amd64 || arm64)) || weft_nocuda

package cuda

import (
	"errors"
	"fmt"
	"runtime"
)

const libraryName = "libcuda"

func openLibrary(string) (func(symbol string) uintptr, error) {
	switch runtime.GOOS + "/" + runtime.GOARCH {
	case "linux/amd64", "linux/arm64", "windows/amd64", "windows/arm64":
		return nil, errors.New("this program was built with the tag weft_nocuda")
	case "darwin/amd64", "darwin/arm64":
		return nil, errors.New("there is none for macOS")
	}
	return nil, fmt.Errorf("none can be loaded on %s/%s", runtime.GOOS, runtime.GOARCH)
}

func invoke(uintptr, []uintptr) result { panic("cuda: call without a driver") }
