package kernel

import "github.com/weft-gpu/weft/internal/simt"

const (
	warpSize = simt.WarpSize
	allLanes = 1<<warpSize - 1
)

// number is any integer or float type.
type number interface {
	atomicNumber | ~int8 | ~int16 | ~uint8 | ~uint16
}

// Ballot returns a mask whose bit i tells whether lane i of the warp passed true.
func Ballot(t Thread, p bool) uint32 { return uint32(scheduler(&t).Meet(simt.Ballot, vote(p), 0)) }

// Any reports whether some live lane of the warp passed true.
func Any(t Thread, p bool) bool { return Ballot(t, p) != 0 }

// All reports whether every live lane of the warp passed true.
func All(t Thread, p bool) bool { return !Any(t, !p) }

// Shuffle returns the v that the given lane passed, taking lane modulo 32. T is any integer or
// float type. In all the shuffles, a lane that has returned or that a partial warp lacks gives zero.
func Shuffle[T number](t Thread, v T, lane int) T { return shuffle(t, v, int32(lane&(warpSize-1))) }

// ShuffleUp returns the v of the lane that is delta below the caller's. If that is outside the
// warp, or delta is negative, it returns the caller's own v.
func ShuffleUp[T number](t Thread, v T, delta int) T { return shuffleUp(t, v, withinWarp(delta)) }

// ShuffleDown returns the v of the lane that is delta above the caller's. If that is outside the
// warp, or delta is negative, it returns the caller's own v.
func ShuffleDown[T number](t Thread, v T, delta int) T { return shuffleDown(t, v, withinWarp(delta)) }

// ShuffleXor returns the v of lane t.Lane()^mask. If that is outside the warp, it returns the
// caller's own v.
func ShuffleXor[T number](t Thread, v T, mask int) T { return shuffleXor(t, v, withinWarp(mask)) }

// withinWarp turns a step that takes every lane out of the warp into one that goes nowhere.
func withinWarp(step int) int32 {
	if uint(step) >= warpSize {
		return 0
	}
	return int32(step)
}

// WarpSum returns the sum of v over the warp. Every lane gets the same bits, and floats are added
// in the same order on every device.
func WarpSum[T number](t Thread, v T) T {
	// The conversion keeps the caller's multiplication from fusing into its own lane's sum alone.
	return warpReduce(t, T(v), func(a, b T) T { return a + b }) //nolint:unconvert // see above
}

// WarpMin returns the least v in the warp, as Go's min does. A lane that has returned counts as
// zero; the lanes that a partial warp lacks do not count.
func WarpMin[T number](t Thread, v T) T {
	return warpReduce(t, v, func(a, b T) T { return min(a, b) })
}

// WarpMax returns the greatest v in the warp, as Go's max does. A lane that has returned counts as
// zero; the lanes that a partial warp lacks do not count.
func WarpMax[T number](t Thread, v T) T {
	return warpReduce(t, v, func(a, b T) T { return max(a, b) })
}

func warpReduce[T number](t Thread, v T, combine func(a, b T) T) T {
	if Ballot(t, true) == allLanes {
		v = combine(v, shuffleXor(t, v, 16))
		v = combine(v, shuffleXor(t, v, 8))
		v = combine(v, shuffleXor(t, v, 4))
		v = combine(v, shuffleXor(t, v, 2))
		return combine(v, shuffleXor(t, v, 1))
	}
	// The butterfly needs every lane to pass partial results on.
	size := t.BlockDim()
	lanes := int32(min(size.X*size.Y*size.Z-t.Warp()*warpSize, warpSize))
	total := shuffle(t, v, 0)
	for lane := int32(1); lane < lanes; lane++ {
		total = combine(total, shuffle(t, v, lane))
	}
	return total
}
