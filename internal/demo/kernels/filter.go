package kernels

import "github.com/weft-gpu/weft/kernel"

// A pixel is a uint32: red in the low byte, then green, blue and alpha, with the colours
// multiplied by alpha. A picture is its rows, one after another.

func unpack(p uint32) (r, g, b, a uint32) {
	return p & 0xff, p >> 8 & 0xff, p >> 16 & 0xff, p >> 24
}

func pack(r, g, b, a uint32) uint32 {
	return r | g<<8 | b<<16 | a<<24
}

// nearest returns the pixel at (x, y), or the closest one if that is outside the picture.
func nearest(picture []uint32, width, height, x, y int) uint32 {
	x = min(max(x, 0), width-1)
	y = min(max(y, 0), height-1)
	return picture[y*width+x]
}

// Blur smooths src with a 5×5 Gaussian, with one thread for each pixel.
//
//weft:kernel
func Blur(t kernel.Thread, dst, src []uint32, width, height int) {
	weights := [5]uint32{1, 4, 6, 4, 1}
	x, y := t.Global2()
	var red, green, blue, alpha uint32
	for j := range 5 {
		for i := range 5 {
			r, g, b, a := unpack(nearest(src, width, height, x+i-2, y+j-2))
			w := weights[j] * weights[i]
			red += w * r
			green += w * g
			blue += w * b
			alpha += w * a
		}
	}
	dst[y*width+x] = pack((red+128)/256, (green+128)/256, (blue+128)/256, (alpha+128)/256)
}

// Edges draws dark lines where the Sobel operator finds that src's brightness changes quickly,
// with one thread for each pixel.
//
//weft:kernel
func Edges(t kernel.Thread, dst, src []uint32, width, height int) {
	x, y := t.Global2()
	brightness := func(dx, dy int) int32 {
		r, g, b, _ := unpack(nearest(src, width, height, x+dx, y+dy))
		return int32((77*r + 150*g + 29*b) / 256)
	}
	nw, n, ne := brightness(-1, -1), brightness(0, -1), brightness(1, -1)
	w, e := brightness(-1, 0), brightness(1, 0)
	sw, s, se := brightness(-1, 1), brightness(0, 1), brightness(1, 1)
	across := (ne + 2*e + se) - (nw + 2*w + sw)
	down := (sw + 2*s + se) - (nw + 2*n + ne)
	slope := max(across, -across) + max(down, -down)

	keep := uint32(min(max(288-2*slope, 32), 256)) // in 256ths; gentle slopes stay as they are
	r, g, b, a := unpack(src[y*width+x])
	dst[y*width+x] = pack(r*keep/256, g*keep/256, b*keep/256, a)
}
