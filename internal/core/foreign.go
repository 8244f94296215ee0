package core

import (
	"errors"
	"reflect"

	"github.com/weft-gpu/weft/internal/device"
)

// Blocks returns the shape of a launch of a kernel that Weft did not compile. The grid of an empty one is zero.
func (c *Config) Blocks() (grid, block [3]int, err error) {
	if err = c.check(); err == nil && (c.over || c.blocks) {
		err = errors.New("only Weft's own kernels can run with Over or Blocks: use Grid or Cover")
	}
	return c.grid, c.block, err
}

// Scratch returns n elements that are not zeroed.
func Scratch[T any](s *Stream, op string, n int) Slice[T] {
	return allocate[T](s, n, request{op: op, place: device.OnDevice})
}

// DeviceOf returns the device of x, or nil for the zero Slice.
func DeviceOf[T any](x Slice[T]) *Device {
	if x.h == nil {
		return nil
	}
	return x.h.dev
}

// HoldsPointers tells whether a value of type t refers to other memory.
func HoldsPointers(t reflect.Type) bool { return pointerIn(t) != nil }
