package main

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft/examples/internal/rows"
)

// A model is an OBJ file while it is read. Points keep 64 bits until they are moved to the origin, since a survey's lie far from it.
type model struct {
	points   [][3]float64
	normals  []vec
	polygons []polygon
	used     map[string]int32 // the materials' numbers, by name
	library  map[string]material
	current  int32
	lostFile bool // of materials, which has had its warning
}

// A corner has the indices of a point and of a normal, which is -1 for none.
type corner struct{ point, normal int }

type polygon struct {
	corners  []corner
	material int32
}

var clay = material{Colour: vec{0.75, 0.55, 0.4}}

// readOBJ makes a scene of a Wavefront OBJ file. With zUp, the model's z points up, and otherwise its y.
// Materials that cannot be found are clay, after a call of warn.
func readOBJ(path string, zUp bool, warn func(string)) (*scene, error) {
	m := &model{used: map[string]int32{"": 0}, library: map[string]material{}}
	err := eachStatement(path, func(keyword string, args []string) error {
		switch keyword {
		case "v", "vn":
			p, err := numbers(args, 3)
			if zUp {
				p[1], p[2] = p[2], -p[1]
			}
			if keyword == "v" {
				m.points = append(m.points, p)
			} else {
				m.normals = append(m.normals, shrink(p, max(math.Hypot(math.Hypot(p[0], p[1]), p[2]), 1e-300)))
			}
			return err
		case "f":
			return m.addPolygon(args)
		case "usemtl":
			name := strings.Join(args, " ")
			if _, ok := m.used[name]; !ok {
				m.used[name] = int32(len(m.used))
			}
			m.current = m.used[name]
		case "mtllib":
			return m.readLibraries(filepath.Dir(path), args, warn)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	sc := &scene{faces: m.faces(), materials: make([]material, len(m.used)), sky: daylight}
	if len(sc.faces) == 0 {
		return nil, fmt.Errorf(`%s has no faces: a Wavefront OBJ file gives them in lines such as "f 1 2 3"`, path)
	}
	for _, name := range slices.Sorted(maps.Keys(m.used)) {
		i, ok := m.used[name], false
		if sc.materials[i], ok = m.library[name]; !ok {
			if sc.materials[i] = clay; name != "" && (len(m.library) > 0 || !m.lostFile) {
				warn(fmt.Sprintf("the material %q is not defined", name))
			}
		}
	}
	return sc, nil
}

// eachStatement visits the statements of an OBJ or MTL file, and adds the place to an error.
func eachStatement(path string, visit func(keyword string, args []string) error) error {
	file, err := rows.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 1<<24)
	var fields []string
	for line, more := 1, true; more; line++ {
		more = lines.Scan()
		text, _, _ := strings.Cut(" "+strings.ReplaceAll(lines.Text(), "\t", " "), " #") // a name may hold a #
		text, continues := strings.CutSuffix(strings.TrimSpace(text), `\`)
		if fields = append(fields, strings.Fields(text)...); continues || len(fields) == 0 {
			continue
		}
		if err := visit(strings.ToLower(fields[0]), fields[1:]); err != nil {
			return fmt.Errorf("%s:%d: %w", path, line, err)
		}
		fields = fields[:0]
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s cannot be read as text: %w", path, err)
	}
	return nil
}

// numbers parses the first n arguments, of at most 3. Others, such as a point's colour, are passed over.
func numbers(args []string, n int) (values [3]float64, err error) {
	if len(args) < n {
		return values, fmt.Errorf("it has %d of the %d numbers that it needs, with blanks between them", len(args), n)
	}
	for i, arg := range args[:n] {
		// Some exporters write their language's decimal comma.
		if values[i], err = strconv.ParseFloat(strings.Replace(arg, ",", ".", 1), 64); err != nil || !(math.Abs(values[i]) <= far) {
			return values, fmt.Errorf("%q is not a finite number", arg)
		}
	}
	return values, nil
}

func shrink(p [3]float64, by float64) vec {
	return vec{float32(p[0] / by), float32(p[1] / by), float32(p[2] / by)}
}

// addPolygon takes corners of the forms 1, 1/2, 1//3 and 1/2/3: a point, a place in a texture, and a normal.
func (m *model) addPolygon(args []string) error {
	if len(args) < 3 {
		return fmt.Errorf("a face needs 3 corners, and this has %d", len(args))
	}
	corners := make([]corner, len(args))
	for i, arg := range args {
		point, rest, _ := strings.Cut(arg, "/")
		_, normal, _ := strings.Cut(rest, "/")
		c, err := corner{normal: -1}, error(nil)
		if c.point, err = index(point, len(m.points), "points"); err == nil && normal != "" {
			c.normal, err = index(normal, len(m.normals), "normals")
		}
		if err != nil {
			return err
		}
		corners[i] = c
	}
	m.polygons = append(m.polygons, polygon{corners, m.current})
	return nil
}

// index resolves a number that counts from 1, or back from the latest if it is negative.
func index(text string, count int, what string) (int, error) {
	switch i, err := strconv.Atoi(text); {
	case err == nil && 1 <= i && i <= count:
		return i - 1, nil
	case err == nil && -count <= i && i <= -1:
		return count + i, nil
	}
	return 0, fmt.Errorf("%q is none of the %d %s so far, which count from 1", text, count, what)
}

// faces fits the polygons into a ball of radius 1 at the origin, and cuts them into triangles.
func (m *model) faces() (faces []face) {
	lo, hi := [3]float64{far, far, far}, [3]float64{-far, -far, -far}
	for _, p := range m.polygons {
		for _, c := range p.corners {
			for axis, x := range m.points[c.point] {
				lo[axis], hi[axis] = min(lo[axis], x), max(hi[axis], x)
			}
		}
	}
	radius := math.Hypot(math.Hypot(hi[0]-lo[0], hi[1]-lo[1]), hi[2]-lo[2]) / 2
	if radius == 0 {
		return nil
	}
	var outline []vec
	for _, p := range m.polygons {
		outline = outline[:0]
		for _, c := range p.corners {
			point := m.points[c.point]
			for axis := range point {
				point[axis] -= (lo[axis] + hi[axis]) / 2
			}
			outline = append(outline, shrink(point, radius))
		}
		for _, cut := range triangulate(outline) {
			f := face{look: look{Material: p.material}}
			for i, k := range cut {
				if f.corners[i] = outline[k]; p.corners[k].normal >= 0 {
					f.Normals[i] = m.normals[p.corners[k].normal]
				}
			}
			faces = append(faces, f)
		}
	}
	return faces
}

// triangulate cuts off one ear after another, which also suits a polygon that is not convex.
func triangulate(outline []vec) (cuts [][3]int) {
	var normal vec
	left := make([]int, len(outline))
	for i, p := range outline {
		left[i], normal = i, normal.add(p.sub(outline[0]).cross(outline[(i+1)%len(outline)].sub(outline[0])))
	}
	turn := func(a, b, c int) float32 {
		return outline[b].sub(outline[a]).cross(outline[c].sub(outline[a])).dot(normal)
	}
	for at, tried := 0, 0; len(left) >= 3; at++ {
		at %= len(left)
		a, b, c := left[(at+len(left)-1)%len(left)], left[at], left[(at+1)%len(left)]
		ear := turn(a, b, c) >= 0
		for i := 0; ear && i < len(left); i++ {
			k, p := left[i], outline[left[i]]
			ear = p == outline[a] || p == outline[b] || p == outline[c] || min(turn(a, b, k), turn(b, c, k), turn(c, a, k)) < 0
		}
		if tried++; ear || tried > len(left) { // one that crosses itself may have no ear
			cuts, left = append(cuts, [3]int{a, b, c}), append(left[:at], left[at+1:]...)
			if ear {
				tried = 0
			}
		}
	}
	return cuts
}

// readLibraries takes names for one file with blanks in its name, or else for several.
func (m *model) readLibraries(folder string, names []string, warn func(string)) error {
	locate := func(name string) string {
		if name = strings.ReplaceAll(strings.Trim(name, `"`), `\`, "/"); filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(folder, name)
	}
	if _, err := os.Stat(locate(strings.Join(names, " "))); err == nil {
		names = []string{strings.Join(names, " ")}
	}
	for _, name := range names {
		if err := readMTL(locate(name), m.library); errors.Is(err, os.ErrNotExist) {
			m.lostFile = true
			warn(fmt.Sprintf("the materials' file %s is missing", locate(name)))
		} else if err != nil {
			return err
		}
	}
	return nil
}
