package repotest

import (
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var redraw = flag.Bool("redraw", false, "write docs/performance.svg from the tables of docs/performance.md")

// bars name each ratio of the chart, and the start of the first row of docs/performance.md that holds it.
var bars = []struct{ label, row string }{
	{"14 plain kernels, against CUDA C++", "**geometric mean** |"},
	{"the slowest of those, a sparse product", "sparse product |"},
	{"bf16 product by hand, against cuBLAS", "persistent clusters |"},
	{"bf16 product in tiles, against Triton", "tiles, 39 lines |"},
	{"float32 product, against cuBLAS", "4096³ |"},
	{"attention in tiles, against FlashAttention", "attention, 4×16×4096×128, forward |"},
	{"attention in dnn, against cuDNN", "attention, 4×16×4096×128 |"},
	{"ResNet-50's convolutions, against cuDNN", "ResNet-50's 23 convolutions"},
	{"scan, against CUB", "scan |"},
	{"radix sort, against CUB", "radix sort |"},
	{"sort by the user's order, against CUB", "sort by the user's order"},
	{"FFT in batches, against cuFFT", "FFT in batches"},
	{"LU, against cuSOLVER", "LU and Cholesky"},
	{"training GPT-2, against torch.compile", "tokens a second in training |"},
	{"decoding Llama 3, against torch.compile", "one sequence in bf16 |"},
	{"k-means, against PyTorch", "`search`, k-means |"},
	{"PageRank, against CuPy", "`graph`, PageRank |"},
	{"14 kernels on Vulkan, against the cuda device", "the 14 kernels, geometric mean |"},
}

func TestChartShowsTheTables(t *testing.T) {
	const (
		width, top, pitch = 720, 40, 24
		parity, perOctave = 470, 170.0
	)
	page, height := read(t, root, "docs/performance.md"), top+pitch*len(bars)+10
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="22" text-anchor="end">the peer is faster</text><text x="%d" y="22">Weft is faster</text>
`, width, height, parity-10, parity+10)
	for i, bar := range bars {
		match := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(bar.row) + `.*?(\d+\.\d+)×`).FindStringSubmatch(page)
		if match == nil {
			t.Fatalf("no row of docs/performance.md starts with %q and has a ratio", bar.row)
		}
		ratio, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			t.Fatal(err)
		}
		y, end, colour := top+pitch*i, parity+int(math.Round(perOctave*math.Log2(ratio))), "#2a7ab0"
		if ratio < 1 {
			colour = "#c8702a"
		}
		left, right := min(end, parity), max(end, parity)
		fmt.Fprintf(&svg, `<text x="10" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="16" fill="%s"/><text x="%d" y="%[1]d">%[8]s×</text>`+"\n",
			y+13, bar.label, left, y, right-left, colour, right+6, match[1])
	}
	fmt.Fprintf(&svg, `<path d="M%d 10V%d" stroke="black"/>`+"\n</svg>\n", parity, height-6)

	path := filepath.Join(root, "docs", "performance.svg")
	if *redraw {
		write(t, path, svg.String())
	}
	if read(t, path) != svg.String() {
		t.Error("docs/performance.svg is out of date: go test ./internal/repotest -run Chart -redraw")
	}
}
