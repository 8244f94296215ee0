// Package filter resizes frames, denoises them and adjusts their colour, in that order, on the device.
package filter

import (
	"math"

	"github.com/weft-gpu/weft"
)

// Settings say what to do with each frame.
type Settings struct {
	Width, Height int
	Denoise       float64 // the difference between levels, which run from 0 to 1, that still passes for noise; 0 is off
	Saturation    float64 // 0 is grey, and 1 changes nothing
	Gamma         float64 // the power to which each level is raised
}

// A Filter works on frames of one format, one at a time.
type Filter struct {
	In, Out Format

	job          job
	down, across [2]axisArgs // for whole planes, and for those of Cb and Cr
	downTaps     [2]int
	between      weft.Slice[float32] // the planes at their new height
}

// New queues the making of a filter on s, which keeps any failure.
func New(s *weft.Stream, in Format, settings Settings) *Filter {
	f := &Filter{In: in, Out: in}
	f.Out.Width, f.Out.Height = settings.Width, settings.Height
	white := 1.0
	if settings.Denoise > 0 { // the weights are a Gaussian of the mean square over three channels
		white = math.Sqrt(math.Log2E/(2*3)) / max(settings.Denoise, 1e-9)
	}
	f.job = job{
		To: f.Out.planes(), ShiftX: in.ShiftX, ShiftY: in.ShiftY, Grey: in.Space == Grey, Alpha: in.Alpha, Denoise: settings.Denoise > 0,
		Peak: float32(in.peak()), White: float32(white), Saturation: float32(settings.Saturation), Gamma: float32(settings.Gamma),
	}
	f.job.ToRGB, f.job.FromRGB = in.transforms(white)

	// Cb and Cr go straight to the full new size, which spares a step that would only enlarge them.
	between := in
	between.Height, between.ShiftY = settings.Height, 0
	f.job.From = between.planes()
	f.between = weft.MakeUninit[float32](s, max(f.job.From[2].end(), f.job.From[3].end()))
	for i, taps := range []*int{&f.job.Taps, &f.job.ChromaTaps} {
		p := in.planes()[i]
		f.down[i], f.downTaps[i] = planeAxis(s, p.Height, in.Height, settings.Height, i*in.ShiftY)
		f.across[i], *taps = planeAxis(s, p.Width, in.Width, settings.Width, i*in.ShiftX)
	}
	return f
}

// Apply queues the filtering of src, a frame in the format f.In, into dst.
func (f *Filter) Apply(s *weft.Stream, dst, src weft.Slice[byte]) {
	if f.In.Bits > 8 {
		apply(f, s, weft.Reinterpret[uint16](dst), weft.Reinterpret[uint16](src))
	} else {
		apply(f, s, dst, src)
	}
}

func apply[T sample](f *Filter, s *weft.Stream, dst, src weft.Slice[T]) {
	planes := f.In.planes()
	opacity := src.Slice(planes[3].Start, planes[3].end())
	for i, p := range planes {
		if i > 0 && p == planes[0] {
			continue
		}
		kind, to := [4]int{0, 1, 1, 0}[i], f.job.From[i]
		launchResizeColumns(s, weft.Over(to.Width, to.Height), f.between.Slice(to.Start, to.end()), src.Slice(p.Start, p.end()),
			opacity, f.down[kind], p, f.downTaps[kind], f.In.Alpha && i < 3)
	}
	tiles := weft.Dim{X: (f.Out.Width + tileSide - 1) / tileSide, Y: (f.Out.Height + tileSide - 1) / tileSide}
	launchFinish(s, weft.Grid(tiles, weft.Dim{X: tileSide, Y: tileSide / tileRows}), dst, f.between, f.across[0], f.across[1], f.job)
}

// Free gives back the filter's memory, once the work that uses it is done.
func (f *Filter) Free() {
	f.between.Free()
	for _, a := range append(f.down[:], f.across[:]...) {
		a.First.Free()
		a.Weights.Free()
	}
}
