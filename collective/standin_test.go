//go:build linux && (amd64 || arm64) && !weft_nocuda

package collective_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/collective"
	"github.com/weft-gpu/weft/internal/cudalibs"
	"github.com/weft-gpu/weft/internal/dynlib"
	"github.com/weft-gpu/weft/internal/pythontest"
	"github.com/weft-gpu/weft/internal/ranktest"
)

// buildStandIns returns the variables that give a process three GPUs and NCCL, both stand-ins.
func buildStandIns(t *testing.T) []string {
	driver, _ := filepath.Glob("../internal/device/cuda/testdata/driver*.c")
	if _, err := exec.LookPath("cc"); (err != nil || driver == nil) && os.Getenv("CI") != "true" {
		t.Skip("the stand-ins need a C compiler and the whole repository")
	}
	var source strings.Builder
	for _, path := range append(driver, "testdata/nccl.c") {
		text, err := os.ReadFile(path)
		must(t, err)
		source.Write(text)
	}
	source.WriteString("__attribute__((constructor)) static void plug_in(void) { fake_devices = 3; }\n")
	dir := t.TempDir()
	for _, header := range []string{"cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h"} { // which nccl.h includes
		must(t, os.WriteFile(filepath.Join(dir, header), nil, 0o600))
	}
	cc := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-pthread", "-I", dir, "-o", dir+"/libcuda.so.1", "-x", "c", "-")
	cc.Stdin = strings.NewReader(source.String())
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cc, err, out)
	}
	must(t, os.Symlink("libcuda.so.1", dir+"/libnccl.so.2"))
	return []string{"LD_LIBRARY_PATH=" + dir, "WEFT_CUDA_LIBS=" + dir, "WEFT_CACHE=off", "WEFT_DEVICE=cuda"}
}

func suiteWithoutKernels(t *testing.T, g *collective.Group) {
	r := newRank(t, g)
	r.noKernels = true
	r.all()
}

func TestOnStandIns(t *testing.T) {
	var standIns []string
	if !ranktest.InRank() {
		standIns = buildStandIns(t)
	}
	env := func(t *testing.T, more ...string) []string {
		return slices.Concat(standIns, []string{"STANDIN_DIR=" + t.TempDir()}, more)
	}
	scene := func(name, setting string, parts ...string) func(*testing.T) {
		return func(t *testing.T) {
			wantFailure(t, launch(t, ranktest.Plain(), nil, env(t, sceneVariable+"="+name, setting)...), parts...)
		}
	}
	together(t, map[string]func(*testing.T){
		"suite": func(t *testing.T) { ranktest.Launcher{Env: env(t)}.Each(t, []int{2, 4}, suiteWithoutKernels) },
		"Local": func(t *testing.T) {
			if os.Getenv("STANDIN_DIR") != "" {
				inLocal(t, []string{"cuda:0", "cuda:1", "cuda:2"}, suiteWithoutKernels)
				return
			}
			again := ranktest.Again(t)
			cmd := exec.CommandContext(t.Context(), again[0], again[1:]...)
			cmd.Env = append(os.Environ(), env(t, "WEFT_RANKTEST=local")...)
			out := wantSuccess(t, cmd, "made a communicator")
			if made, destroyed := strings.Count(out, "made a"), strings.Count(out, "destroyed a"); made != destroyed {
				t.Errorf("%d communicators were made, and %d destroyed", made, destroyed)
			}
		},
		"mpirun": func(t *testing.T) {
			out := wantSuccess(t, launch(t, ranktest.MPICH(t), nil, env(t, sceneVariable+"=plain")...), "rank 0 of 2 on cuda:0 has [3]", "rank 1 of 2 on cuda:1 has [3]")
			if strings.Contains(out, "meeting at") {
				t.Errorf("the id did not go through MPI:\n%s", out)
			}
		},
		"srun": func(t *testing.T) {
			asSrun := []string{"sh", "-c", `export SLURM_PROCID=$RANK SLURM_LOCALID=$((2 - RANK)); unset RANK LOCAL_RANK WORLD_SIZE MASTER_ADDR MASTER_PORT; exec "$0"`}
			wantSuccess(t, launch(t, ranktest.Plain(), asSrun, env(t, sceneVariable+"=plain", "SLURM_STEP_NUM_TASKS=2", "SLURM_STEP_NODELIST=gpu[07-09],big1",
				"SLURM_JOB_ID=5", "SLURM_STEP_ID=1")...), "meeting at gpu07:20081", "rank 0 of 2 on cuda:2 has [3]")
		},
		"torchrun": func(t *testing.T) {
			pythontest.Run(t, []string{"torch"}, "-c", "")
			// The launcher's own store listens on a port of this machine, and only the one after MASTER_PORT is known to be free.
			cmd := launch(t, ranktest.Plain(), nil, env(t, sceneVariable+"=plain")...)
			port, err := strconv.Atoi(variable(cmd.Env, "MASTER_PORT"))
			must(t, err)
			cmd.Args = []string{"python3", "-m", "torch.distributed.run", "--no-python", "--nproc-per-node=2", "--master-addr=127.0.0.1",
				"--master-port=" + strconv.Itoa(port+1), self(t)}
			cmd.Path, cmd.Err = exec.LookPath("python3")
			wantSuccess(t, cmd, "meeting at 127.0.0.1:", "rank 0 of 2 on cuda:0 has [3]", "rank 1 of 2 on cuda:1 has [3]")
		},
		"absent": scene("absent", "WEFT_TIMEOUT=300ms", "(timeout true", "waiting for the other ranks to join"),
		"killed": scene("killed", "WEFT_TEST_PATIENCE=300ms", "rank 0 stops (timeout true)", "program_test.go:", "collective.AllReduce: timed out"),
		"lost":   scene("lost", "WEFT_TIMEOUT=1m", "rank 1 stops", "remote process exited: says the stand-in"),
		"old": func(t *testing.T) {
			if found, _ := cudalibs.Search([]string{"libnccl.so.2"}, func(string) []string { return nil }, func(dynlib.Library, string) error { return nil }); found {
				t.Skip("this machine's own NCCL would be taken in place of the old one")
			}
			scene("plain", "STANDIN_OLD=1", "unsupported true", "pip install nvidia-nccl-cu12", "needs NCCL 2.23.4 or later")(t)
		},
	})
}

// variable returns the value that a command with this environment gets.
func variable(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}
