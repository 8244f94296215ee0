package demo

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/demo/picture"
	"github.com/weft-gpu/weft/internal/demo/plain"
	"github.com/weft-gpu/weft/wefttest"
)

// No size is a multiple of a block's.
var tiny = scale{elements: 20_011, matrix: 37, width: 61, height: 35, warmUps: 1, runs: 1}

func TestSceneStandsInForThePhoto(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		var out strings.Builder
		got, err := run(dev, tiny, plain.Picture{}, &out)
		if err != nil {
			t.Fatal(err)
		}
		if n := strings.Count(out.String(), "correct"); n != 5 {
			t.Errorf("%d jobs are reported correct, want 5:\n%s", n, &out)
		}
		colours := len(slices.Compact(slices.Sorted(slices.Values(got.Pix))))
		if got.Width != tiny.width || got.Height != tiny.height || colours < 500 {
			t.Errorf("the picture is %d×%d with %d colours", got.Width, got.Height, colours)
		}
	})
}

func TestFilter(t *testing.T) {
	const black, white, grey = 0xff000000, 0xffffffff, 0x80404040
	cases := []struct {
		photo plain.Picture
		want  []uint32
	}{
		{plain.Picture{Pix: []uint32{grey}, Width: 1, Height: 1}, []uint32{grey}},
		// The step blurs to 0, 16, 80, 175, 239, 255, and the steep part keeps an eighth of that.
		{
			plain.Picture{Pix: []uint32{black, black, black, white, white, white}, Width: 1, Height: 6},
			[]uint32{black, 0xff020202, 0xff0a0a0a, 0xff151515, 0xff1d1d1d, 0xff9f9f9f},
		},
	}
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		for _, c := range cases {
			d := &demo{scale: tiny, s: dev.NewStream(), out: io.Discard, picture: c.photo}
			if err := d.filter(); err != nil || !slices.Equal(d.picture.Pix, c.want) {
				t.Errorf("%x gives %x, %v; want %x", c.photo.Pix, d.picture.Pix, err, c.want)
			}
		}
	})
}

func TestFilterOnAPhotograph(t *testing.T) {
	photo, err := picture.Load("../../../shared/data/images/coffee.png")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the photograph is not in the folder shared, beside the checkout")
	} else if err != nil {
		t.Fatal(err)
	}
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		d := &demo{scale: scale{runs: 1}, s: dev.NewStream(), out: io.Discard, picture: photo}
		if dev.Name() == "sim" { // a strip is enough for an interpreter
			d.picture.Height = 16
			d.picture.Pix = photo.Pix[:16*photo.Width]
		}
		if err := d.filter(); err != nil {
			t.Fatal(err)
		}
		if slices.Equal(d.picture.Pix, photo.Pix[:len(d.picture.Pix)]) {
			t.Error("the filter changed nothing")
		}
	})
}

func TestWrongResultsFail(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		for _, wrong := range []float32{2.001, float32(math.NaN()), float32(math.Inf(1))} {
			d := &demo{scale: tiny, s: dev.NewStream(), out: io.Discard}
			_, err := job[float32]{
				name: "job", result: weft.Upload(d.s, []float32{1, wrong}), near: nearSum,
				launch: func() {},
				plain:  func() []float32 { return []float32{1, 2} },
			}.do(d)
			if err == nil || !strings.Contains(err.Error(), "element 1 is") {
				t.Errorf("%v in place of 2: got %v", wrong, err)
			}
		}
	})
}
