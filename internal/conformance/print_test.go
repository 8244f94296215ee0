package conformance

import (
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

//weft:kernel
func report(t kernel.Thread, n int, x float64) {
	if t.Global() != 37 {
		return
	}
	println("integers", n, int8(n), uint8(n), uint64(n), n < 0)
	println(x, float32(x), 1e21*x, math.Inf(n), math.NaN(), complex(x, -2))
	println()
	for i := range 3 {
		print(name(i), "%d{}", i, ";")
	}
	print("\n")
}

// Go's println writes straight to file descriptor 2, so the kernel runs in a process of its own.
func TestPrintln(t *testing.T) {
	const variable = "WEFT_TEST_PRINTLN"
	if os.Getenv(variable) != "" {
		each(t, func(r *trial) { launchReport(r.s, weft.Over(100), -200, 0.1) })
		return
	}
	const want = "integers -200 56 56 18446744073709551416 true\n0.1 0.1 1e+20 -Inf NaN (0.1-2i)\n\nwarp%d{}0;weft%d{}1;we%d{}2;\n"
	each(t, func(r *trial) {
		self, err := os.Executable()
		r.check(err)
		var stderr strings.Builder
		cmd := exec.CommandContext(r.Context(), self, "-test.run=^TestPrintln$")
		cmd.Env = append(os.Environ(), variable+"=1", "WEFT_DEVICE="+r.dev.Name(), "WEFT_REQUIRE=")
		cmd.Stderr = &stderr
		if stdout, err := cmd.Output(); err != nil || !strings.HasPrefix(stderr.String(), want) {
			r.Errorf("printed %q, want %q (%v)\n%s", stderr.String(), want, err, stdout)
		}
	})
}
