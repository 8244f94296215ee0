package main

import (
	"bytes"
	"fmt"
	"image/color"
	"log"
	"math"
	"os"
	"slices"

	"github.com/weft-gpu/weft/examples/internal/command"
	"github.com/weft-gpu/weft/examples/internal/photo"
	"github.com/weft-gpu/weft/examples/internal/rows"
)

const (
	mostMetres = 1e5
	jpegBlack  = 24 // of 255: at the usual qualities, JPEG's ripples seldom lift black above this
)

// A grid has a number for each cell, in rows from north to south.
type grid struct {
	width, height int
	values        []float32
}

func newGrid(width, height int, at func(x, y int) float64) grid {
	g := grid{width, height, make([]float32, width*height)}
	for i := range g.values {
		g.values[i] = float32(at(i%width, i/width))
	}
	return g
}

func (g grid) at(x, y int) float64 { return float64(g.values[y*g.width+x]) }

// walled returns the values with a border around them.
func (g grid) walled() []float32 {
	all := slices.Repeat([]float32{wall}, (g.width+2)*(g.height+2))
	for y := range g.height {
		copy(all[(y+1)*(g.width+2)+1:], g.values[y*g.width:][:g.width])
	}
	return all
}

// readGrid reads a table of metres, or a picture whose greys rise from 0 to white. Black has a value of its own.
func readGrid(path string, black, white float64) (grid, error) {
	if slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp"}, command.Format(path)) {
		return readPicture(path, black, white)
	}
	table, err := rows.Read(path)
	if err != nil {
		return grid{}, err
	}
	if i := slices.IndexFunc(table.Values, func(x float64) bool { return math.Abs(x) > mostMetres }); i >= 0 {
		return grid{}, fmt.Errorf("%s:%d: %v is beyond ±%v metres", path, table.Lines[i/table.Width], table.Values[i], mostMetres)
	}
	return newGrid(table.Width, table.Len(), func(x, y int) float64 { return table.Row(y)[x] }), nil
}

func readPicture(path string, black, white float64) (grid, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return grid{}, err
	}
	p, err := photo.Decode(path, data)
	if err != nil {
		return grid{}, err
	}
	size, o := p.Bounds().Size(), p.Orientation
	if o.Transpose {
		size.X, size.Y = size.Y, size.X
	}
	darkest := uint16(0)
	if black != 0 && bytes.HasPrefix(data, []byte("\xff\xd8")) {
		darkest = jpegBlack * 0x101
		log.Printf("%s: greys up to %d of 255 are taken for land, since JPEG does not keep black exact; a PNG does", path, jpegBlack)
	}
	return newGrid(size.X, size.Y, func(x, y int) float64 {
		if o.FlipX {
			x = size.X - 1 - x
		}
		if o.FlipY {
			y = size.Y - 1 - y
		}
		if o.Transpose {
			x, y = y, x
		}
		grey := color.Gray16Model.Convert(p.At(p.Bounds().Min.X+x, p.Bounds().Min.Y+y)).(color.Gray16)
		if grey.Y <= darkest {
			return black
		}
		return white * float64(grey.Y) / math.MaxUint16
	}), nil
}
