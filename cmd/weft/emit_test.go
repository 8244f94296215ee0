package main

import (
	"fmt"
	"os"
	"regexp"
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
	expectCommand(t, "emit -target metal", 2, "choose ir or ptx")
}

const tilesSource = `package p

import "github.com/weft-gpu/weft/tile"

//weft:kernel const=shape,value,flip
func paint(_ tile.Block, out []float32, shape [2]int16, value float32, flip bool) {
	if flip {
		value = -value
	}
	tile.View(out, 64, 64).Store(0, 0, tile.Full(int(shape[0]), int(shape[1]), value))
}

//weft:kernel const=axis
func sums(_ tile.Block, out []float32, axis int) {
	m := tile.View(out, 64, 64)
	m.Store(0, 0, tile.ReduceSum(m.Load(0, 0, 8, 8), axis))
}
`

func TestEmitWithConstants(t *testing.T) {
	enterKernelModule(t)
	if err := os.WriteFile("tiles.go", []byte(tilesSource), 0o666); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	if status := dispatch([]string{"emit"}, &stdout, &stderr); status != 0 || !strings.Contains(stdout.String(), "paint_kernel") ||
		!strings.Contains(stderr.String(), "skipped kernel sums") || !strings.Contains(stderr.String(), "tiles.go:16: a tile has no axis 64") {
		t.Errorf("got status %d, want paint printed and sums skipped:\n%s", status, &stderr)
	}
	expectCommand(t, "emit -target ir -const shape=2:8,value=1.25 -const flip=true,axis=1", 0, "kernel sums", "-1.25")
	expectCommand(t, "emit -kernel paint -const shape=2:-3", 1, "tiles.go:10: a tile cannot be 2×-3")
	expectCommand(t, "emit -kernel paint -const shape=2", 1, "it holds 2 values")
	expectCommand(t, "emit -kernel paint -const shape=2:70000", 1, "out of range")
	for _, target := range []string{"ir", "cuda -o -"} {
		expectCommand(t, "emit -kernel paint -const shape=2:40000 -target "+target, 1, "40000", "out of range for int16")
	}
	expectCommand(t, "emit -kernel paint -const axis=1", 1, "[shape value flip]")
	expectCommand(t, "emit -const axis", 2, "is not NAME=VALUE")
}

// loopsSource is completed by a kernel's name, a loop's head, the start of its body, and what is stored.
const loopsSource = `
//weft:kernel
func %s(_ tile.Block, out []float32, a, b []kernel.BFloat16, at []int32, n, k int) {
	x, y, sum := tile.View(a, n, k), tile.View(b, k, n), tile.Full[float32](64, 64, 0)
	for %s {
		%s
		sum = tile.Dot(x.Load(0, int(i)*32, 64, 32), y.Load(int(i)*32, 0, 32, 64), sum)
	}
	tile.View(out, n, n).Store(0, 0, %s)
}
`

func TestExplainTiles(t *testing.T) {
	const (
		plain, gather = "i := 0; i < k; i++", "tile.Add(sum, tile.Gather(out, tile.View(at, 1, n).Load(0, 0, 1, 64)))"
		fast, not     = "Dot uses wgmma; a load is fetched ahead by TMA, in 4 stages", "Dot uses wgmma; a load is not fetched ahead: "
	)
	cases := []struct{ name, head, start, stored, want string }{
		{"plain", plain, "", "sum", fast},
		{"ranged", "i := range k", "", "sum", fast},
		{"constant", "i := range 64", "", "sum", fast},
		{"scaled", "i := 0; i*32 < k; i++", "", "sum", fast},
		{"shifted", "i := 0; i+2 <= k; i++", "", "sum", fast},
		{"narrow", "i := range int32(k)", "", "sum", fast},
		{"fromMemory", "i := range at[0]", "", "sum", fast},
		{"paged", "_, i := range at", "", "sum", fast},
		{"breaks", "i := range k", "if i == n { break }", "sum", fast},
		{"checksAfter", plain, "", gather, fast},
		{"checksWithin", plain, "sum = " + gather, "sum", "Dot uses mma.sync, not wgmma: a check remains"},
		{"guarded", "i := range k", "if at[at[0]] == 0 { break }", "sum", not + "a check remains in its loop"},
		{"skips", plain, "if i == n { continue }", "sum", not + "some turns skip it"},
		{"returns", plain, "if i == n { return }", "sum", not + "a return"},
		{"doubles", "i := 1; i < k; i *= 2", "", "sum", not + "its loop is not counted"},
		{"cut", plain, "j := int(at[0]); if j < 0 || j > n { break }; x = tile.View(a[j*8:], 8, 8)", "sum", "is not fetched ahead"},
	}
	enterKernelModule(t)
	source := "package p\nimport (\"github.com/weft-gpu/weft/kernel\"; \"github.com/weft-gpu/weft/tile\")\n"
	for _, c := range cases {
		source += fmt.Sprintf(loopsSource, c.name, c.head, c.start, c.stored)
	}
	if err := os.WriteFile("loops.go", []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	// emit returns what is printed after a kernel's name, without the places.
	emit := func(flags ...string) func(kernel string) string {
		var stdout, stderr strings.Builder
		if status := dispatch(append([]string{"emit"}, flags...), &stdout, &stderr); status != 0 {
			t.Fatalf("got status %d: %s", status, &stderr)
		}
		return func(kernel string) string {
			_, text, _ := strings.Cut(stdout.String(), "kernel "+kernel+"\n")
			text, _, _ = strings.Cut(text, "\n\n")
			return regexp.MustCompile(`\n.*loops.go:\d+:| :\d+`).ReplaceAllString(text, ";")
		}
	}
	explained, code := emit("-explain"), emit("-target", "ir")
	for _, c := range cases {
		if got := explained(c.name); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	_, ranged, _ := strings.Cut(code("ranged"), "\n")
	if _, want, _ := strings.Cut(code("plain"), "\n"); ranged != want || want == "" {
		t.Errorf("a range gives\n%s\nand three clauses give\n%s", ranged, want)
	}
}
