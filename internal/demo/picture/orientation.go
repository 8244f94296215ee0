package picture

import (
	"bytes"
	"encoding/binary"
	"image"

	"github.com/weft-gpu/weft/internal/demo/plain"
)

// orientation returns the EXIF orientation in a JPEG's header. Missing or damaged metadata gives 1,
// which means upright: the pixels are still worth showing.
func orientation(header []byte) int {
	const app1, startOfScan = 0xe1, 0xda
	rest, isJPEG := bytes.CutPrefix(header, []byte{0xff, 0xd8})
	for isJPEG && len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan {
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if tiff, ok := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00")); ok && rest[1] == app1 {
			return tiffOrientation(tiff)
		}
		rest = rest[end:]
	}
	return 1
}

// tiffOrientation looks through the first directory of a TIFF structure.
func tiffOrientation(tiff []byte) int {
	const orientationTag, entrySize = 0x112, 12
	if len(tiff) < 8 {
		return 1
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(tiff[4:]))
	if start+2 > int64(len(tiff)) {
		return 1
	}
	entries := tiff[start+2:]
	for left := order.Uint16(tiff[start:]); left > 0 && len(entries) >= entrySize; left-- {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && value >= 1 && value <= 8 {
			return int(value)
		}
		entries = entries[entrySize:]
	}
	return 1
}

// orientations tells, for each EXIF value, how to find the stored pixel that is shown at (x, y).
var orientations = [9]struct{ transpose, flipX, flipY bool }{
	2: {flipX: true},
	3: {flipX: true, flipY: true},
	4: {flipY: true},
	5: {transpose: true},
	6: {transpose: true, flipY: true},
	7: {transpose: true, flipX: true, flipY: true},
	8: {transpose: true, flipX: true},
}

func upright(stored *image.RGBA, orientation int) plain.Picture {
	o, size := orientations[orientation], stored.Rect.Size()
	shown := plain.Picture{Width: size.X, Height: size.Y}
	if o.transpose {
		shown.Width, shown.Height = size.Y, size.X
	}
	return shown.Map(func(x, y int) uint32 {
		if o.transpose {
			x, y = y, x
		}
		if o.flipX {
			x = size.X - 1 - x
		}
		if o.flipY {
			y = size.Y - 1 - y
		}
		return binary.LittleEndian.Uint32(stored.Pix[stored.PixOffset(x, y):])
	})
}
