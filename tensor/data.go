package tensor

import (
	"math"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
)

// Values waits, and returns the elements of x in row-major order, converted to T. It gives the stream's first error.
func Values[T Element](x *Tensor) ([]T, error) { return download[T]("Values", x) }

func download[T Element](op string, x *Tensor) (values []T, err error) {
	c := x.c
	c.untaped(func() *Tensor {
		var data weft.Slice[T]
		if c.refuse(op, x) == nil {
			data = elements[T](x.To(dtypeOf[T]()))
		}
		values, err = weft.Download(c.stream, data)
		return nil
	})
	return values, err
}

// Item waits, and returns the one element of x. With an error it returns NaN.
func (x *Tensor) Item() (float64, error) {
	if x.err == nil && x.len() != 1 {
		x = x.c.fail("Item", "shape %v has %d elements, and needs 1", x.shape, x.len())
	}
	values, err := download[float64]("Item", x)
	if err != nil {
		return math.NaN(), err
	}
	return values[0], nil
}

// Data returns the elements of x in row-major order, for a kernel to read. They are x's own unless it is a view with gaps
// or in another order, and then a copy that lasts as long as the step. T must be x's type.
func Data[T Element](x *Tensor) weft.Slice[T] {
	if refuseType[T]("Data", x) != nil {
		return weft.Slice[T]{}
	}
	return elements[T](x)
}

// Mutable is [Data] for a kernel to write; x must be contiguous. Call it before each write:
// it sets aside the old elements if an earlier operation or a gradient still needs them.
func Mutable[T Element](x *Tensor) weft.Slice[T] {
	if refuseType[T]("Mutable", x) != nil || x.refuseWrite("Mutable") != nil {
		return weft.Slice[T]{}
	}
	if !x.isDense() {
		x.c.fail("Mutable", "the view of shape %v and strides %v is not contiguous", x.shape, x.strides)
		return weft.Slice[T]{}
	}
	x.c.own(x.store)
	return elements[T](x)
}

func refuseType[T Element](op string, x *Tensor) *Tensor {
	if bad := x.c.refuse(op, x); bad != nil {
		return bad
	}
	if x.dtype != dtypeOf[T]() {
		return x.c.fail(op, "the tensor has %v, and not %v: convert it with To", x.dtype, dtypeOf[T]())
	}
	return nil
}

func (x *Tensor) refuseWrite(op string) *Tensor {
	switch {
	case x.untyped:
		return x.c.fail(op, "a Scalar is constant: use Full")
	case x.node != nil && x.node.backward != nil:
		return x.c.fail(op, "a gradient passes through the tensor, and would miss the write: use Where or Concat, or Detach it")
	case x.repeats() != 0:
		return x.c.fail(op, "the view of shape %v repeats its elements", x.shape)
	}
	return nil
}

// Set writes y, broadcast and converted, over the elements of x, which its views share. What was computed from x earlier
// does not change. No gradient passes through it, so it refuses a y that takes one, unless x is a parameter.
func (x *Tensor) Set(y *Tensor) {
	c := x.c
	if c.refuse("Set", x, y) != nil || x.refuseWrite("Set") != nil {
		return
	}
	if !broadcastsTo(y.shape, x.shape) {
		c.fail("Set", "shape %v does not broadcast to %v", y.shape, x.shape)
		return
	}
	if c.records(y) && (x.node == nil || x.node.param == nil) {
		c.fail("Set", "the source takes a gradient, which cannot pass through a write: use Stack or Concat, or Detach the source")
		return
	}
	c.untaped(func() *Tensor {
		src := y.To(x.dtype).view()
		if src.v != x.store.v && lib.Overlap(src.v.data, x.store.v.data) { // as two results of View may
			src = c.copyOf(src, x.dtype).whole()
			c.evaluate(src.v)
		}
		src.v.hold()
		defer src.v.release()
		if x.store.v.refs > 1 { // y may be all that reads x, and then x needs no copy
			c.evaluate(src.v)
		}
		c.own(x.store)
		c.write(x.view(), view{src.v, src.expand(x.shape)}, false)
		return nil
	})
}

// computed returns the memory of x from its first element on.
func computed[T Element](x *Tensor) weft.Slice[T] {
	x.c.evaluate(x.store.v)
	return weft.Reinterpret[T](x.view().bytes())
}

// elements is [Data] for an operand that has been checked. A nil one gives an empty slice.
func elements[T Element](x *Tensor) weft.Slice[T] {
	if x == nil {
		return weft.Slice[T]{}
	}
	if !x.isDense() {
		x = x.c.tensor(x.c.copyOf(x.view(), x.dtype))
	}
	return computed[T](x).Slice(0, x.len())
}
