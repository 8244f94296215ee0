package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/cpu"
)

const (
	ispcName    = "ISPC"
	gccName     = "gcc"
	poclName    = "PoCL"
	plainName   = "plain Go"
	oneCoreName = "one core"

	gccFlags = "-O3 -march=native -ffast-math -fopenmp"
)

// A rival is one column of the CPU contest. Its time for a case is that of its fastest build.
type rival struct {
	name, about string
	builds      []build
	missing     error // why this machine cannot run it
}

type build struct {
	label  string
	worker *worker
}

// An absence is the lack of a tool, which costs a column. Any other failure to build ends the run.
type absence string

func (a absence) Error() string { return string(a) }

func find(program, remedy string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", absence(fmt.Sprintf("%s is not on PATH; %s", program, remedy))
	}
	return path, nil
}

func hasAVX512() bool {
	return cpu.X86.HasAVX512F && cpu.X86.HasAVX512CD && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ
}

// buildRivals returns the rivals of those cases, the missing ones too.
func (c *contest) buildRivals(ctx context.Context, cases []benchmark, ispcObjects string) ([]rival, error) {
	if err := os.CopyFS(c.dir, peerSources); err != nil {
		return nil, err
	}
	var rivals []rival
	for _, h := range heats {
		for _, name := range h.rivals {
			if len(h.among(cases)) > 0 {
				rivals = append(rivals, rival{name: name})
			}
		}
	}
	var all errgroup.Group
	for i := range rivals {
		all.Go(func() error {
			err := c.buildRival(ctx, &rivals[i], ispcObjects)
			if _, absent := errors.AsType[absence](err); absent {
				rivals[i].missing, err = err, nil
			}
			return err
		})
	}
	return rivals, all.Wait()
}

func (c *contest) buildRival(ctx context.Context, r *rival, ispcObjects string) error {
	switch r.name {
	case plainName:
		r.about = "float32 loops and package math, in a goroutine for each core"
		r.builds = []build{{r.name, &worker{path: c.self, env: []string{workerVariable + "=" + plainRole}, timeout: c.timeout}}}
		return nil
	case oneCoreName:
		r.about = "Weft with GOMAXPROCS=1"
		r.builds = []build{{r.name, c.newWeft("WEFT_CACHE=off", "GOMAXPROCS=1")}}
		return nil
	}
	if _, err := find("gcc", "it builds the program around every peer in C, ISPC or OpenCL"); err != nil {
		return err
	}
	switch r.name {
	case gccName:
		return c.buildGCC(ctx, r)
	case ispcName:
		return c.buildISPC(ctx, r, ispcObjects)
	}
	return c.buildPoCL(ctx, r)
}

func (c *contest) buildGCC(ctx context.Context, r *rival) error {
	version, err := output(exec.CommandContext(ctx, "gcc", "-dumpfullversion"))
	if err != nil {
		return err
	}
	r.about = version + ", " + gccFlags
	if !hasAVX512() {
		return c.link(ctx, r, gccName, "openmp.c")
	}
	r.about += ", with vectors of 256 and of 512 bits"
	return errors.Join(
		c.link(ctx, r, "gcc 256-bit", "openmp.c", "-mprefer-vector-width=256"),
		c.link(ctx, r, "gcc 512-bit", "openmp.c", "-mprefer-vector-width=512"))
}

// buildPoCL takes the OpenCL headers and loader from the prefix that PoCL is installed in.
func (c *contest) buildPoCL(ctx context.Context, r *rival) error {
	poclcc, err := find("poclcc", "install conda-forge's pocl-cpu, ocl-icd and opencl-headers")
	if err != nil {
		return err
	}
	if poclcc, err = filepath.EvalSymlinks(poclcc); err != nil {
		return err
	}
	prefix := filepath.Dir(filepath.Dir(poclcc))
	lib := filepath.Join(prefix, "lib")
	r.about = "the installation in " + prefix + ", -cl-fast-relaxed-math"
	return c.link(ctx, r, poclName, "opencl.c", "-DBARRIERS_ONLY", "-I"+filepath.Join(prefix, "include"), "-L"+lib, "-Wl,-rpath,"+lib, "-lOpenCL")
}

// link gives r a build of peers/cpu/main.c with the kernels that the arguments name.
func (c *contest) link(ctx context.Context, r *rival, label string, arguments ...string) error {
	sources, program := filepath.Join(c.dir, "peers", "cpu"), filepath.Join(c.dir, label+".exe")
	gcc := exec.CommandContext(ctx, "gcc", slices.Concat(strings.Fields(gccFlags), []string{"-o", program, "main.c"}, arguments, []string{"-lm"})...)
	gcc.Dir = sources
	if _, err := output(gcc); err != nil {
		return fmt.Errorf("building %s: %w", label, err)
	}
	threads := strconv.Itoa(cores())
	r.builds = append(r.builds, build{label, &worker{path: program, timeout: c.timeout, env: []string{
		"OMP_NUM_THREADS=" + threads,
		"POCL_CPU_MAX_CU_COUNT=" + threads,
		"POCL_MAX_PTHREAD_COUNT=" + threads, // its name before PoCL 4
		"POCL_CACHE_DIR=" + filepath.Join(c.dir, "pocl-cache"),
		"PEER_SOURCE=" + filepath.Join(sources, "suite.cl"),
	}}})
	return nil
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
