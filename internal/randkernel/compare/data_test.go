package compare

import (
	"math"
	"reflect"
	"testing"
)

func TestDifference(t *testing.T) {
	type pair struct {
		A int8
		B [2]float32
	}
	nan, otherNaN := float32(math.NaN()), math.Float32frombits(0xffc00123)
	for _, c := range []struct {
		got, want pair
		text      string
	}{
		{pair{1, [2]float32{nan}}, pair{1, [2]float32{otherNaN}}, ""},
		{pair{1, [2]float32{nan}}, pair{1, [2]float32{2}}, "[0].B[0] is NaN, want 2"},
		{pair{}, pair{B: [2]float32{1: math.Float32frombits(1 << 31)}}, "[0].B[1] is 0, want -0"},
		{pair{A: -1}, pair{}, "[0].A is -1, want 0"},
	} {
		if text := difference(reflect.ValueOf([]pair{c.got}), reflect.ValueOf([]pair{c.want})); text != c.text {
			t.Errorf("got %q, want %q", text, c.text)
		}
	}
}
