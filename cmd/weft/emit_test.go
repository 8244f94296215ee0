package main

import (
	"strings"
	"testing"
)

func TestEmit(t *testing.T) {
	enterKernelModule(t)
	if ptx := expectCommand(t, "emit -arch sm_80", 0, ".target sm_80", "p.go"); strings.Count(ptx, ".entry") != 3 {
		t.Errorf("want three kernels in:\n%s", ptx)
	}
	if ir := expectCommand(t, "emit -target ir -kernel fill .", 0, "fill[int8]", "fill[float32]"); strings.Contains(ir, "gather") {
		t.Errorf("-kernel fill prints another kernel:\n%s", ir)
	}
	expectCommand(t, "emit -explain -kernel gather", 0, "p.go:7")
	expectCommand(t, "emit -kernel scatter", 1, "no kernel is called scatter", "gather, fill[float32], fill[int8]")
	expectCommand(t, "emit -arch pentium", 1, "pentium")
	expectCommand(t, "emit -target spirv", 2, "choose ir or ptx")
}
