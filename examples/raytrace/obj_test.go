package main

import (
	"image/png"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
)

const square = "v 0 0 0\nv 1.5 0 0\nv 1.5 1.5 0\nv 0 1.5 0\nf 1 2 3 4\n"

func read(t *testing.T, text string) *scene {
	t.Helper()
	sc, err := readOBJ(commandtest.Save(t, "a.obj", text), false, func(warning string) { t.Error(warning) })
	must(t, err)
	return sc
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := read(t, square)
	if b := want.bounds(); len(want.faces) != 2 || !near(b.Hi, vec{math.Sqrt2 / 2, math.Sqrt2 / 2, 0}, 1e-6) || b.Lo != b.Hi.scale(-1) {
		t.Fatalf("the square is %v", want.faces)
	}
	for name, text := range map[string]string{
		"CRLF and a mark":  "\ufeff" + strings.ReplaceAll(square, "\n", "\r\n"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(square, ""), "\x00") + "\x00",
		"comments":         "# by C:\\tools\\\n#v 1 1 1\n\no square\ns off\n" + strings.ReplaceAll(square, "\n", "\t# note\n\n"),
		"tabs, and no end": strings.ReplaceAll(strings.TrimSpace(square), " ", "\t "),
		"decimal commas":   strings.ReplaceAll(square, ".", ","),
		"continued":        strings.ReplaceAll(square, " 3", " \\\n3"),
		"from the end":     "v 9 9 9\n" + strings.ReplaceAll(square, "1 2 3 4", "-4 -3 -2 -1"),
		"textured":         "vt 0 0\n" + strings.ReplaceAll(square, "1 2 3 4", "1/1 2/1 3/1/ 4/1"),
		"coloured":         strings.ReplaceAll(square, "0\n", "0 1 0.5 0\n"),
		"far away":         strings.ReplaceAll(square, "v ", "v 400000000"),
	} {
		if got := read(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got.faces, want.faces)
		}
	}
}

func TestNormalsAndUp(t *testing.T) {
	path := commandtest.Save(t, "a.obj", "vn 0 0 5\n"+strings.ReplaceAll(square, "1 2 3 4", "1//1 2/7/-1 3//1"))
	sc, err := readOBJ(path, true, nil)
	must(t, err)
	if up := (vec{0, 1, 0}); sc.faces[0].Normals != [3]vec{up, up, up} || sc.bounds().Hi.Y != 0 {
		t.Errorf("got %v, want it to lie flat and face up", sc.faces)
	}
}

// Triangles that cover a polygon exactly all turn its way, and add up to its area.
func TestPolygonsThatAreNotConvex(t *testing.T) {
	comb := []vec{{0, 0, 0}, {2, 0, 0}, {5, 0, 0}, {5, 3, 0}, {4, 3, 0}, {4, 1, 0}, {3, 1, 0}, {3, 3, 0}, {2, 3, 0}, {2, 1, 0}, {1, 1, 0}, {1, 3, 0}, {0, 3, 0}}
	for start := range 2 * len(comb) {
		outline := slices.Concat(comb[start/2:], comb[:start/2])
		if start%2 == 1 {
			slices.Reverse(outline)
		}
		var area float64
		for _, c := range triangulate(outline) {
			area += math.Abs(float64(outline[c[1]].sub(outline[c[0]]).cross(outline[c[2]].sub(outline[c[0]])).Z)) / 2
		}
		if area != 11 {
			t.Errorf("the triangles of %v cover %v, want 11", outline, area)
		}
	}
}

func TestMaterials(t *testing.T) {
	const library = "newmtl red paint\nKd 0.8 0 0\nKs 1 1 1\nillum 2\nmap_Kd a.png\nnewmtl lamp#2\nKd 0\nKe 5 4 3\n" +
		"newmtl gold\nKd 0 0 0\nKs 1 0.5 0\nNs 250\nillum 3\nnewmtl pane\nd 0.1\nNi 1.3\n"
	text := "mtllib my things.mtl\nmtllib gone.mtl\n" + square
	for _, name := range []string{"red paint", "lamp#2", "gold", "pane", "unknown"} {
		text += "usemtl " + name + "\nf 1 2 3\n"
	}
	path := commandtest.Save(t, "a.obj", text)
	must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "my things.mtl"), []byte(library), 0o666))
	var warnings string
	sc, err := readOBJ(path, false, func(warning string) { warnings += warning + "\n" })
	must(t, err)
	commandtest.Expect(t, warnings, "gone.mtl is missing", `"unknown" is not defined`)
	for i, want := range []material{
		clay, clay, {Colour: vec{0.8, 0, 0}}, {Glow: vec{5, 4, 3}},
		{Surface: metal, Colour: vec{1, 0.5, 0}, Roughness: 0.5}, {Surface: glass, Colour: grey(1), Index: 1.3}, clay,
	} {
		if got := sc.materials[sc.faces[i].Material]; got != want {
			t.Errorf("face %d is of %+v, want %+v", i, got, want)
		}
	}
}

func TestWarningsWithNoMaterialsAtAll(t *testing.T) {
	for library, want := range map[string]string{"": `"red" is not defined`, "mtllib empty.mtl\n": `"red" is not defined`, "mtllib gone.mtl\n": "gone.mtl is missing"} {
		path := commandtest.Save(t, "a.obj", library+"usemtl red\n"+square)
		must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "empty.mtl"), []byte("# no materials\n"), 0o666))
		var warnings []string
		_, err := readOBJ(path, false, func(warning string) { warnings = append(warnings, warning) })
		if must(t, err); len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%q gives %q, want %q", library, warnings, want)
		}
	}
}

func TestBadModels(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "has no faces",
		"\x89PNG\r\n\x1a\n":         "has no faces",
		"v 1 1 1\nf 1 1 1\n":        "has no faces",
		"v 1 2\n":                   "a.obj:1: it has 2 of the 3 numbers",
		"\nv 1 NaN 3\n":             `a.obj:2: "NaN" is not a finite number`,
		square + "f 0 1 2\n":        `a.obj:6: "0" is none of the 4 points`,
		square + "f 1 2 5\n":        `"5" is none of the 4 points`,
		square + "f 1 2 -5\n":       `"-5" is none of the 4 points`,
		square + "f 1//1 2//1 3//1": `"1" is none of the 0 normals`,
		square + "f 1 2":            "needs 3 corners",
	} {
		if _, err := readOBJ(commandtest.Save(t, "a.obj", text), false, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too long for sim")
	}
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("a.obj", []byte("mtllib a.mtl\nusemtl red\n"+strings.Replace(square, "1 2 3 4", "1 3 4", 1)), 0o666))
	must(t, os.WriteFile("a.mtl", []byte("newmtl red\nKd 0 0 0\nKe 1 0 0\n"), 0o666))
	out, status, err := commandtest.Run(t, "a.obj", "-width", "40", "-height", "30", "-turn", "0", "-tilt", "0", "-paths", "2")
	must(t, err)
	commandtest.Expect(t, out+status, "triangles  1\n", "2/2 paths")
	file, err := os.Open("raytrace.png")
	must(t, err)
	defer file.Close()
	m, err := png.Decode(file)
	must(t, err)
	for at, want := range map[[2]int]bool{{14, 9}: true, {25, 20}: false} { // only the upper left half is red
		if r, g, _, _ := m.At(at[0], at[1]).RGBA(); want != (r == 0xffff && g == 0) {
			t.Errorf("the pixel at %v is %v", at, m.At(at[0], at[1]))
		}
	}

	for args, want := range map[string]string{
		"absent.obj":       "absent.obj",
		"a.obj a.obj":      "too many files",
		"-o a.mtl a.obj":   "must end in .png",
		"-o nowhere/a.png": "cannot write nowhere/a.png",
		"-width 0":         "from 1 to 16384",
		"-paths 0":         "-paths 0",
		"-tilt NaN":        "-tilt NaN",
		"-zoom 0":          "-zoom 0",
		"-up x":            "y or z",
	} {
		commandtest.Refuses(t, want, strings.Fields(args)...)
	}
}
