//go:build !amd64 || !(unix || windows)

package cpu

import (
	"runtime"

	"github.com/weft-gpu/weft/internal/target/amd64"
	"github.com/weft-gpu/weft/internal/target/lanes"
)

func bestLevel() (level amd64.Level, whyNot string) {
	return 0, "Weft generates no code for " + runtime.GOOS + "/" + runtime.GOARCH
}

func enter(*byte, *lanes.Context) { panic("cpu: machine code without an instruction set") }
