package jit

import (
	"fmt"
	"os"
	"strings"

	"github.com/weft-gpu/weft/internal/opt"
)

// debugFor reads the switches for a kernel. WEFT_DUMP=fill also covers fill[float32].
func debugFor(kernel string) opt.Debug {
	debug := opt.Debug{Verify: os.Getenv("WEFT_VERIFY") != ""}
	generic, _, _ := strings.Cut(kernel, "[")
	if name := os.Getenv("WEFT_DUMP"); name != "" && (name == kernel || name == generic) {
		debug.Dump = os.Stderr
	}
	return debug
}

// Dump adds a target's code to the dump of a kernel, if one was asked for.
func Dump(kernel, format string, args ...any) {
	if w := debugFor(kernel).Dump; w != nil {
		_, _ = fmt.Fprintf(w, format, args...) // only a diagnostic
	}
}
