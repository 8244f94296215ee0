package main

import (
	"cmp"
	"fmt"
	"math"

	"github.com/weft-gpu/weft/bench/data"
)

// checkSamples compares samples of one side's output with plain Go's.
func (b benchmark) checkSamples(got []uint64, want []float64) error {
	if err := compare(fromBits(got), want, b.tolerance, b.outliers); err != nil {
		return fmt.Errorf("the samples differ from plain Go's: %w", err)
	}
	return nil
}

// checkSums compares the two sides' sums, which cover the elements between the samples.
func (b benchmark) checkSums(weft, peer []uint64) error {
	outliers := 0.0
	if len(weft) < data.Lanes { // each sum is one element, so no outlier is averaged away
		outliers = b.outliers
	}
	// Either side may be off by the tolerance.
	if err := compare(fromBits(weft), fromBits(peer), 2*b.tolerance, 2*outliers); err != nil {
		return fmt.Errorf("the sums of Weft's output differ from the peer's: %w", err)
	}
	return nil
}

// compare measures each error against the wanted value or, if that is greater, their mean magnitude.
// A NaN or an infinity on either side always fails.
func compare(got, want []float64, tolerance, outliers float64) error {
	if len(got) != len(want) {
		return fmt.Errorf("there are %d, want %d", len(got), len(want))
	}
	scale := sumOf(0, len(want), func(i int) float64 { return math.Abs(want[i]) }) / float64(len(want))
	var first error
	wrong := 0
	for i := range want {
		difference := math.Abs(got[i] - want[i])
		finite := difference <= math.MaxFloat64
		if finite && difference <= tolerance*max(math.Abs(want[i]), scale) {
			continue
		}
		mismatch := fmt.Errorf("number %d of %d is %.10g, want %.10g", i, len(want), got[i], want[i])
		if !finite {
			return mismatch
		}
		first = cmp.Or(first, mismatch)
		wrong++
	}
	if float64(wrong) > outliers*float64(len(want)) {
		return fmt.Errorf("%w (%d are wrong)", first, wrong)
	}
	return nil
}

func toBits(values []float64) []uint64 {
	bits := make([]uint64, len(values))
	for i, v := range values {
		bits[i] = math.Float64bits(v)
	}
	return bits
}

func fromBits(bits []uint64) []float64 {
	values := make([]float64, len(bits))
	for i, b := range bits {
		values[i] = math.Float64frombits(b)
	}
	return values
}
