//go:build !(amd64 || arm64) || purego

package debug

import (
	"fmt"
	"math/bits"
	"runtime"
)

// stack.go describes these functions.

func currentGoroutine() (id uint64) {
	var header [40]byte
	runtime.Stack(header[:], false)
	for _, digit := range header[len("goroutine "):] {
		if digit < '0' || digit > '9' {
			break
		}
		id = id*10 + uint64(digit-'0')
	}
	if id == 0 {
		panic(fmt.Sprintf("debug: no goroutine number in %q", header))
	}
	return id
}

func callPath() (hash uint64) {
	for _, pc := range callers() {
		hash = bits.RotateLeft64((hash^uint64(pc))*0x9e3779b97f4a7c15, 32)
	}
	return hash
}
