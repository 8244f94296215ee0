package nn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/gradient"
	"github.com/weft-gpu/weft/internal/safetensors"
	"github.com/weft-gpu/weft/tensor"
)

// The names in a checkpoint that are not the user's. docs/checkpoints.md describes the format.
const (
	ownPrefix       = "weft."
	optimizerPrefix = ownPrefix + "optimizer."
	outsidePrefix   = optimizerPrefix + "param."
	generatorName   = ownPrefix + "generator"
	lossScaleName   = "loss_scale"
	streakName      = "growth_tracker"
	generatorsKey   = ownPrefix + "generators"
	stepKey         = ownPrefix + "step"
	versionKey      = ownPrefix + "checkpoint"
	version         = "1"
)

// A Checkpoint is what a run needs in order to resume. Its file also has the state of the context's random numbers.
//
// If the optimiser has a Group, all its ranks call Save and Load, rank 0 alone uses the file, and an error on any is one on all.
// The file suits any number of ranks, sharded or not.
type Checkpoint struct {
	// Model has its [State] saved under those names, so PyTorch can load the file as a state_dict.
	Model any
	// Optimizer may be nil. Its state is saved, with any parameters that the Model lacks, and its settings are not.
	Optimizer *Optimizer
	// Step is for you to count.
	Step int
	// Metadata is for you too. Keys that start with "weft." are taken.
	Metadata map[string]string
}

// Save waits, and writes one safetensors file. That is replaced atomically: after an error or a crash, the old one is intact.
func (k *Checkpoint) Save(path string) error {
	tensors, c, err := k.tensors()
	metadata, refused := k.metadata()
	err = cmp.Or(err, refused)
	r := k.replica()
	if r != nil {
		err = r.compare("Save", tensors, err)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	c.Step(func() {
		if tensors[generatorName] = generatorOf(c); r != nil {
			err = r.save(path, c, tensors, metadata)
		} else {
			err = WriteTensors(path, tensors, metadata)
		}
	})
	return err
}

func (k *Checkpoint) metadata() (map[string]string, error) {
	metadata := map[string]string{versionKey: version, stepKey: strconv.Itoa(k.Step)}
	for _, key := range sortedNames(k.Metadata) {
		if strings.HasPrefix(key, ownPrefix) {
			return nil, fmt.Errorf("the key %q starts with %q, which checkpoints use", key, ownPrefix)
		}
		metadata[key] = k.Metadata[key]
	}
	return metadata, nil
}

// replica returns nil without other ranks.
func (k *Checkpoint) replica() *replica {
	if k.Optimizer == nil {
		return nil
	}
	return k.Optimizer.replica
}

// Load reads a file from Save into the model and the optimiser that k has, sets its other fields, and waits.
// Without an optimiser it ignores the file's. It first compares as [SetState] does, and changes nothing if anything differs.
// If there is no such file, the error wraps [io/fs.ErrNotExist].
func (k *Checkpoint) Load(path string) error {
	if r := k.replica(); r != nil {
		return k.loadTogether(r, path)
	}
	f, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	tensors, c, err := k.tensors()
	if err == nil {
		c.Step(func() {
			tensors[generatorName] = generatorOf(c)
			err = k.load(f, tensors)
		})
	}
	if err != nil {
		return fmt.Errorf("cannot load %s: %w", path, err)
	}
	return nil
}

// check compares a file with the tensors that it is to fill.
func (k *Checkpoint) check(f *safetensors.File, tensors map[string]*tensor.Tensor) error {
	switch v := f.Metadata[versionKey]; v {
	case version:
	case "":
		return errors.New("it is no checkpoint: use ReadTensors and SetState for plain weights")
	default:
		return fmt.Errorf("it has version %q of the format, and this Weft reads version %s", v, version)
	}
	if _, err := strconv.Atoi(f.Metadata[stepKey]); err != nil {
		return fmt.Errorf("its step is %q, and no integer", f.Metadata[stepKey])
	}
	given := map[string]form{}
	for _, t := range f.Tensors {
		ignored := k.Optimizer == nil && strings.HasPrefix(t.Name, optimizerPrefix) || tensors[t.Name] == nil && isOptional(t.Name)
		if !ignored {
			given[t.Name] = form{t.DType, t.Shape}
		}
	}
	if err := compare(without(tensors, absent(f, tensors)), given); err != nil {
		return fmt.Errorf("it does not fit the model or the optimiser:\n%w", err)
	}
	return nil
}

// isOptional reports whether a tensor may be in only one of a file and its run, as when float16 gives way to bfloat16.
func isOptional(name string) bool {
	return name == optimizerPrefix+lossScaleName || name == optimizerPrefix+streakName || strings.HasPrefix(name, outsidePrefix)
}

// absent returns the names of the optional tensors that a file lacks.
func absent(f *safetensors.File, tensors map[string]*tensor.Tensor) []string {
	return slices.DeleteFunc(sortedNames(tensors), func(name string) bool {
		return !isOptional(name) || slices.ContainsFunc(f.Tensors, func(t safetensors.Tensor) bool { return t.Name == name })
	})
}

func without(tensors map[string]*tensor.Tensor, names []string) map[string]*tensor.Tensor {
	rest := maps.Clone(tensors)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

func (k *Checkpoint) load(f *safetensors.File, tensors map[string]*tensor.Tensor) error {
	if err := k.check(f, tensors); err != nil {
		return err
	}
	for _, t := range f.Tensors {
		if dst := tensors[t.Name]; dst != nil {
			x, err := readTensor(dst.Context(), t)
			if err != nil {
				return err
			}
			dst.Set(x)
			x.Free()
		}
	}
	if err := tensors[generatorName].Context().Stream().Sync(); err != nil {
		return err
	}
	k.setFields(f.Metadata)
	return nil
}

// setFields takes the metadata of a file that has been checked.
func (k *Checkpoint) setFields(metadata map[string]string) {
	k.Step, _ = strconv.Atoi(metadata[stepKey])
	k.Metadata = maps.Clone(metadata)
	maps.DeleteFunc(k.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, ownPrefix) })
}

// tensors returns those of the model and the optimiser, and their context.
func (k *Checkpoint) tensors() (map[string]*tensor.Tensor, *tensor.Context, error) {
	tensors := State(k.Model)
	if _, err := contextOf(k.Model, tensors); err != nil {
		return nil, nil, err
	}
	for _, name := range sortedNames(tensors) {
		if strings.HasPrefix(name, ownPrefix) {
			return nil, nil, fmt.Errorf("the name %q starts with %q, which checkpoints use", name, ownPrefix)
		}
	}
	if k.Optimizer != nil {
		if k.Optimizer.refused != nil {
			return nil, nil, k.Optimizer.refused
		}
		inModel := parameterSet(tensors)
		for _, p := range k.Optimizer.params {
			if !inModel[gradient.Of(p.value)] {
				tensors[outsidePrefix+p.name] = p.value
			}
		}
		for name, x := range k.Optimizer.state {
			tensors[optimizerPrefix+name] = x
		}
	}
	c, err := contextOf(k.Model, tensors)
	return tensors, c, err
}

// contextOf returns the one context of a model's tensors.
func contextOf(model any, tensors map[string]*tensor.Tensor) (*tensor.Context, error) {
	names := sortedNames(tensors)
	if len(names) == 0 {
		return nil, fmt.Errorf("the model, a %T, has no tensors", model)
	}
	c := tensors[names[0]].Context()
	for _, name := range names {
		if tensors[name].Context() != c {
			return nil, fmt.Errorf("%s and %s belong to different contexts", names[0], name)
		}
	}
	return c, nil
}

// generatorOf returns a view of the seed and the sequence of c's next random numbers.
func generatorOf(c *tensor.Context) *tensor.Tensor {
	return tensor.View(c, weft.Reinterpret[int64](c.Generator().State))
}
