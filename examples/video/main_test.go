package main

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/examples/video/filter"
	"github.com/weft-gpu/weft/internal/lib/libtest"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// More frames than slots, each of another grey, show any that is lost, repeated or overwritten.
func TestFramesKeepTheirOrder(t *testing.T) {
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		in, want := "YUV4MPEG2 W6 H4 F30:1 A1:1 XYSCSS=420JPEG\n", "YUV4MPEG2 W3 H4 F30:1 A2:1 XYSCSS=420JPEG\n"
		for i := range byte(inFlight + 2) {
			frame := func(luma, chroma int) string {
				return string(slices.Concat(bytes.Repeat([]byte{60 + i}, luma), bytes.Repeat([]byte{128}, 2*chroma)))
			}
			in, want = in+"FRAME Xnote\n"+frame(24, 6), want+"FRAME\n"+frame(12, 4)
		}
		if got := convert(t, dev, "-size", "3x4", "-denoise", "0.1", commandtest.Save(t, "in.y4m", in)); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// The first write waits until the reader is as far ahead as the slots allow, so it would hang if the stages took turns.
func TestStagesOverlapAndStopAtAFailure(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		ahead, reads, full := make(chan bool), 0, errors.New("the disk is full")
		read := func(frame []byte) error {
			if reads++; reads == inFlight {
				close(ahead)
			}
			return nil
		}
		write := func([]byte) error {
			<-ahead
			return full
		}
		err := pipeline(dev, filter.Format{Width: 4, Height: 4, Bits: 8}, filter.Settings{Width: 4, Height: 4, Gamma: 1}, read, write)
		if !errors.Is(err, full) || reads != inFlight {
			t.Errorf("got %v after %d frames", err, reads)
		}
	})
}

// Pure red, as each kind of video stores it, must turn into the same grey.
func TestColourSpaces(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		const limited, full = 16 + 219*0.2125, 255 * 0.2125
		for _, test := range []struct {
			tags, matrix string
			height       int
			red          []byte
			grey         float64
		}{
			{"H2 C444", "", 2, []byte{81, 90, 240}, limited},
			{"H720 C444", "", 720, []byte{63, 102, 240}, limited},
			{"H2 C444", "-matrix=709", 2, []byte{63, 102, 240}, limited},
			{"H2 C444 XCOLORRANGE=FULL", "", 2, []byte{76, 85, 255}, full},
			{"H2 C444alpha", "", 2, []byte{81, 90, 240, 100}, limited},
		} {
			in := []byte("YUV4MPEG2 W1 " + test.tags + "\nFRAME\n")
			for _, level := range test.red {
				in = append(in, bytes.Repeat([]byte{level}, test.height)...)
			}
			args := append(strings.Fields(test.matrix), "-saturation=0", commandtest.Save(t, "in.y4m", string(in)))
			for i, got := range levels(t, convert(t, dev, args...)) {
				if want := []float64{test.grey, 128, 128, 100}[i/test.height]; !(math.Abs(got-want) <= 0.8) {
					t.Fatalf("%s: sample %d is %v, want %v", test.tags, i, got, want)
				}
			}
		}
	})
}

func TestColoursOutsideRGBAreKept(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		in := commandtest.Save(t, "in.y4m", "YUV4MPEG2 W2 H1 C444\nFRAME\n\xfa\xfa\x02\x02\xf5\xf5")
		if got := levels(t, convert(t, dev, "-size=1x1", "-denoise=0.1", in)); !slices.Equal(got, []float64{0xfa, 2, 0xf5}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestNoFilterChangesNothing(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		random := rand.NewChaCha8([32]byte{})
		for tag, size := range map[string]int{"420jpeg": 35 + 2*12, "422": 35 + 2*20, "411": 35 + 2*10, "420p16": 2 * (35 + 2*12)} {
			frame := make([]byte, size)
			_, _ = random.Read(frame)
			in := "YUV4MPEG2 W7 H5 C" + tag + "\nFRAME\n" + string(frame)
			if got := convert(t, dev, commandtest.Save(t, "in.y4m", in)); string(got) != in {
				t.Errorf("got %q, want %q", got, in)
			}
		}
	})
}

// halfRed is red on the left, and on the right a green that is wholly transparent.
func halfRed(t *testing.T) string {
	m := image.NewNRGBA(image.Rect(0, 0, 32, 16))
	for i := range 32 * 16 {
		m.SetNRGBA(i%32, i/32, [2]color.NRGBA{{200, 0, 0, 255}, {200, 60, 0, 0}}[i%32/16])
	}
	var data strings.Builder
	must(t, png.Encode(&data, m))
	return data.String()
}

func TestHiddenColoursDoNotShow(t *testing.T) {
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		visible := 0
		for pixel := range slices.Chunk(levels(t, convert(t, dev, "-size", "10x", "-denoise", "1", commandtest.Save(t, "in.png", halfRed(t)))), 4) {
			if pixel[3] > 0 {
				if visible++; pixel[0] != 200.0/255 || pixel[1] != 0 {
					t.Fatalf("a pixel is %v", pixel)
				}
			}
		}
		if visible < 25 || visible > 35 {
			t.Errorf("%d of the 50 pixels are visible", visible)
		}
	})
}

func TestCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts the program many times")
	}
	t.Chdir(t.TempDir())
	const header = "YUV4MPEG2 W2 H2 Cmono\n"
	inputs := map[string]string{
		"a.png": halfRed(t), "cut.png": halfRed(t)[:60], "empty": "", "a.mp4": "\x00\x00\x00\x20ftypisom",
		"a.y4m": header + "FRAME\nabcd", "cut.y4m": header + "FRAME\nabcdFRAME\nab", "lost.y4m": header + "FRAME\nabcdeFRAME\nabcd",
		"huge.y4m": "YUV4MPEG2 W16000 H16000\nFRAME\n", "wide.y4m": "YUV4MPEG2 W99999999999999999999 H2\n", "flat.y4m": "YUV4MPEG2 W2\n",
		"fields.y4m": "YUV4MPEG2 W2 H2 It\n", "rgb.y4m": "YUV4MPEG2 W2 H2 Crgb\n", "endless.y4m": "YUV4MPEG2 W2",
	}
	for name, data := range inputs {
		must(t, os.WriteFile(name, []byte(data), 0o666))
	}
	for args, want := range map[string]string{
		"":                             "a file is missing",
		"a.png ./a.png":                "would replace the input",
		"a.png out.gif":                "to a .png or a .jpg",
		"a.y4m out.mp4":                "to a .y4m file",
		"a.mp4 out.y4m":                "not a JPEG, a PNG or Y4M",
		"empty out.png":                "is empty",
		"cut.png out.png":              "video: cut.png: ",
		"cut.y4m a.y4m":                "cut short in frame 2",
		"lost.y4m out.y4m":             "frame 2 does not begin with FRAME",
		"huge.y4m out.y4m":             "before its first frame of 16000×16000",
		"wide.y4m out.y4m":             "is no size",
		"flat.y4m out.y4m":             "2×0 is no size",
		"fields.y4m out.y4m":           "yadif",
		"rgb.y4m out.y4m":              `"rgb" is unknown`,
		"endless.y4m out.y4m":          "header has no end",
		"-size 0x4 a.png out.png":      "such as 1280x720",
		"-size 99999x a.png out.png":   "99999×50000 is no size",
		"-denoise NaN a.png out.png":   "from 0 to 1",
		"-matrix 2020 a.y4m out.y4m":   "601 or 709",
		"-gamma 0 a.png out.png":       "from 0.01 to 100",
		"-saturation -1 a.png out.png": "from 0 to 100",
	} {
		commandtest.Refuses(t, want, strings.Fields(args)...)
	}
	entries, _ := os.ReadDir(".")
	if kept, _ := os.ReadFile("a.y4m"); len(entries) != len(inputs) || string(kept) != inputs["a.y4m"] {
		t.Errorf("failures have changed files: %v", entries)
	}

	if out, status, err := commandtest.Pipe(t, inputs["a.y4m"], "-", "-"); err != nil || out != inputs["a.y4m"] {
		t.Errorf("a pipe gives %q and %v:\n%s", out, err, status)
	}
	_, _, err := commandtest.Run(t, "a.png", "out.JPG", "-size", "x32")
	must(t, err)
	data, err := os.ReadFile("out.JPG")
	must(t, err)
	m, err := jpeg.Decode(bytes.NewReader(data))
	must(t, err)
	if right := color.GrayModel.Convert(m.At(60, 9)).(color.Gray); m.Bounds().Dx() != 64 || right.Y != 255 {
		t.Errorf("the JPEG has the bounds %v, and %v where it should be white", m.Bounds(), right)
	}
}
