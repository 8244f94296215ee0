package nn_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/collective"
	"github.com/weft-gpu/weft/internal/devices"
	"github.com/weft-gpu/weft/nn"
	"github.com/weft-gpu/weft/tensor"
)

// firstRanksFolder returns a temporary folder of rank 0, which outlasts all ranks' use.
func firstRanksFolder(t *testing.T, g *collective.Group) string {
	var name [1024]byte
	copy(name[:], t.TempDir())
	t.Cleanup(func() { fromAll(t, g, true) })
	return string(bytes.TrimRight(fromAll(t, g, name)[0][:], "\x00"))
}

func wantSameFiles(t *testing.T, a, b string) {
	t.Helper()
	x, errA := os.ReadFile(a)
	y, errB := os.ReadFile(b)
	must(t, errors.Join(errA, errB))
	if !bytes.Equal(x, y) {
		t.Errorf("%s and %s differ", a, b)
	}
}

func resumesExactly(t *testing.T, g *collective.Group) {
	shardedOrNot(t, func(t *testing.T, shard bool) {
		dir := t.TempDir() // each rank's own, and only rank 0's is used
		early, whole, resumed := filepath.Join(dir, "early"), filepath.Join(dir, "whole"), filepath.Join(dir, "resumed")
		r := together(t, g, clippedAdamW, shard)
		r.model.Dropout.Rate, r.Metadata = 0.5, map[string]string{"note": "kept"}
		for range g.Rank() { // the ranks need not draw equally often
			r.c.Uniform(1)
		}
		must(t, r.train(2).Save(early))
		must(t, r.train(2).Save(whole))

		again := together(t, g, clippedAdamW, shard)
		again.model.Dropout.Rate = 0.5
		must(t, again.Load(early))
		if again.Step != 2 || len(again.Metadata) != 1 || again.Metadata["note"] != "kept" {
			t.Errorf("the step is %d, and the metadata %v", again.Step, again.Metadata)
		}
		must(t, again.train(2).Save(resumed))
		again.wantLike(t, r, 0)
		if g.Rank() == 0 {
			wantSameFiles(t, whole, resumed)
		} else if files, _ := os.ReadDir(dir); len(files) != 0 {
			t.Errorf("rank %d has written %v", g.Rank(), files)
		}
	})
}

// A run goes from one process to all ranks, sharded and then not, to half of them, and back to one process.
func loadsOnAnyRanks(t *testing.T, g *collective.Group) {
	half, err := g.Split(g.Rank()%2, g.Rank())
	must(t, err)
	t.Cleanup(func() { must(t, half.Close()) })
	for _, optimizer := range []newOptimizer{clippedAdamW, clippedSGD} {
		path, own := filepath.Join(firstRanksFolder(t, g), "all"), filepath.Join(t.TempDir(), "own")
		want := alone(t, g.Device(), optimizer).train(1)
		must(t, want.Save(own))
		goOn := func(r *training, from, to string) *training {
			must(t, r.Load(from))
			must(t, r.train(1).Save(to))
			r.wantLike(t, want.train(1), rounding)
			return r
		}
		r := goOn(together(t, g, optimizer, true), own, path)
		if n := versions(t, g, r.c.Uniform(narrow)); n != g.Size() {
			t.Errorf("from one process's file, the ranks draw %d kinds of random numbers", n)
		}
		goOn(together(t, g, optimizer, false), path, path)
		halves := filepath.Join(firstRanksFolder(t, half), "half")
		goOn(together(t, half, optimizer, true), path, halves)
		goOn(alone(t, g.Device(), optimizer), halves, own)
	}
}

func sharesFileErrors(t *testing.T, g *collective.Group) {
	r := together(t, g, clippedAdamW, true).train(1)
	path, absent := filepath.Join(t.TempDir(), "good"), filepath.Join(t.TempDir(), "absent", "file")
	wantError(t, r.Save(absent), "cannot write", "absent")
	if err := r.Load(absent); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("loading no file gives the error %v", err)
	}
	if g.Rank() == 1 {
		r.Metadata = map[string]string{"weft.mine": ""}
	}
	wantError(t, r.Save(path), `the key "weft.mine"`)
	r.Metadata = nil
	must(t, r.Save(path))

	unscaled := together(t, g, func(params map[string]*tensor.Tensor, g *collective.Group, shard bool) *nn.Optimizer {
		return nn.NewAdamW(params, nn.AdamWConfig{Group: g, Shard: shard})
	}, true)
	must(t, unscaled.Load(path))
	must(t, unscaled.Save(path))
	scaled := together(t, g, clippedAdamW, false)
	must(t, scaled.Load(path))
	scaled.wantLike(t, r, 0)

	other := together(t, g, clippedSGD, true)
	wantError(t, other.Load(path), "momentum_buffer.in.weight is missing")
	other.wantLike(t, alone(t, g.Device(), clippedSGD), 0)

	if g.Rank() == 1 {
		wantError(t, r.Save(path), "the call is Load on rank 0, and Save on rank 1")
		r.Model = map[string]*tensor.Tensor{"rare": r.model.Rare}
	} else {
		wantError(t, r.Load(path), "the call is Load on rank 0, and Save on rank 1")
	}
	wantError(t, r.Load(path), "frozen is F32 [7] on rank 0, and missing on rank 1")
	r.train(1).wantLike(t, alone(t, g.Device(), clippedAdamW).train(2), rounding)
}

// mpirun ends all ranks with the first, and so hides their own errors. These ranks are goroutines.
func TestALostRankFailsTheOthers(t *testing.T) {
	dev, err := weft.OpenNamed("cpu")
	if devices.IsAbsent(err) {
		t.Skip(err)
	}
	must(t, err)
	defer dev.Close()
	job := func(rank func(t *testing.T, g *collective.Group, r *training)) {
		groups, err := collective.Local(dev, dev)
		must(t, err)
		var running sync.WaitGroup
		for _, g := range groups {
			running.Go(func() {
				defer g.Close()
				t.Run("rank", func(t *testing.T) {
					r := together(t, g, clippedAdamW, true)
					r.model.Dropout.Rate = 0.5
					rank(t, g, r)
				})
			})
		}
		running.Wait()
	}
	whole, broken := filepath.Join(t.TempDir(), "whole"), filepath.Join(t.TempDir(), "broken")
	job(func(t *testing.T, _ *collective.Group, r *training) { must(t, r.train(3).Save(whole)) })
	job(func(t *testing.T, g *collective.Group, r *training) {
		must(t, r.train(1).Save(broken))
		if r.train(1); g.Rank() == 0 {
			wantError(t, r.train(1).c.Stream().Sync(), "collective.AllReduce", "rank 1")
			wantError(t, r.Save(broken), "cannot write")
		}
	})
	job(func(t *testing.T, _ *collective.Group, r *training) {
		must(t, r.Load(broken))
		must(t, r.train(3-r.Step).Save(broken))
	})
	wantSameFiles(t, whole, broken)
}
