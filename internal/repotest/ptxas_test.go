package repotest

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryKernelAssembles(t *testing.T) {
	need(t, "ptxas")
	slow(t)
	for _, arch := range []string{"sm_80", "sm_90"} {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			ptx := shell{dir: root}.run(t, installed(t), "emit", "-tests", "-target", "ptx", "-arch", arch, "./...")
			if !strings.Contains(ptx, "BlackScholes") {
				t.Error("the benchmark's kernels are missing")
			}
			scratch := shell{dir: t.TempDir()}
			write(t, filepath.Join(scratch.dir, "all.ptx"), ptx)
			scratch.run(t, "ptxas", "-arch", arch, "-o", "all.cubin", "all.ptx")
		})
	}
}
