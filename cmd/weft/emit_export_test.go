package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/target/describe"
)

const exportedSource = `package p

import (
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
)

//weft:kernel
func meet(t kernel.Thread) { t.SyncGrid() }

//weft:kernel
func sample(t kernel.Thread, picture kernel.Texture) {}

//weft:kernel
func wait(t kernel.Thread) { sm.CommitCopies(t) }

//weft:kernel
func unused[T any](t kernel.Thread, x []T) {}

//weft:kernel const=k
func window(t kernel.Thread, n, k int, x []float32) {
	near := kernel.SharedSlice[float32](t, n)
	var sum float32
	for i := range k {
		for j := 0; j < n; j++ { // \
			sum += near[j] * x[i]
		}
	}
	x[t.Global()] = sum
}

type size struct{ _, _x, x, π int }

//weft:kernel
func 加(t kernel.Thread, s size, out []int) { out[0] = s.x - s.π }

//weft:kernel
func stage(t kernel.Thread, block size, out []int) { out[0] = kernel.SharedSlice[int](t, block.x)[out[1]] }
`

func enterExportedModule(t *testing.T) {
	enterKernelModule(t)
	for name, text := range map[string]string{"more.go": exportedSource, "tiles.go": tilesSource} {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func readDescription(t *testing.T, path string) map[string]*describe.Kernel {
	t.Helper()
	var p describe.Package
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil || p.Version != 1 {
		t.Fatalf("version %d: %v", p.Version, err)
	}
	kernels := map[string]*describe.Kernel{}
	for _, k := range p.Kernels {
		kernels[k.Name] = k
	}
	return kernels
}

func TestEmitExports(t *testing.T) {
	enterExportedModule(t)
	var stdout, stderr strings.Builder
	if status := dispatch([]string{"emit", "-target", "cuda", "-const", "axis=1"}, &stdout, &stderr); status != 0 {
		t.Fatalf("got status %d: %s", status, &stderr)
	}
	for _, want := range []string{
		"kernel meet: example/p/more.go:9: a grid barrier needs Weft's runtime; split",
		"kernel sample: example/p/more.go:12: parameter picture is a texture",
		"kernel wait: example/p/more.go:15: cp.async.commit cannot be exported; write it with",
		"kernel stage: example/p/more.go:38: the length of the kernel's shared memory has no simple formula",
		"kernel unused: it is generic", "kernel paint: example/p/tiles.go:10:", "-const has not set shape, value, flip",
	} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("want %q in\n%s", want, &stderr)
		}
	}
	kernels := readDescription(t, "p-cuda/p.cuda.json")
	gather, window, sums := kernels["gather"], kernels["window"], kernels["sums"]
	if len(kernels) != 6 || !gather.Launch.Over || !gather.Params[0].Written || gather.Params[1].Written || *gather.Params[1].Length.Argument != 3 {
		t.Errorf("got %d kernels, and %+v", len(kernels), gather)
	}
	if c := gather.Checks[0]; c.File != "example/p/p.go" || c.Line != 7 || !strings.Contains(c.Message, "index out of range") {
		t.Errorf("got the check %+v", c)
	}
	if window.Launch.Over || !strings.Contains(window.Shared.Dynamic, "max(n, 0)") || sums.Launch.Block[0] < 32 || sums.Params[1].Fixed != "1" || sums.Params[1].Place != nil {
		t.Errorf("got %+v and %+v", window, sums)
	}

	cuda, _ := os.ReadFile("p-cuda/p.cu")
	for _, want := range []string{" u52a0_kernel(", "int64_t blank;\n    int64_t x2;\n    int64_t x;\n    int64_t u03c0;", "must be ((("} {
		if !strings.Contains(string(cuda), want) {
			t.Errorf("want %q in\n%s", want, cuda)
		}
	}

	code := expectCommand(t, "emit -target hip -kernel window -block 64 -const k=3 -o -", 0,
		"__launch_bounds__(64) window_kernel(", "int64_t n, float *x, uint64_t x_len, weft::fault *fault", "float sum = 0.0f;",
		"for (int64_t i = 0; i < 3; i++) {", "for (int64_t j = 0; j < n; j++) {", "sum = fmaf(near[j], x[i], sum);", "// more.go:26: sum +=")
	if strings.Contains(code, "goto") || strings.Contains(code, "ballot") || strings.Contains(code, "\\\n") {
		t.Errorf("want no goto, no unused helper and no continued comment in\n%s", code)
	}

	expectCommand(t, "emit -target spirv -grid -kernel fill -o out", 0, "fill_float32.spv, fill_int8.spv")
	fill := readDescription(t, "out/p.spirv.json")["fill[int8]"]
	isGrid := func(input *describe.Input) bool { return strings.HasPrefix(input.Value, "grid.") }
	if x, v := fill.Params[0], fill.Params[1]; *v.Place.Offset != *x.Place.Offset+16 || v.Type.Kind != "int8" || len(slices.DeleteFunc(fill.Inputs, isGrid)) > 0 {
		t.Errorf("got %+v", fill)
	}
	expectCommand(t, "emit -target spirv -kernel fill[int8] -o out", 0, "earlier export had: fill_float32.spv\n")
	expectCommand(t, "emit -target hip -kernel meet", 1, "more.go:9: a grid barrier")
}

func TestEmitRefusesFlags(t *testing.T) {
	for line, want := range map[string]string{
		"-target hip -arch sm_80":                     "-arch does not apply to -target hip",
		"-o out":                                      "-o does not apply to -target ptx",
		"-target cuda -block 0":                       "positive numbers",
		"-target cuda -block 1x2x3x4":                 "up to three",
		"-target cuda -block 64x32":                   "at most 1024 threads",
		"-target cuda -block 4294967296x4294967296x1": "at most 1024 threads",
		"-target cuda . .":                            "name one package",
	} {
		expectCommand(t, "emit "+line, 2, want)
	}
}

func TestEmitSaysHowToMarkAConst(t *testing.T) {
	if err := checkConsts(map[string]string{"n": "3"}, nil, nil); err == nil || !strings.Contains(err.Error(), "//weft:kernel const=n") {
		t.Errorf("got %v", err)
	}
}
