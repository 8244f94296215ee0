package picture

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/demo/plain"
)

var encoders = map[string]func(io.Writer, image.Image) error{
	"PNG":  png.Encode,
	"JPEG": func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, &jpeg.Options{Quality: 100}) },
	"GIF":  func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) },
}

func encode(t *testing.T, format string, m image.Image) []byte {
	t.Helper()
	var data bytes.Buffer
	if err := encoders[format](&data, m); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func write(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "photo.png")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func noise(width, height int) *image.Gray {
	m, random := image.NewGray(image.Rect(0, 0, width, height)), rand.New(rand.NewPCG(1, 2))
	for i := range m.Pix {
		m.Pix[i] = uint8(random.Uint32())
	}
	return m
}

func TestLoadConvertsEveryKindOfPixel(t *testing.T) {
	one := image.Rect(0, 0, 1, 1)
	palette := color.Palette{color.Black, color.RGBA{10, 20, 30, 255}}
	for _, c := range []struct {
		name, format string
		image        image.Image
		want         uint32
	}{
		{"grey", "PNG", &image.Gray{Pix: []byte{0x40}, Stride: 1, Rect: one}, 0xff404040},
		{"grey", "JPEG", &image.Gray{Pix: []byte{0x40}, Stride: 1, Rect: one}, 0xff404040},
		{"16-bit grey", "PNG", &image.Gray16{Pix: []byte{0x12, 0x34}, Stride: 2, Rect: one}, 0xff121212},
		{"16-bit colour", "PNG", &image.NRGBA64{Pix: []byte{1, 9, 2, 9, 3, 9, 255, 255}, Stride: 8, Rect: one}, 0xff030201},
		{"alpha", "PNG", &image.NRGBA{Pix: []byte{255, 0, 255, 0x80}, Stride: 4, Rect: one}, 0x80800080},
		{"paletted", "PNG", &image.Paletted{Pix: []byte{1}, Stride: 1, Rect: one, Palette: palette}, 0xff1e140a},
		{"paletted", "GIF", &image.Paletted{Pix: []byte{1}, Stride: 1, Rect: one, Palette: palette}, 0xff1e140a},
	} {
		got, err := Load(write(t, encode(t, c.format, c.image)))
		if err != nil || !slices.Equal(got.Pix, []uint32{c.want}) {
			t.Errorf("%s %s: got %x, %v; want [%x]", c.name, c.format, got.Pix, err, c.want)
		}
	}
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	huge := encode(t, "PNG", noise(1, 1))
	binary.BigEndian.PutUint32(huge[16:], 100_000)
	binary.BigEndian.PutUint32(huge[20:], 100_000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	flipped := encode(t, "PNG", noise(32, 32))
	flipped[len(flipped)/2] ^= 1

	causes := map[string]string{
		write(t, nil): "the file is empty",
		write(t, []byte("<html>Not found</html>")): "not a PNG, JPEG or GIF image",
		write(t, huge):    "too large: it is 100000×100000",
		write(t, flipped): "damaged",
		write(t, []byte("GIF89a\x00\x00\x00\x00\x00\x00\x00")): "no pixels",
	}
	for format := range encoders {
		whole := encode(t, format, noise(32, 32))
		causes[write(t, whole[:12])] = format + " image is cut short"
		causes[write(t, whole[:len(whole)-40])] = format + " image is cut short"
	}
	for path, want := range causes {
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the file's name and %q", err, want)
		}
	}
}

// withOrientation puts an EXIF segment that has one entry at the front of a JPEG.
func withOrientation(data []byte, order binary.AppendByteOrder, value uint16) []byte {
	tiff := []byte("MM")
	if order == binary.LittleEndian {
		tiff = []byte("II")
	}
	tiff = order.AppendUint16(order.AppendUint32(order.AppendUint16(tiff, 42), 8), 1)
	tiff = order.AppendUint32(order.AppendUint16(order.AppendUint16(tiff, 0x112), 3), 1)
	tiff = append(order.AppendUint16(tiff, value), 0, 0, 0, 0, 0, 0)
	return slices.Concat(data[:2], []byte{0xff, 0xe1, 0, byte(8 + len(tiff))}, []byte("Exif\x00\x00"), tiff, data[2:])
}

func TestLoadTurnsPhotosUpright(t *testing.T) {
	stored := encode(t, "JPEG", &image.Gray{Pix: []byte{16, 48, 80, 112, 144, 176}, Stride: 3, Rect: image.Rect(0, 0, 3, 2)})
	for value, want := range map[uint16]string{
		1: "abc/def", 2: "cba/fed", 3: "fed/cba", 4: "def/abc",
		5: "ad/be/cf", 6: "da/eb/fc", 7: "fc/eb/da", 8: "cf/be/ad", 9: "abc/def",
	} {
		for _, order := range []binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian} {
			p, err := Load(write(t, withOrientation(stored, order, value)))
			if err != nil {
				t.Fatal(err)
			}
			var got []byte
			for i, pixel := range p.Pix {
				if i > 0 && i%p.Width == 0 {
					got = append(got, '/')
				}
				got = append(got, 'a'+byte(pixel)/32)
			}
			if string(got) != want {
				t.Errorf("orientation %d, %v: got %s, want %s", value, order, got, want)
			}
		}
	}
}

func TestDamagedMetadataDoesNotStopLoading(t *testing.T) {
	whole := withOrientation(encode(t, "JPEG", noise(4, 2)), binary.BigEndian, 6)
	const tiffStart, tiffSize = 12, 26
	for i := range tiffSize {
		damaged := slices.Clone(whole)
		damaged[tiffStart+i] = 0xff
		if p, err := decode(bufio.NewReader(bytes.NewReader(damaged))); err != nil || len(p.Pix) != 8 {
			t.Errorf("byte %d: got %d pixels, %v", i, len(p.Pix), err)
		}
	}
}

func TestSaveReplacesTheFileAndLeavesNoOther(t *testing.T) {
	path := write(t, []byte("old"))
	want := plain.Picture{Pix: []uint32{0xff030201, 0x80800080}, Width: 1, Height: 2}
	if err := CheckOutput(path, ""); err != nil {
		t.Fatal(err)
	}
	if err := Save(path, want); err != nil {
		t.Fatal(err)
	}
	if err := Save(path, plain.Picture{}); err == nil {
		t.Error("saved a picture without pixels")
	}
	if got, err := Load(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if files, err := os.ReadDir(filepath.Dir(path)); err != nil || len(files) != 1 {
		t.Errorf("the folder holds %v, %v", files, err)
	}
}

func TestCheckOutput(t *testing.T) {
	photo := write(t, []byte("photo"))
	dir := filepath.Dir(photo)
	for path, want := range map[string]string{
		dir + "/./photo.png":                    "the photo itself",
		dir:                                     "folder",
		filepath.Join(dir, "out.jpg"):           "must end in .png",
		filepath.Join(dir, "absent", "out.png"): "cannot write",
	} {
		if err := CheckOutput(path, photo); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
