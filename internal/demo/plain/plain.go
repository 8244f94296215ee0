// Package plain computes, without Weft, what the demo's kernels should. It shares no code with
// them, so that it can check them.
package plain

// Add sets c to a + b.
func Add(c, a, b []float32) {
	for i := range c {
		c[i] = a[i] + b[i]
	}
}

// Sum returns the sum of x.
func Sum(x []float32) float64 {
	var sum float64
	for _, v := range x {
		sum += float64(v)
	}
	return sum
}

// Matmul sets c to the product of the n×n matrices a and b, in the order that suits a CPU's cache.
func Matmul(c, a, b []float32, n int) {
	clear(c)
	for i := range n {
		row := c[i*n:][:n]
		for k, scale := range a[i*n:][:n] {
			for j, v := range b[k*n:][:n] {
				row[j] += scale * v
			}
		}
	}
}

// A Picture is rows of pixels: red in the low byte, then green, blue and alpha, with the colours
// multiplied by alpha.
type Picture struct {
	Pix           []uint32
	Width, Height int
}

func (p Picture) at(x, y int) uint32 {
	return p.Pix[max(0, min(y, p.Height-1))*p.Width+max(0, min(x, p.Width-1))]
}

// Blurred returns the pixel at (x, y) of p after a 5×5 Gaussian blur.
func (p Picture) Blurred(x, y int) uint32 {
	weights := [...]uint32{1, 4, 6, 4, 1}
	// A channel's sum fits 16 bits, so two channels share a word.
	const alternate, half = 0x00ff00ff, 0x00800080
	even, odd := uint32(half), uint32(half)
	for j, down := range weights {
		for i, across := range weights {
			pixel := p.at(x+i-2, y+j-2)
			even += down * across * (pixel & alternate)
			odd += down * across * (pixel >> 8 & alternate)
		}
	}
	return even>>8&alternate | odd&^alternate
}

// Outlined returns the pixel at (x, y) of p, darkened by the Sobel gradient there.
func (p Picture) Outlined(x, y int) uint32 {
	var across, down int
	for dy := -1; dy <= 1; dy++ {
		for dx := -1; dx <= 1; dx++ {
			pixel := p.at(x+dx, y+dy)
			luma := (77*int(uint8(pixel)) + 150*int(uint8(pixel>>8)) + 29*int(uint8(pixel>>16))) >> 8
			across += dx * (2 - dy*dy) * luma
			down += dy * (2 - dx*dx) * luma
		}
	}
	slope := max(across, -across) + max(down, -down)
	keep := uint32(256 - 2*max(0, min(slope-16, 112)))
	pixel := p.at(x, y)
	out := pixel & 0xff000000
	for shift := 0; shift < 24; shift += 8 {
		out |= (pixel >> shift & 0xff) * keep >> 8 << shift
	}
	return out
}

// Map returns a picture of p's size whose pixels come from f.
func (p Picture) Map(f func(x, y int) uint32) Picture {
	p.Pix = make([]uint32, p.Width*p.Height)
	for y := range p.Height {
		for x := range p.Width {
			p.Pix[y*p.Width+x] = f(x, y)
		}
	}
	return p
}
