package main

import (
	"path"
	"slices"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/bench/data"
	"github.com/weft-gpu/weft/bench/kernels"
)

const (
	manyCores = 8

	launchName  = "runtime/launch-and-wait"
	compileName = "runtime/first-launch-cold"
)

// cpuSizes take tens of milliseconds on 2 cores with AVX2, and on 16 with AVX-512. Cases that memory
// bounds move at least 0.25 and 1.5 GiB. No matrix's side is a power of two, at which the rows of a column
// would evict each other. No array reaches 2 GiB, the limit of ISPC's fast addressing.
var cpuSizes = map[string]struct{ few, many int }{
	"copy":          {1 << 27, 1 << 28},
	"triad":         {1 << 27, 1 << 28},
	"dot":           {1 << 27, 1 << 28},
	"reduction":     {3 << 26, 3 << 27},
	"transpose":     {8224, 16416},
	"histogram":     {1 << 27, 3 << 27},
	"stencil2d":     {10000, 18000},
	"stencil3d":     {464, 688},
	"matmul":        {1056, 1824},
	"tiled-matmul":  {1056, 2592},
	"sparse":        {1 << 22, 1 << 24},
	"nbody":         {1 << 14, 3 << 14},
	"black-scholes": {1 << 24, 1 << 27},
	"mandelbrot":    {2048, 6144},
	"gelu":          {1 << 25, 1 << 28},
}

// A heat is a group of the CPU contest's cases that have the same rivals.
type heat struct {
	group  string
	rivals []string
	cases  []string // those that it borrows from the suite
}

var heats = []heat{
	{"suite", []string{ispcName, gccName}, nil},
	{"barriers", []string{poclName}, []string{"dot", "transpose", "histogram", "tiled-matmul"}},
	{"go", []string{plainName}, []string{"nbody", "black-scholes"}},
	{"scaling", []string{oneCoreName}, []string{"nbody"}},
	{"runtime", nil, nil},
}

var geluCase = benchmark{
	name: "go/gelu", small: 1003, want: wantGELU, tolerance: floatTolerance, bytes: perElement(8, 1),
	prepare: func(g *rig, n int) func() {
		dst, src := g.floatOutput(g.poisonedFloats(n)), zeroed[float32](g, n)
		data.LaunchFillActivations(g.s, weft.Over(n), src)
		return func() { kernels.LaunchGELU(g.s, weft.Over(n), dst, src) }
	},
}

var launchCase = benchmark{
	name: launchName, size: 256, want: wantScaledSum(3), tolerance: floatTolerance, hostBound: true,
	prepare: func(g *rig, n int) func() {
		launch := prepareTriad(g, n)
		return func() {
			launch()
			_ = g.s.Sync() // a failure sticks, and the batch's own wait returns it
		}
	},
}

// cpuCases returns the CPU contest's cases, at the sizes for this many cores.
func cpuCases() []benchmark {
	var cases []benchmark
	for _, h := range heats {
		for _, b := range append(slices.Clone(suiteCases), geluCase) {
			kernel := path.Base(b.name)
			if b.group() != h.group && !slices.Contains(h.cases, kernel) {
				continue
			}
			b.name, b.size, b.onCPU = h.group+"/"+kernel, cpuSizes[kernel].few, true
			if cores() >= manyCores {
				b.size = cpuSizes[kernel].many
			}
			cases = append(cases, b)
		}
	}
	return append(cases, launchCase, firstLaunch(compileName, func(string) ([]string, int) {
		return []string{"WEFT_CACHE=off"}, 0
	}))
}
