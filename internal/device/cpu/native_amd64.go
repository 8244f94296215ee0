//go:build unix || windows

package cpu

import (
	"golang.org/x/sys/cpu"

	"github.com/weft-gpu/weft/internal/target/amd64"
	"github.com/weft-gpu/weft/internal/target/lanes"
)

func bestLevel() (level amd64.Level, whyNot string) {
	switch has := &cpu.X86; {
	case !has.HasAVX2 || !has.HasFMA || !has.HasBMI1 || !has.HasBMI2 || !has.HasPOPCNT:
		return 0, "the processor has no AVX2"
	case !canExecute():
		return 0, "the system forbids generated code"
	case has.HasAVX512F && has.HasAVX512DQ && has.HasAVX512BW && has.HasAVX512VL:
		return amd64.AVX512, ""
	}
	return amd64.AVX2, ""
}

// enter runs machine code until it returns. Go cannot preempt it, so the code returns often.
//
//go:noescape
func enter(code *byte, context *lanes.Context)
