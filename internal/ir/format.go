package ir

import (
	"strconv"
	"strings"
)

// The messages of Go's run-time panics, as formats for OpCheck. A bounds check reports the
// offending index first and its limit second; for an unsigned index, replace the first %d by %u.
const (
	IndexFault        = "runtime error: index out of range [%d]%[ with length %d%]"
	SliceLenFault     = "runtime error: slice bounds out of range [:%d]%[ with length %d%]"
	SliceCapFault     = "runtime error: slice bounds out of range [:%d]%[ with capacity %d%]"
	SliceLowFault     = "runtime error: slice bounds out of range [%d:%[%d%]]"
	Slice3LenFault    = "runtime error: slice bounds out of range [::%d]%[ with length %d%]"
	Slice3CapFault    = "runtime error: slice bounds out of range [::%d]%[ with capacity %d%]"
	Slice3HighFault   = "runtime error: slice bounds out of range [:%d:%[%d%]]"
	Slice3LowFault    = "runtime error: slice bounds out of range [%d:%[%d%]:]"
	SliceToArrayFault = "runtime error: cannot convert slice with length %d to array or pointer to array with length %d"
	DivideFault       = "runtime error: integer divide by zero"
	ShiftFault        = "runtime error: negative shift amount"
	NilFault          = "runtime error: invalid memory address or nil pointer dereference"
)

// Format expands the text of a check or a print. The verbs, and the operands that they take:
//
//	%d %u  an i64, signed or unsigned
//	%t     a bool
//	%f %g  an f32, an f64
//	%F %G  the same with a sign always, for an imaginary part
//	%s     two i64: an offset into pool and a length
//	%%     a percent sign
//
// What stands between %[ and %] is left out if the first verb was a negative %d.
func Format(format string, args []int64, pool string) string {
	var out strings.Builder
	used, negative, skipping := 0, false, false
	next := func() int64 {
		if used++; used > len(args) {
			return 0
		}
		return args[used-1]
	}
	for i := 0; i < len(format); i++ {
		piece := format[i : i+1]
		if piece == "%" && i+1 < len(format) {
			i++
			switch verb := format[i]; verb {
			case '[', ']':
				piece, skipping = "", verb == '[' && negative
			case 'd':
				n := next()
				negative = negative || used == 1 && n < 0
				piece = strconv.FormatInt(n, 10)
			case 'u':
				piece = strconv.FormatUint(uint64(next()), 10)
			case 't':
				piece = strconv.FormatBool(next() != 0)
			case 'f', 'F':
				piece = formatFloat(F32, next(), verb == 'F')
			case 'g', 'G':
				piece = formatFloat(F64, next(), verb == 'G')
			case 's':
				start := min(uint64(next()), uint64(len(pool)))
				piece = pool[start:]
				piece = piece[:min(uint64(next()), uint64(len(piece)))]
			}
		}
		if !skipping {
			out.WriteString(piece)
		}
	}
	return out.String()
}

func formatFloat(t *Type, bits int64, signed bool) string {
	s := strconv.FormatFloat(FloatValue(t, bits), 'g', -1, t.Bits())
	if signed && s[0] != '+' && s[0] != '-' {
		return "+" + s
	}
	return s
}
