package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/demo/kernels"
	"github.com/weft-gpu/weft/internal/demo/plain"
)

func (d *demo) add() error {
	n := d.elements
	a, b, c := random(n, 1), random(n, 2), notNumbers(n)
	onA, onB, onC := weft.Upload(d.s, a), weft.Upload(d.s, b), weft.Upload(d.s, c)
	_, err := job[float32]{
		name: "vector add", size: strconv.Itoa(n), result: onC, near: equal[float32],
		launch: func() { kernels.LaunchAdd(d.s, weft.Over(n), onC, onA, onB) },
		plain:  func() []float32 { plain.Add(c, a, b); return c },
	}.do(d)
	return err
}

func (d *demo) matmul() error {
	n := d.matrix
	a, b, c := random(n*n, 3), random(n*n, 4), notNumbers(n*n)
	onA, onB, onC := weft.Upload(d.s, a), weft.Upload(d.s, b), weft.Upload(d.s, c)
	tiles := weft.Cover(weft.Dim{X: kernels.Tile, Y: kernels.Tile}, n, n)
	_, err := job[float32]{
		name: "tiled matmul", size: dimensions(n, n), result: onC, near: nearSum,
		launch: func() { kernels.LaunchMatmul(d.s, tiles, onC, onA, onB, n) },
		plain:  func() []float32 { plain.Matmul(c, a, b, n); return c },
	}.do(d)
	return err
}

func (d *demo) sum() error {
	const perThread = 64
	x := random(d.elements, 5)
	onX, total := weft.Upload(d.s, x), weft.Make[float32](d.s, 1)
	blocks := weft.Cover(weft.Dim{X: kernels.SumThreads}, len(x)/perThread+1)
	_, err := job[float32]{
		name: "reduction", size: strconv.Itoa(len(x)), result: total, near: nearSum,
		launch: func() {
			weft.Clear(d.s, total)
			kernels.LaunchSum(d.s, blocks, total, onX)
		},
		plain: func() []float32 { return []float32{float32(plain.Sum(x))} },
	}.do(d)
	return err
}

func (d *demo) render() (err error) {
	w, h := d.width, d.height
	d.picture = plain.Picture{Width: w, Height: h}
	scene := weft.Make[uint32](d.s, w*h)
	d.picture.Pix, err = job[uint32]{
		name: "ray tracing", size: dimensions(w, h), result: scene, near: nearColour,
		outliers: 0.002, // a ray that grazes an edge may fall on either side of it
		launch:   func() { kernels.LaunchRender(d.s, weft.Over(w, h), scene, w, h) },
		plain: func() []uint32 {
			return d.picture.Map(func(x, y int) uint32 { return kernels.ScenePixel(x, y, w, h) }).Pix
		},
	}.do(d)
	return err
}

func (d *demo) filter() (err error) {
	photo := d.picture
	w, h := photo.Width, photo.Height
	original, blurred, outlined := weft.Upload(d.s, photo.Pix), weft.Make[uint32](d.s, w*h), weft.Make[uint32](d.s, w*h)
	d.picture.Pix, err = job[uint32]{
		name: "blur and edges", size: dimensions(w, h), result: outlined, near: equal[uint32],
		launch: func() {
			kernels.LaunchBlur(d.s, weft.Over(w, h), blurred, original, w, h)
			kernels.LaunchEdges(d.s, weft.Over(w, h), outlined, blurred, w, h)
		},
		plain: func() []uint32 {
			soft := photo.Map(photo.Blurred)
			return soft.Map(soft.Outlined).Pix
		},
	}.do(d)
	return err
}

func random(n int, seed uint64) []float32 {
	x, source := make([]float32, n), rand.New(rand.NewPCG(seed, 0))
	for i := range x {
		x[i] = source.Float32()
	}
	return x
}

// notNumbers is for outputs: an element that is never written fails its check.
func notNumbers(n int) []float32 { return slices.Repeat([]float32{float32(math.NaN())}, n) }

func dimensions(width, height int) string { return fmt.Sprintf("%d×%d", width, height) }

func equal[T comparable](got, want T) bool { return got == want }

// nearSum allows for positive terms that were added in another order.
func nearSum(got, want float32) bool { return max(got-want, want-got) <= 2e-5*want }

func nearColour(got, want uint32) bool {
	for shift := 0; shift < 32; shift += 8 {
		if difference := int(uint8(got>>shift)) - int(uint8(want>>shift)); difference < -2 || difference > 2 {
			return false
		}
	}
	return true
}
