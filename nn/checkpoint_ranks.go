package nn

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/weft-gpu/weft/collective"
	"github.com/weft-gpu/weft/internal/safetensors"
	"github.com/weft-gpu/weft/rand"
	"github.com/weft-gpu/weft/tensor"
)

// wholeForms returns tensors with the types and the shapes that these have in a file: a share's parameter stands in for it.
func (r *replica) wholeForms(tensors map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	forms := map[string]*tensor.Tensor{}
	maps.Copy(forms, tensors)
	for name, m := range r.sharded {
		forms[name] = m.value
	}
	return forms
}

// compare waits, and fails on all ranks unless they are in the same call with the same tensors, and none has failed.
func (r *replica) compare(call string, tensors map[string]*tensor.Tensor, failure error) error {
	facts := describeTensors(r.wholeForms(tensors))
	facts["the call"] = call
	return compareRanks(r.group, facts, cmp.Or(r.main.Sync(), failure))
}

// agree waits, and fails on all ranks if any has failed.
func (r *replica) agree(failure error) error {
	_, err := exchange(r.group, true, cmp.Or(r.main.Sync(), failure))
	return err
}

// save has rank 0 write the file. Sharded state is gathered tensor by tensor, so no rank ever holds all of it.
func (r *replica) save(path string, c *tensor.Context, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	keys, err := gatherKeys(r.group, c)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	ungathered := sortedNames(r.sharded)
	gatherNext := func() *tensor.Tensor {
		share, m := tensors[ungathered[0]], r.sharded[ungathered[0]]
		ungathered = ungathered[1:]
		whole := c.Empty(tensor.Float32, m.value.Len())
		collective.AllGather(r.main, r.group, tensor.Mutable[float32](whole), tensor.Data[float32](share), lengths(m.shares)...)
		return whole
	}
	if r.group.Rank() == 0 {
		text, _ := json.Marshal(keys) // integers cannot fail
		metadata[generatorsKey] = string(text)
		var e encoder
		err = writeForms(path, r.wholeForms(tensors), metadata, func(name string, w io.Writer) (err error) {
			if r.sharded[name] == nil {
				return e.write(w, tensors[name])
			}
			c.Step(func() { err = e.write(w, gatherNext()) })
			return err
		})
	}
	for len(ungathered) > 0 && r.main.Sync() == nil { // on rank 0 too, if its write has failed
		c.Step(func() { gatherNext() })
	}
	return r.agree(err)
}

// loadTogether has rank 0 read the file and pass it on, so the ranks need no shared folder and cannot see different files.
func (k *Checkpoint) loadTogether(r *replica, path string) error {
	tensors, c, err := k.tensors()
	if err = r.compare("Load", tensors, err); err == nil {
		c.Step(func() {
			tensors[generatorName] = generatorOf(c)
			err = k.receive(r, path, c, tensors)
		})
	}
	if err != nil {
		return fmt.Errorf("cannot load %s: %w", path, err)
	}
	return nil
}

func (k *Checkpoint) receive(r *replica, path string, c *tensor.Context, tensors map[string]*tensor.Tensor) error {
	forms, f := r.wholeForms(tensors), new(safetensors.File) // which stays empty on the other ranks
	var err error
	if r.group.Rank() == 0 {
		var opened *safetensors.File
		if opened, err = safetensors.Open(path); err == nil {
			defer opened.Close()
			f, err = opened, k.check(opened, forms)
		}
	}
	type header struct {
		Metadata map[string]string
		Absent   []string
	}
	all, err := exchange(r.group, header{f.Metadata, absent(f, tensors)}, err)
	if err != nil {
		return err
	}
	metadata := all[0].Metadata
	var keys []rand.Key
	if text := metadata[generatorsKey]; text != "" && json.Unmarshal([]byte(text), &keys) != nil {
		return errors.New("its list of the ranks' generators is damaged")
	}
	if err := r.distribute(f.Tensors, forms, without(tensors, all[0].Absent)); err != nil {
		return err
	}
	if len(keys) == r.group.Size() {
		setKey(c, keys[r.group.Rank()])
	} else if err := separateKeys(r.group, c); err != nil {
		return err
	}
	k.setFields(metadata)
	return r.main.Sync()
}

// distribute fills the tensors, or this rank's shares of them, with those that rank 0 has stored.
func (r *replica) distribute(stored []safetensors.Tensor, forms, tensors map[string]*tensor.Tensor) (err error) {
	byName := map[string]safetensors.Tensor{}
	for _, t := range stored {
		byName[t.Name] = t
	}
	for _, name := range sortedNames(tensors) {
		dst := tensors[name]
		c := dst.Context()
		var read *tensor.Tensor
		if r.group.Rank() == 0 {
			read, err = readTensor(c, byName[name])
		}
		if err = r.agree(err); err == nil {
			c.Step(func() {
				whole := broadcast(r.group, c, dst.DType(), forms[name].Shape(), read)
				if m := r.sharded[name]; m != nil {
					share := m.shares[r.group.Rank()]
					whole = whole.Reshape(whole.Len()).Slice(0, share.lo, share.hi)
				}
				dst.Set(whole)
			})
		}
		if read != nil {
			read.Free()
		}
		if err != nil {
			return err
		}
	}
	return r.agree(nil)
}
