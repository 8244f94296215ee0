package main

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/kernel"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func picture(t *testing.T, dev *weft.Device, sc *scene, v view, paths int) []vec {
	t.Helper()
	s := dev.NewStream()
	defer s.Close()
	light, _, err := draw(s, sc, v, paths, nil)
	must(t, err)
	return light
}

func mean(light []vec) (sum vec) {
	for _, c := range light {
		sum = sum.add(c.scale(1 / float32(len(light))))
	}
	return sum
}

func near(a, b vec, within float32) bool { return a.sub(b).max(b.sub(a)).greatest() <= within }

// Rounding differs between devices, and now and then that sends a path another way.
func TestEveryDeviceAgreesWithDebug(t *testing.T) {
	sc, v, paths := stillLife(8), view{width: 61, height: 37, turn: 15, tilt: 25, zoom: 1}, 3
	if sc.addFloor(); testing.Short() {
		v.width, v.height = 13, 9
	}
	debug, err := weft.OpenNamed("debug")
	must(t, err)
	defer debug.Close()
	want := picture(t, debug, sc, v, paths)
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		if dev.Name() == "sim" && !testing.Short() {
			t.Skip("-short covers this device")
		}
		got, differ := picture(t, dev, sc, v, paths), 0
		for i := range want {
			if !near(got[i], want[i], 2e-3) {
				differ++
			}
		}
		if t.Logf("%d of %d pixels differ", differ, len(want)); differ > 1+len(want)/100 || !near(mean(got), mean(want), 0.01) || mean(want).least() < 0.1 {
			t.Errorf("the mean is %v, and on debug %v", mean(got), mean(want))
		}
	})
}

// The furnace test: under an even sky, things that absorb nothing must vanish, since light is neither lost nor made.
// The other cases have an exact answer too.
func TestFurnace(t *testing.T) {
	even := sky{Horizon: grey(1), Zenith: grey(1)}
	white := func(m material) *scene {
		sc := stillLife(6)
		sc.addFloor()
		for i := range sc.materials {
			sc.materials[i], sc.materials[i].Colour = m, grey(1)
		}
		sc.sky = even
		return sc
	}
	ball := func(m material, radius float32, s sky) *scene {
		sc := &scene{sky: s}
		sc.addBall(m, vec{}, radius, 8)
		return sc
	}
	pane := func(m material, s sky) *scene {
		return &scene{faces: []face{{corners: [3]vec{{-90, 0, 50}, {90, 0, 50}, {0, 0, -90}}}}, materials: []material{m}, sky: s}
	}
	albedo := vec{0.2, 0.5, 0.8}
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for name, test := range map[string]struct {
			scene *scene
			tilt  float64
			want  vec
		}{
			"matte":                              {white(material{}), 25, grey(1)},
			"rough metal":                        {white(material{Surface: metal, Roughness: 0.6}), 25, grey(1)},
			"glass":                              {white(material{Surface: glass, Index: 1.5}), 25, grey(1)},
			"a convex thing shows its colour":    {ball(material{Colour: albedo}, 2, even), 25, albedo},
			"in a glowing room, 1/(1-albedo)":    {ball(material{Colour: albedo, Glow: grey(1).sub(albedo)}, 5, sky{}), 25, grey(1)},
			"Lambert's mean cosine is 2/3":       {pane(material{Colour: grey(1)}, sky{Zenith: grey(1)}), 90, grey(2.0 / 3)},
			"glass reflects 4% of what is above": {pane(material{Surface: glass, Colour: grey(1), Index: 1.5}, sky{Zenith: grey(1)}), 90, grey(0.04 * 0.97)}, // the rays' mean cosine
		} {
			light := picture(t, dev, test.scene, view{width: 24, height: 24, tilt: test.tilt, zoom: 1}, 128)
			if got := mean(light); !near(got, test.want, min(0.01, 0.05*test.want.least())) {
				t.Errorf("%s: the mean is %v, want %v", name, got, test.want)
			}
			t.Log(name, mean(light))
		}
	})
}

func TestHierarchyFindsWhatASearchFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	point := func() vec { return vec{random.Float32(), random.Float32(), random.Float32()}.scale(2).sub(grey(1)) }
	soup := &scene{}
	for range 500 {
		at := point()
		soup.faces = append(soup.faces, face{corners: [3]vec{at, at.add(point().scale(0.3)), at.add(point().scale(0.3))}})
	}
	one := &scene{faces: []face{{corners: [3]vec{{-1, -1, 0}, {1, -1, 0}, {0, 1, 0}}}}}
	repeated, nested := &scene{}, &scene{}
	for i := range 100 {
		size := kernel.Exp2(-float32(i)) // which makes for uneven cuts, and a deep tree
		repeated.faces = append(repeated.faces, one.faces[0])
		nested.faces = append(nested.faces, face{corners: [3]vec{{size, -1, -1}, {size, 1, -1}, {size, 0, 1}}})
	}
	scenes := map[string]*scene{"one": one, "repeated": repeated, "nested": nested, "soup": soup, "still life": stillLife(4)}
	for _, name := range slices.Sorted(maps.Keys(scenes)) {
		nodes, triangles, _ := scenes[name].arrange()
		hits := 0
		for i := range 1000 {
			r := ray{point(), point().unit()}
			if i%4 == 0 {
				r.Direction = [3]vec{{1, 0, 0}, {0, -1, 0}, {0, 0, 1}}[i%3]
			}
			want := float32(far)
			for _, tri := range triangles {
				if h, ok := tri.meet(r); ok {
					want = min(want, h.Distance)
				}
			}
			if got := nearest(nodes, triangles, r); !(math.Abs(float64(got.Distance-want)) <= 1e-5) {
				t.Fatalf("%s: %v hits at %v, want %v", name, r, got.Distance, want)
			} else if got.Triangle >= 0 {
				hits++
			}
		}
		if hits < 50 {
			t.Errorf("%s: only %d rays hit", name, hits)
		}
	}
}
