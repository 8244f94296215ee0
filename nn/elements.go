package nn

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/npy"
	"github.com/weft-gpu/weft/internal/safetensors"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/tensor"
)

// An elementType gives a tensor's elements as bytes, and has their type's names in files.
type elementType struct {
	zero          any
	size          int
	data, mutable func(*tensor.Tensor) weft.Slice[byte]
	safetensors   safetensors.DType
	npy           npy.DType
}

var elementTypes = [...]elementType{
	tensor.Float32:  describe[float32](safetensors.F32, npy.Float32),
	tensor.Float64:  describe[float64](safetensors.F64, npy.Float64),
	tensor.BFloat16: describe[kernel.BFloat16](safetensors.BF16, ""),
	tensor.Float16:  describe[kernel.Float16](safetensors.F16, npy.Float16),
	tensor.Int32:    describe[int32](safetensors.I32, npy.Int32),
	tensor.Int64:    describe[int64](safetensors.I64, npy.Int64),
	tensor.Uint8:    describe[uint8](safetensors.U8, npy.Uint8),
	tensor.Bool:     describe[bool](safetensors.Bool, npy.Bool),
}

func describe[T tensor.Element](s safetensors.DType, n npy.DType) elementType {
	return elementType{
		zero: *new(T), size: lib.SizeOf[T](), safetensors: s, npy: n,
		data:    func(x *tensor.Tensor) weft.Slice[byte] { return weft.Reinterpret[byte](tensor.Data[T](x)) },
		mutable: func(x *tensor.Tensor) weft.Slice[byte] { return weft.Reinterpret[byte](tensor.Mutable[T](x)) },
	}
}

// A decoder fills a new tensor of its type with a file's elements.
type decoder struct {
	dtype tensor.DType
	fill  func(x *tensor.Tensor, r io.Reader) error
}

// decoderFor takes the name of a type in either format. Integers that tensors lack are widened.
func decoderFor(name string) (decoder, error) {
	switch name {
	case string(safetensors.I8), string(npy.Int8):
		return decoder{tensor.Int32, widen[int8, int32]}, nil
	case string(safetensors.I16), string(npy.Int16):
		return decoder{tensor.Int32, widen[int16, int32]}, nil
	case string(safetensors.U16), string(npy.Uint16):
		return decoder{tensor.Int32, widen[uint16, int32]}, nil
	case string(safetensors.U32), string(npy.Uint32):
		return decoder{tensor.Int64, widen[uint32, int64]}, nil
	case string(safetensors.Bool), string(npy.Bool):
		return decoder{tensor.Bool, loadBools}, nil
	}
	for dtype, t := range elementTypes {
		if name == string(t.safetensors) || name == string(t.npy) {
			return decoder{tensor.DType(dtype), load}, nil
		}
	}
	return decoder{}, fmt.Errorf("tensors have no type like %s", name)
}

// maxAxes is package tensor's limit. A file that goes beyond it must not fail the stream.
const maxAxes = 8

// read returns a tensor that outlives its step.
func (d decoder) read(c *tensor.Context, shape []int, r io.Reader) (*tensor.Tensor, error) {
	if len(shape) > maxAxes {
		return nil, fmt.Errorf("shape %v has %d axes, and a tensor has up to %d", shape, len(shape), maxAxes)
	}
	x := c.Empty(d.dtype, shape...).Keep()
	err := d.fill(x, r)
	if err == nil {
		err = c.Stream().Sync()
	}
	if err != nil {
		x.Free()
		return nil, err
	}
	return x, nil
}

func load(x *tensor.Tensor, r io.Reader) error {
	return weft.Load(x.Context().Stream(), elementTypes[x.DType()].mutable(x), r)
}

// loadBools takes any byte but 0 as true, since kernels count on 0 and 1.
func loadBools(x *tensor.Tensor, r io.Reader) (err error) {
	x.Context().Step(func() {
		bytes := x.Context().Empty(tensor.Uint8, x.Shape()...)
		err = load(bytes, r)
		x.Set(bytes)
	})
	return err
}

// piece bounds the elements, or the bytes, that the host holds at a time.
const piece = 4 << 20

func widen[Narrow int8 | int16 | uint16 | uint32, Wide int32 | int64](x *tensor.Tensor, r io.Reader) error {
	dst := tensor.Mutable[Wide](x)
	narrow, wide := make([]Narrow, min(dst.Len(), piece)), make([]Wide, min(dst.Len(), piece))
	for lo := 0; lo < dst.Len(); lo += piece {
		n := min(piece, dst.Len()-lo)
		if err := binary.Read(r, binary.LittleEndian, narrow[:n]); err != nil {
			return err
		}
		for i, v := range narrow[:n] {
			wide[i] = Wide(v)
		}
		weft.CopyIn(x.Context().Stream(), dst.Slice(lo, lo+n), wide[:n])
	}
	return nil
}

// An encoder writes tensors' elements through one buffer.
type encoder struct{ buffer []byte }

func (e *encoder) write(w io.Writer, x *tensor.Tensor) (err error) {
	c := x.Context()
	c.Step(func() {
		src := elementTypes[x.DType()].data(x)
		if need := min(src.Len(), piece); len(e.buffer) < need {
			e.buffer = make([]byte, need)
		}
		err = c.Stream().Sync()
		for lo := 0; lo < src.Len() && err == nil; lo += piece {
			host := e.buffer[:min(piece, src.Len()-lo)]
			if err = weft.CopyOut(c.Stream(), host, src.Slice(lo, lo+len(host))); err == nil {
				_, err = w.Write(host)
			}
		}
	})
	return err
}
