package main

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/internal/lib/libtest"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

func flat(width, height int, depth, cell float64, level func(x, y int) float64) *scene {
	return &scene{bed: newGrid(width, height, func(int, int) float64 { return -depth }), level: newGrid(width, height, level), cell: cell}
}

func solve(t *testing.T, dev *weft.Device, sc *scene, seconds float64) grid {
	t.Helper()
	steps := math.Ceil(seconds / sc.longestStep())
	b := newBasin(dev.NewStream(), sc, seconds/steps)
	defer b.free()
	_, last, err := simulate(nil, b, int(steps), false)
	if err != nil {
		t.Fatal(err)
	}
	return last
}

func near(t *testing.T, what string, got, want, slack float64) {
	t.Helper()
	if t.Logf("%s: %.6g, and in theory %.6g", what, got, want); !(math.Abs(got-want) <= slack) {
		t.Errorf("%s is %v, want %v ± %v", what, got, want, slack)
	}
}

// A low ridge splits in two, and each half runs at √(g·depth).
func TestWaveSpeed(t *testing.T) {
	const cells, middle, cell, seconds = 400, 200, 50, 200
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		sh := commandtest.NewShell(t, dev)
		for depth, separator := range map[float64]string{100: ",", 25: "\n"} { // a row, and a column
			var ridge []string
			for x := range cells {
				ridge = append(ridge, fmt.Sprint(0.01*bell(float64(x-middle), 0, 12)))
			}
			sh.Write("ridge.csv", strings.Join(ridge, separator))
			sh.Run("-height", "ridge.csv", "-deepest", fmt.Sprint(depth), "-cell", fmt.Sprint(cell), "-time", fmt.Sprint(seconds), "-o", "last.csv")
			last, err := readGrid(filepath.Join(sh.Dir, "last.csv"), 0, 0)
			if err != nil {
				t.Fatal(err)
			}
			h := last.values[middle:]
			i := slices.Index(h, slices.Max(h))
			crest := float64(i) + float64((h[i+1]-h[i-1])/(2*h[i]-h[i+1]-h[i-1]))/2 // of the parabola through three
			want := math.Sqrt(gravity * depth)
			near(t, "the crest's speed", crest*cell/seconds, want, want/250)
			near(t, "its height", float64(h[i]), 0.005, 5e-5)
		}
	})
}

// A standing wave returns upside down after half a period, which rotation shortens: ω² = f² + g·depth·k².
// The part of it that the rotation balances stays. The walls to the north and south are too far to matter.
func TestRotation(t *testing.T) {
	const width, height, depth, cell, f = 32, 200, 10, 1e4, 1e-4
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		sc := flat(width, height, depth, cell, func(x, _ int) float64 { return 1e-3 * math.Cos(math.Pi*(float64(x)+0.5)/width) })
		sc.coriolis = f
		k := math.Pi / width / cell
		square := f*f + gravity*depth*k*k
		seconds := math.Pi / math.Sqrt(square)
		last := solve(t, dev, sc, seconds)
		near(t, "what is left at the wall", last.at(0, height/2)/sc.level.at(0, height/2), (f*f-gravity*depth*k*k)/square, 0.01)
		// The water that runs east is turned to its right, and piles up at the southern wall.
		if north, south := last.at(width/2, 0), last.at(width/2, height-1); !(south > 1e-4 && north < -1e-4) {
			t.Errorf("the level is %v in the north and %v in the south", north, south)
		}
	})
}

// The energy bounds the heights, so they must not grow in three weeks.
func TestRotationAddsNoEnergyOverAnUnevenBed(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		commandtest.NeedSpeed(t, dev)
		random := rand.New(rand.NewPCG(1, 2))
		sc := flat(16, 16, 0, 2e4, func(int, int) float64 { return 0.01 * (2*random.Float64() - 1) })
		sc.bed, sc.coriolis = newGrid(16, 16, func(int, int) float64 { return -1 - 200*math.Pow(random.Float64(), 3) }), 1.3e-4
		squares := func(g grid) (sum float64) {
			for _, level := range g.values {
				sum += float64(level * level)
			}
			return sum
		}
		if before, after := squares(sc.level), squares(solve(t, dev, sc, 2e6)); !(after < before) {
			t.Errorf("the potential energy has grown from %v to %v", before, after)
		}
	})
}

// When a dam breaks, the depth behind the bore is where the rarefaction's speed meets that of the jump (Stoker).
func TestDamBreak(t *testing.T) {
	const cells, upstream, downstream, seconds = 1000, 5.0, 1.0, 40
	behind := func(h float64) float64 { return 2 * (math.Sqrt(gravity*upstream) - math.Sqrt(gravity*h)) }
	h := downstream
	for behind(h) > (h-downstream)*math.Sqrt(gravity*(h+downstream)/(2*h*downstream)) {
		h += 1e-4
	}
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		sc := flat(cells, 1, downstream, 1, func(x, _ int) float64 { return (upstream - downstream) * float64(1-2*x/cells) })
		last := solve(t, dev, sc, seconds)
		near(t, "the depth behind the bore", downstream+last.at(cells/2+100, 0), h, 0.01)
		bore := slices.IndexFunc(last.values, func(level float32) bool { return float64(level) < (h-downstream)/2 })
		near(t, "the bore's speed", float64(bore-cells/2)/seconds, behind(h)*h/(h-downstream), 0.05)
	})
}

func TestMassIsConservedAndCalmWaterStays(t *testing.T) {
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		size, seconds := 9, 1.0
		if dev.Name() != "sim" && dev.Name() != "debug" {
			size, seconds = 61, 60
		}
		random := rand.New(rand.NewPCG(1, 2))
		bed := newGrid(size+2, size, func(int, int) float64 { return 3*random.Float64() - 2 }) // a third is land
		flood := func(metres float64) *scene {
			level := newGrid(size+2, size, func(x, y int) float64 { return max(bed.at(x, y), metres*float64(1-min(2*x/size, 1))) })
			return &scene{bed: bed, level: level, cell: 1, coriolis: 0.01}
		}
		if calm := flood(0); !slices.Equal(solve(t, dev, calm, seconds/4).values, calm.level.values) {
			t.Error("calm water has moved")
		}
		sc := flood(2)
		last := solve(t, dev, sc, seconds)
		near(t, "the volume's change", sc.volume(last)/sc.volume(sc.level)-1, 0, 1e-6)
		for i, level := range last.values {
			if !(level >= bed.values[i]-1e-6 && level < 2) {
				t.Fatalf("cell %d has a level of %v over a bed at %v", i, level, bed.values[i])
			}
		}
	})
}

func TestAPictureGivesWhatItsTableDoes(t *testing.T) {
	sh := commandtest.OnCPU(t)
	picture, table := image.NewGray(image.Rect(0, 0, 12, 6)), "\ufeffDepths in metres\r\n"
	for y := range 6 {
		for x := range 12 {
			grey := 51 * min(x, y+1, 5)
			picture.SetGray(x, y, color.Gray{uint8(grey)})
			table += strings.Replace(fmt.Sprintf("%.1f;", cmp.Or(12.5*float64(grey)/255, -12.5)), ".", ",", 1)
		}
		table += "\r\n"
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		t.Fatal(err)
	}
	sh.Write("sea.png", encoded.String())
	sh.Write("sea.csv", table)
	sh.Run("-depth", "sea.png", "-deepest", "12.5", "-o", "a.csv")
	sh.Run("-depth", "sea.csv", "-o", "b.csv")
	if a, b := sh.Read("a.csv"), sh.Read("b.csv"); a != b || strings.Count(a, "\n") != 6 {
		t.Errorf("the picture gives\n%s\nand the table\n%s", a, b)
	}

	near(t, "the volume's change", commandtest.Number(t, sh.Run("-size", "40"), "change"), 0, 1e-10)
	film, err := gif.DecodeAll(strings.NewReader(sh.Read("weather.gif")))
	if err != nil {
		t.Fatal(err)
	}
	if first, last := film.Image[0], film.Image[len(film.Image)-1]; bytes.Equal(first.Pix, last.Pix) || !slices.Contains(last.Pix, land) {
		t.Errorf("the film's %d frames show no motion, or no island", len(film.Image))
	}
}

func TestAJPEGKeepsItsCoast(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 40, 40))
	for i := range picture.Pix {
		if math.Hypot(float64(i%40-19), float64(i/40-21)) > 11 {
			picture.Pix[i] = 200
		}
	}
	var encoded strings.Builder
	if err := jpeg.Encode(&encoded, picture, nil); err != nil {
		t.Fatal(err)
	}
	depth, err := readGrid(commandtest.Save(t, "sea.jpg", encoded.String()), -10, 10)
	if err != nil {
		t.Fatal(err)
	}
	for i, metres := range depth.values {
		if (metres < 0) != (picture.Pix[i] == 0) {
			t.Errorf("cell %d had the grey %d, and is %v m deep", i, picture.Pix[i], metres)
		}
	}
}

func TestBadInput(t *testing.T) {
	sh := commandtest.OnCPU(t)
	for name, text := range map[string]string{
		"sea.csv": "5,5\n5,5\n", "row.csv": "1,0,0\n", "land.csv": "-5,-5\n", "ragged.csv": "5,5\n5\n", "gap.csv": "5,5\n5,9.9e36\n", "text.png": "5",
		"sheet.csv": "5,5\n#DIV/0!,5\n",
	} {
		sh.Write(name, text)
	}
	for want, args := range map[string]string{
		"has 2×2 cells, but row.csv has 3×1": "-depth sea.csv -height row.csv",
		"there is no water":                  "-depth land.csv",
		"ragged.csv:2: the row has 1":        "-depth ragged.csv",
		"gap.csv:2: 9.9e+36 is beyond":       "-height gap.csv",
		`sheet.csv:2: "#DIV/0!"`:             "-depth sheet.csv",
		"neither a JPEG nor a PNG":           "-depth text.png",
		"would replace the input":            "-depth sea.csv -o sea.csv",
		"see whether -cell is right":         "-size 4 -cell 0.001 -time 1e9",
		"-latitude 91":                       "-latitude 91",
		"-size 0":                            "-size 0",
		"is not a flag":                      "sea.csv",
	} {
		sh.Refuses(want, strings.Fields(args)...)
	}
}
