package core

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// ErrFreed is weft.ErrFreed.
var ErrFreed = errors.New("the slice was freed")

var errDeviceClosed = errors.New("the device is closed")

const module = "github.com/weft-gpu/weft"

// blame gives err the name of the operation that met it, and the line that asked for that.
func blame(op string, err error) error { return fmt.Errorf("%s: %s: %w", caller(), op, err) }

// caller returns the line that called into the runtime. Walking the stack costs more than a launch,
// so only failures do it.
func caller() string {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	inLauncher := false
	for {
		frame, more := frames.Next()
		within := func(pkg string) bool { return strings.HasPrefix(frame.Function, module+pkg+".") }
		switch {
		case more && slices.ContainsFunc([]string{"", "/internal/core", "/internal/devtime"}, within):
		case more && frame.Function == module+"/weftimpl.(*Call).Launch":
			inLauncher = true
		case more && inLauncher:
			inLauncher = false
		default:
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}
