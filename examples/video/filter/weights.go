package filter

import (
	"math"

	"github.com/weft-gpu/weft"
)

// An axis resizes a row or a column: each sample of the result is a weighted sum of neighbours in the source.
type axis struct {
	First   []uint32  // for each result, the first of those
	Weights []float32 // the first weight of every result, then the second, and so on, so that a warp reads them together
}

// planeAxis is for a plane that has a sample for 1<<shift pixels. If the frame's side stays as it is, each sample is
// repeated, so that the mean of its pixels gives it back. Interpolation would blur Cb and Cr.
func planeAxis(s *weft.Stream, samples, from, to, shift int) (_ axisArgs, taps int) {
	if from != to {
		return newAxis(s, samples, to)
	}
	first, weights := make([]uint32, to), make([]float32, to)
	for i := range to {
		first[i], weights[i] = uint32(i>>shift), 1
	}
	return axisArgs{weft.Upload(s, first), weft.Upload(s, weights)}, 1
}

// newAxis folds the two steps of scikit-image's resize into one set of weights: a Gaussian blur against aliasing,
// and linear interpolation. taps is the number of weights for each result.
func newAxis(s *weft.Stream, from, to int) (_ axisArgs, taps int) {
	scale := float64(from) / float64(to)
	blur := gaussian(max(0, (scale-1)/2))
	radius := len(blur) / 2
	if taps = min(len(blur)+1, from); from == to {
		taps = 1
	}
	first, weights := make([]uint32, to), make([]float32, taps*to)
	for i := range to {
		centre := (float64(i)+0.5)*scale - 0.5
		left := int(math.Floor(centre))
		start := min(max(left-radius, 0), from-taps)
		first[i] = uint32(start)
		for side, share := range [2]float64{float64(left+1) - centre, centre - float64(left)} {
			for k, weight := range blur {
				if share > 0 {
					at := mirror(mirror(left+side, from)+k-radius, from)
					weights[(at-start)*to+i] += float32(share * weight)
				}
			}
		}
	}
	return axisArgs{weft.Upload(s, first), weft.Upload(s, weights)}, taps
}

// gaussian returns weights that add up to 1, as far as four deviations.
func gaussian(sigma float64) []float64 {
	radius := int(4*sigma + 0.5)
	if radius == 0 {
		return []float64{1}
	}
	weights, sum := make([]float64, 2*radius+1), 0.0
	for i := range weights {
		x := float64(i-radius) / sigma
		weights[i] = math.Exp(-x * x / 2)
		sum += weights[i]
	}
	for i := range weights {
		weights[i] /= sum
	}
	return weights
}

// mirror reflects i about the first and the last of n samples, until it lies among them.
func mirror(i, n int) int {
	period := max(2*n-2, 1)
	i = max(i, -i) % period
	return min(i, period-i)
}
