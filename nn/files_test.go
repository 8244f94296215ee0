package nn_test

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/npy"
	"github.com/weft-gpu/weft/internal/torchtest"
	"github.com/weft-gpu/weft/nn"
	"github.com/weft-gpu/weft/tensor"
)

func TestARunResumesExactly(t *testing.T) {
	onEach(t, func(t *testing.T, c *tensor.Context) {
		path := filepath.Join(t.TempDir(), "run.safetensors")
		first := newRun(c)
		first.opt.SetRate(0.05)
		for range 3 {
			c.Step(first.step)
		}
		saved := nn.Checkpoint{Model: first.model, Optimizer: first.opt, Step: 3, Metadata: map[string]string{"note": "é"}}
		must(t, saved.Save(path))

		second := newRun(newContext(t, c.Stream().Device()))
		g, err := second.c.Capture(second.step) // which must see what is loaded after it
		must(t, err)
		defer g.Close()
		loaded := nn.Checkpoint{Model: second.model, Optimizer: second.opt}
		must(t, loaded.Load(path))
		if loaded.Step != 3 || !maps.Equal(loaded.Metadata, saved.Metadata) {
			t.Errorf("loaded step %d and %v", loaded.Step, loaded.Metadata)
		}
		for range 3 {
			c.Step(first.step)
			g.Launch()
			wantValues(t, "the loss after resuming", second.loss, values(t, first.loss)...)
		}
	})
}

// The fixture is one step of AdamW on a gradient of (1, -2), from ones. It never changes: a new version gets a new file.
func TestCheckpointFormat(t *testing.T) {
	const fixture = "testdata/checkpoint-1.safetensors"
	c := onOne(t)
	model := nn.Sequential{nn.NewRMSNorm(c, 2)}
	opt := nn.NewAdamW(nn.Parameters(model), nn.AdamWConfig{Rate: 0.25, Betas: [2]float64{0.5, 0.75}, LossScale: 16})
	c.Seed(7)
	opt.Backward(nn.Parameters(model)["0.weight"].Mul(tensor.From(c, []float32{1, -2})).Sum())
	opt.Step()
	path := filepath.Join(t.TempDir(), "new.safetensors")
	must(t, (&nn.Checkpoint{Model: model, Optimizer: opt, Step: 1, Metadata: map[string]string{"data": "none"}}).Save(path))
	got, err := os.ReadFile(path)
	must(t, err)
	want, err := os.ReadFile(fixture)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("the file is\n%q, want\n%q", got, want)
	}

	fresh := nn.NewRMSNorm(c, 2)
	must(t, (&nn.Checkpoint{Model: nn.Sequential{fresh}}).Load(fixture))
	wantValues(t, "the weight", fresh.Weight, 0.75, 1.25)
}

func TestLoadingChecksAllFirst(t *testing.T) {
	c := onOne(t)
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	old := params{"same": c.Zeros(tensor.BFloat16, 2), "shape": c.Zeros(tensor.Float32, 2, 3), "type": c.Zeros(tensor.Int32), "old": c.Zeros(tensor.Bool)}
	must(t, (&nn.Checkpoint{Model: old, Step: 9}).Save(path))
	model := params{"same": c.Full(tensor.Float32, 1, 2).Param(), "shape": c.Zeros(tensor.Float32, 3, 2), "type": c.Zeros(tensor.Float32), "new": c.Zeros(tensor.Bool)}
	differences := []string{"new is missing", "old is left over", "shape is F32 [2 3], and should be F32 [3 2]", "type is I32 [], and should be F32 []"}
	k := nn.Checkpoint{Model: model, Optimizer: nn.NewSGD(nn.Parameters(model), nn.SGDConfig{Momentum: 0.5})}
	wantError(t, k.Load(path), append(differences, path, "weft.optimizer.momentum_buffer.same is missing")...)
	wantError(t, nn.SetState(model, old), differences...)
	wantValues(t, "a tensor that fits", model["same"], 1, 1)
	if k.Step != 0 {
		t.Errorf("the step has become %d", k.Step)
	}
	must(t, nn.SetState(params{"same": model["same"]}, params{"same": old["same"], "bn.num_batches_tracked": old["type"]}))
	wantValues(t, "a tensor from bfloat16", model["same"], 0, 0)
	frozen := params{"same": c.Full(tensor.Float32, 1, 2)}
	must(t, nn.SetState(frozen, params{"same": model["same"]}))
	wantValues(t, "a copy of a parameter", frozen["same"], 0, 0)

	if err := k.Load(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without a file, Load gives %v", err)
	}
	must(t, nn.WriteTensors(path, model, nil))
	wantError(t, k.Load(path), "no checkpoint")
	must(t, nn.WriteTensors(path, model, map[string]string{"weft.checkpoint": "2"}))
	wantError(t, k.Load(path), `version "2"`)
	must(t, k.Save(path))
	whole, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, whole[:len(whole)-1], 0o666))
	wantError(t, k.Load(path), "truncated")
}

func TestACheckpointHasParametersOutsideItsModel(t *testing.T) {
	c := onOne(t)
	path := filepath.Join(t.TempDir(), "a")
	build := func(temperature float64) (nn.Checkpoint, *tensor.Tensor) {
		model := nn.NewLinear(c, 2, 2)
		all := nn.Parameters(model)
		all["temperature"] = c.Full(tensor.Float32, temperature, 1).Param()
		return nn.Checkpoint{Model: model, Optimizer: nn.NewSGD(all, nn.SGDConfig{})}, all["temperature"]
	}
	saved, _ := build(3)
	must(t, saved.Save(path))
	loaded, temperature := build(1)
	must(t, loaded.Load(path))
	wantValues(t, "the temperature", temperature, 3)

	saved.Optimizer = nn.NewSGD(nn.Parameters(saved.Model), nn.SGDConfig{})
	must(t, saved.Save(path))
	loaded, temperature = build(1)
	must(t, loaded.Load(path))
	wantValues(t, "the temperature after a file without one", temperature, 1)
}

func TestARunResumesWithOrWithoutLossScaling(t *testing.T) {
	c := onOne(t)
	path, model := filepath.Join(t.TempDir(), "a"), nn.NewLinear(c, 2, 2)
	for _, scales := range [][3]float64{{0, 8, 8}, {8, 0, 1}, {8, 4, 8}} { // saved, configured, and loaded
		must(t, (&nn.Checkpoint{Model: model, Optimizer: nn.NewAdamW(nn.Parameters(model), nn.AdamWConfig{LossScale: scales[0]})}).Save(path))
		k := nn.Checkpoint{Model: model, Optimizer: nn.NewAdamW(nn.Parameters(model), nn.AdamWConfig{LossScale: scales[1]})}
		must(t, k.Load(path))
		wantValues(t, "the scale", k.Optimizer.LossScale(), scales[2])
	}
}

func TestSetStateMaySwapTensors(t *testing.T) {
	c := onOne(t)
	a, b := c.Full(tensor.Float32, 1, 2).Param(), c.Full(tensor.Float32, 2, 2).Param()
	must(t, nn.SetState(params{"a": a, "b": b}, params{"a": b, "b": a}))
	wantValues(t, "a", a, 2, 2)
	wantValues(t, "b", b, 1, 1)
}

func TestTooManyAxesDoNotFailTheStream(t *testing.T) {
	c := onOne(t)
	read := func(axes int) error {
		var file bytes.Buffer
		must(t, npy.WriteHeader(&file, npy.Uint8, slices.Repeat([]int{1}, axes)))
		path := filepath.Join(t.TempDir(), "a.npy")
		must(t, os.WriteFile(path, append(file.Bytes(), 7), 0o666))
		_, err := nn.ReadNPY(c, path)
		return err
	}
	wantError(t, read(9), "9 axes")
	must(t, read(8))
}

func TestAFailedSaveKeepsTheOldFile(t *testing.T) {
	c := onOne(t)
	path := filepath.Join(t.TempDir(), "a")
	k := nn.Checkpoint{Model: nn.NewLinear(c, 2, 2), Step: 1}
	must(t, k.Save(path))
	k.Step = 2
	c.Stream().Fail("a step", errors.New("went wrong"))
	wantError(t, k.Save(path), "went wrong")
	c.Stream().Reset()
	k.Metadata = map[string]string{"weft.step": "3"}
	wantError(t, k.Save(path), `"weft.step"`)
	wantError(t, (&nn.Checkpoint{Model: 5}).Save(path), "no tensors")
	must(t, k.Load(path))
	if entries, _ := os.ReadDir(filepath.Dir(path)); k.Step != 1 || len(entries) != 1 {
		t.Errorf("the file has step %d, and its folder %v", k.Step, entries)
	}
}

func TestFilesGoToPythonAndBack(t *testing.T) {
	onEach(t, func(t *testing.T, c *tensor.Context) {
		dir := t.TempDir()
		sent := params{"scalar": c.Full(tensor.Float32, 2.5), "empty": c.Zeros(tensor.Float32, 0, 3)}
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.BFloat16, tensor.Float16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Bool} {
			sent[dtype.String()] = c.Arange(6).To(dtype).Keep().Reshape(2, 3).T()
		}
		if lib.OnCPU(c.Stream()) || lib.OnGPU(c.Stream()) {
			sent["pieces"] = c.Arange(1<<20 + 5)
		}
		source, target := filepath.Join(dir, "go"), filepath.Join(dir, "python")
		must(t, nn.WriteTensors(source, sent, map[string]string{"from": "Go"}))
		for name, x := range sent {
			must(t, nn.WriteNPY(filepath.Join(dir, name+".npy"), x))
		}
		torchtest.Torch(t, torchtest.Call{Function: "training.echo", Settings: map[string]any{"source": source, "target": target, "arrays": dir}})

		sent["int8"], sent["int16"] = tensor.From(c, []int32{-128, 1, 127}), tensor.From(c, []int32{-32768, 1, 32767})
		sent["uint16"], sent["uint32"] = tensor.From(c, []int32{0, 1, 65535}), tensor.From(c, []int64{0, 1, math.MaxUint32})
		back, err := nn.ReadTensors(c, target)
		must(t, err)
		for name, want := range sent {
			array, err := nn.ReadNPY(c, filepath.Join(dir, name+".npy"))
			must(t, err)
			if name == "bfloat16" {
				array = array.To(tensor.BFloat16)
			}
			for _, got := range []*tensor.Tensor{back[name], array} {
				if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) || !slices.Equal(values(t, got), values(t, want)) {
					t.Errorf("%s came back as %v, want %v", name, got, want)
				}
			}
		}
		if metadata, err := nn.ReadMetadata(target); err != nil || metadata["from"] != "Python" {
			t.Errorf("the metadata is %v, with the error %v", metadata, err)
		}
		_, err = nn.ReadNPY(c, target)
		wantError(t, err, target, "not a .npy file")
	})
}
