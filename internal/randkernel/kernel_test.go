package randkernel

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

func TestASeedGivesOneKernel(t *testing.T) {
	for seed := range uint64(50) {
		if a, b := Generate(seed), Generate(seed); !reflect.DeepEqual(a, b) || a.Source("k") == Generate(seed+1).Source("k") {
			t.Fatalf("seed %d gives two kernels, or that of the next", seed)
		}
	}
}

func TestKernelsAndTheirReductionsAreValidGo(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("it needs the go command")
	}
	var source strings.Builder
	source.WriteString("package p\n" + Imports + Prelude)
	random := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(400) {
		k := Generate(seed)
		source.WriteString(k.Source(fmt.Sprint("whole", seed)))
		parts := k.Parts()
		if smaller := k.Without(parts[random.IntN(len(parts))], parts[random.IntN(len(parts))]); smaller != nil {
			if smaller.Size() >= k.Size() {
				t.Errorf("seed %d did not shrink", seed)
			}
			source.WriteString(smaller.Source(fmt.Sprint("reduced", seed)))
		}
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source.String(), parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(source.String(), "\n")
	config := types.Config{Importer: importer.ForCompiler(files, "source", nil), Error: func(err error) {
		t.Errorf("%v\n%s", err, lines[files.Position(err.(types.Error).Pos).Line-1]) //nolint:errorlint // the checker's errors are not wrapped
	}}
	_, _ = config.Check("p", files, []*ast.File{file}, nil) // config.Error has seen them

	for _, feature := range []string{
		"t.Sync()", "kernel.Shuffle", "kernel.AtomicAdd", "SharedSliceUninit", "t.Global2()", "continue L", "break L",
		"panic(", ":= func(", "func whole", "range upTo", "fallthrough", "copy(", "== 0 || ", "[2]*",
	} {
		if !strings.Contains(source.String(), feature) {
			t.Errorf("no kernel has %q", feature)
		}
	}
}
