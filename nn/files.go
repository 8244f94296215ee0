package nn

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/atomicfile"
	"github.com/weft-gpu/weft/internal/npy"
	"github.com/weft-gpu/weft/internal/safetensors"
	"github.com/weft-gpu/weft/tensor"
)

// WriteTensors waits, and writes a safetensors file, such as of a model's [State]. metadata may be nil.
// The file is replaced atomically: after an error or a crash, the old one is intact.
func WriteTensors(path string, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	var e encoder
	return writeForms(path, tensors, metadata, func(name string, w io.Writer) error { return e.write(w, tensors[name]) })
}

// writeForms takes the types and the shapes from the tensors, and the elements from write. Of one type, it goes by name.
func writeForms(path string, tensors map[string]*tensor.Tensor, metadata map[string]string, write func(name string, w io.Writer) error) error {
	var infos []safetensors.Info
	for _, name := range sortedNames(tensors) {
		x := tensors[name]
		if x == nil {
			return fmt.Errorf("cannot write %s: tensor %q is nil", path, name)
		}
		infos = append(infos, safetensors.Info{Name: name, DType: elementTypes[x.DType()].safetensors, Shape: x.Shape()})
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		return safetensors.Write(w, infos, metadata, func(i int, w io.Writer) error { return write(infos[i].Name, w) })
	})
}

// ReadTensors reads a safetensors file onto c's device, and waits. The tensors outlive every step, so free them when they have served.
// Integers of 8 or 16 bits, other than uint8, become int32, and uint32 becomes int64. Floats of under 16 bits are refused.
func ReadTensors(c *tensor.Context, path string) (map[string]*tensor.Tensor, error) {
	f, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tensors := map[string]*tensor.Tensor{}
	for _, t := range f.Tensors {
		x, err := readTensor(c, t)
		if err != nil {
			for _, x := range tensors {
				x.Free()
			}
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		tensors[t.Name] = x
	}
	return tensors, nil
}

func readTensor(c *tensor.Context, t safetensors.Tensor) (x *tensor.Tensor, err error) {
	d, err := decoderFor(string(t.DType))
	if err == nil {
		x, err = d.read(c, t.Shape, t.Data())
	}
	if err != nil {
		return nil, fmt.Errorf("tensor %q: %w", t.Name, err)
	}
	return x, nil
}

// ReadMetadata returns the metadata of a safetensors file. That of a checkpoint can say what model to build for it.
func ReadMetadata(path string) (map[string]string, error) {
	f, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Metadata, nil
}

// SetState copies tensors into those of the same names in a model's [State], and converts between the types of floats.
// If any is missing, left over, or of another shape or type, it changes nothing, and its error names them all.
// It ignores the num_batches_tracked of PyTorch's batch norms.
func SetState(model any, tensors map[string]*tensor.Tensor) error {
	state, given := State(model), map[string]form{}
	for name, x := range tensors {
		switch {
		case x == nil:
			return fmt.Errorf("tensor %q is nil", name)
		case state[name] != nil && state[name].Context() != x.Context():
			return fmt.Errorf("tensor %q belongs to another context than the model", name)
		case state[name] != nil || !strings.HasSuffix("."+name, ".num_batches_tracked"):
			given[name] = formOf(x)
		}
	}
	if err := compare(state, given); err != nil {
		return fmt.Errorf("the tensors do not fit the model:\n%w", err)
	}
	sources := map[string]*tensor.Tensor{}
	for name := range state { // a source may be in the model too, and a clone costs nothing until that is written
		sources[name] = tensors[name].Detach().Clone()
	}
	for _, name := range sortedNames(state) {
		state[name].Set(sources[name])
		sources[name].Free()
	}
	return nil
}

// A form is the type and the shape of a tensor, on the device or in a file.
type form struct {
	dtype safetensors.DType
	shape []int
}

func formOf(x *tensor.Tensor) form { return form{elementTypes[x.DType()].safetensors, x.Shape()} }

func (f form) String() string { return fmt.Sprintf("%s %v", f.dtype, f.shape) }

func (f form) fits(want form) bool {
	return slices.Equal(f.shape, want.shape) && (f.dtype == want.dtype || f.isFloat() && want.isFloat())
}

func (f form) isFloat() bool {
	return slices.Contains([]safetensors.DType{safetensors.F16, safetensors.BF16, safetensors.F32, safetensors.F64}, f.dtype)
}

// compare returns an error with a line for each difference between what is wanted and what is given.
func compare(wanted map[string]*tensor.Tensor, given map[string]form) error {
	var errs []error
	left := maps.Clone(given)
	for _, name := range sortedNames(wanted) {
		want := formOf(wanted[name])
		switch got, ok := given[name]; {
		case !ok:
			errs = append(errs, fmt.Errorf("%s is missing", name))
		case !got.fits(want):
			errs = append(errs, fmt.Errorf("%s is %v, and should be %v", name, got, want))
		}
		delete(left, name)
	}
	for _, name := range sortedNames(left) {
		errs = append(errs, fmt.Errorf("%s is left over", name))
	}
	return errors.Join(errs...)
}

// ReadNPY reads one of NumPy's .npy files as [ReadTensors] would. It takes either byte order and either order of indices.
func ReadNPY(c *tensor.Context, path string) (*tensor.Tensor, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	x, err := readNPY(c, f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return x, nil
}

func readNPY(c *tensor.Context, f *os.File) (*tensor.Tensor, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	a, data, err := npy.Open(f, info.Size())
	if err != nil {
		return nil, err
	}
	d, err := decoderFor(string(a.DType))
	if err != nil {
		return nil, err
	}
	return d.read(c, a.Shape, data)
}

// WriteNPY waits, and writes x as a .npy file, atomically. NumPy has no bfloat16, so that is written as float32.
func WriteNPY(path string, x *tensor.Tensor) (err error) {
	x.Context().Step(func() {
		if x.DType() == tensor.BFloat16 {
			x = x.Detach().To(tensor.Float32)
		}
		err = atomicfile.Write(path, func(w io.Writer) error {
			if err := npy.WriteHeader(w, elementTypes[x.DType()].npy, x.Shape()); err != nil {
				return err
			}
			return new(encoder).write(w, x)
		})
	})
	return err
}
