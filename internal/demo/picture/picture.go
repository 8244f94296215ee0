// Package picture reads photographs into the demo's pixels, and writes pixels as PNG files.
package picture

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/draw"
	_ "image/gif" // registers the format
	_ "image/jpeg"
	"image/png"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/weft-gpu/weft/internal/demo/plain"
)

// maxPixels bounds the memory that a few bytes of header can ask for.
const maxPixels = 128_000_000

// Load reads a PNG, a JPEG or the first frame of a GIF, and turns it upright.
func Load(path string) (plain.Picture, error) {
	file, err := os.Open(path)
	if err != nil {
		return plain.Picture{}, err
	}
	defer file.Close()
	p, err := decode(bufio.NewReader(file))
	if err != nil {
		return p, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func decode(r *bufio.Reader) (none plain.Picture, err error) {
	if _, err := r.Peek(1); errors.Is(err, io.EOF) {
		return none, errors.New("the file is empty")
	} else if err != nil {
		return none, withoutPath(err)
	}
	var header bytes.Buffer
	config, format, err := image.DecodeConfig(io.TeeReader(r, &header))
	switch {
	case errors.Is(err, image.ErrFormat):
		return none, errors.New("not a PNG, JPEG or GIF image")
	case err != nil:
		return none, unreadable(format, err)
	case config.Width <= 0 || config.Height <= 0:
		return none, fmt.Errorf("the image has no pixels: it is %d×%d", config.Width, config.Height)
	case config.Width > maxPixels/config.Height:
		return none, fmt.Errorf("the image is too large: it is %d×%d, and the limit is %d megapixels",
			config.Width, config.Height, maxPixels/1_000_000)
	}
	turn := orientation(header.Bytes())
	decoded, _, err := image.Decode(io.MultiReader(&header, r))
	if err != nil {
		return none, unreadable(format, err)
	}

	// A GIF's first frame may cover only a part of the picture.
	canvas := image.NewRGBA(image.Rect(0, 0, config.Width, config.Height))
	draw.Draw(canvas, decoded.Bounds(), decoded, decoded.Bounds().Min, draw.Src)
	return upright(canvas, turn), nil
}

func unreadable(format string, err error) error {
	return fmt.Errorf("the %s image is cut short, damaged or of an unsupported kind: %w", strings.ToUpper(format), err)
}

// withoutPath strips the file name from an error that gets a better one in front of it.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// CheckOutput reports why Save would fail at path, or would replace the file input.
func CheckOutput(path, input string) error {
	if existing, err := os.Stat(path); err == nil {
		if original, err := os.Stat(input); err == nil && os.SameFile(existing, original) {
			return fmt.Errorf("cannot write %s: that is the photo itself; name another file with -o", path)
		}
		if !existing.Mode().IsRegular() {
			return fmt.Errorf("cannot write %s: it is a folder or a device, not a file", path)
		}
	}
	if !strings.EqualFold(filepath.Ext(path), ".png") {
		return fmt.Errorf("cannot write %q: the picture is a PNG, so its name must end in .png", path)
	}
	probe, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Save writes p as a PNG. The file at path is replaced all at once or not at all.
func Save(path string, p plain.Picture) error {
	canvas := image.NewRGBA(image.Rect(0, 0, p.Width, p.Height))
	for i, pixel := range p.Pix {
		binary.LittleEndian.PutUint32(canvas.Pix[4*i:], pixel)
	}
	file, err := createBeside(path)
	if err != nil {
		return err
	}
	err = errors.Join(png.Encode(file, canvas), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot write %s: %w", path, err), os.Remove(file.Name()))
	}
	return nil
}

// createBeside is os.CreateTemp in path's folder, but with an ordinary file's permissions.
func createBeside(path string) (*os.File, error) {
	name := filepath.Join(filepath.Dir(path), ".weft-"+rand.Text())
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, withoutPath(err))
	}
	return file, nil
}
