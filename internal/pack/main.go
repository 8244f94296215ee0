// Pack builds an archive for a linux/amd64 GPU host that has no Go: test binaries, the benchmarks,
// the weft command, the files that they read, the PyTorch example, and a script that runs them. If ispc
// is on PATH, it adds the objects of the CPU benchmark's ISPC peer.
//
// Usage:
//
//	go run ./internal/pack [-o FILE] [-vulkan FOLDER] [packages]
//
// Without packages it takes those whose tests use devices. On the host:
//
//	tar xzf weft-gpu.tar.gz && weft-gpu/run tests sanitize demo bench
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weft-gpu/weft/internal/export"
	"github.com/weft-gpu/weft/internal/generate"
)

const (
	weftModule = "github.com/weft-gpu/weft"
	// checkout is the archive's copy of the repository. Tests find "../shared" beside it.
	checkout = "weft"
)

//go:embed run tally.awk
var scripts embed.FS

func main() {
	log.SetFlags(0)
	log.SetPrefix("pack: ")
	output := flag.String("o", "", "the archive's `file` (default: dist/weft-gpu.tar.gz in the repository)")
	vulkan := flag.String("vulkan", "", "also pack the Vulkan loader and validation layer under `folder`, such as a conda prefix")
	flag.Parse()
	if err := pack(*output, *vulkan, flag.Args(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func pack(output, vulkanSDK string, patterns []string, report io.Writer) error {
	listed, err := goCommand("list", "-m", "-f", "{{.Dir}}", weftModule)
	if err != nil {
		return err
	}
	root := strings.TrimSpace(string(listed))
	if output == "" {
		output = filepath.Join(root, "dist", "weft-gpu.tar.gz")
	}
	packages, err := testedPackages(patterns)
	if err != nil {
		return err
	}
	stage, err := os.MkdirTemp("", "weft-pack")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)

	if err := errors.Join(os.CopyFS(stage, scripts), copyData(stage, root, packages), stageVulkan(stage, vulkanSDK)); err != nil {
		return err
	}
	if err := build(stage, packages); err != nil {
		return err
	}
	if err := stageTorch(stage, root); err != nil {
		return err
	}
	if err := buildISPC(stage, report); err != nil {
		return err
	}
	size, err := writeArchive(output, os.DirFS(stage))
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "%s: %.1f MiB, with the tests of %d packages\n", output, float64(size)/(1<<20), len(packages))
	return nil
}

// goCommand runs the go command for the GPU host's platform.
func goCommand(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

type goPackage struct {
	ImportPath, Dir           string
	TestImports, XTestImports []string
}

// staged returns the package's folder in the archive.
func (p goPackage) staged(stage string) string {
	return filepath.Join(stage, checkout, strings.TrimPrefix(p.ImportPath, weftModule))
}

// testedPackages returns the packages with tests that patterns match or, without patterns, all
// those whose tests use devices.
func testedPackages(patterns []string) ([]goPackage, error) {
	onDevices := len(patterns) == 0
	if onDevices {
		patterns = []string{weftModule + "/..."}
	}
	listed, err := goCommand(append([]string{"list", "-json=ImportPath,Dir,TestImports,XTestImports"}, patterns...)...)
	if err != nil {
		return nil, err
	}
	var packages []goPackage
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		imports := slices.Concat(p.TestImports, p.XTestImports)
		usesDevices := slices.ContainsFunc(append(imports, p.ImportPath), usesHardware)
		if len(imports) > 0 && (usesDevices || !onDevices) {
			packages = append(packages, p)
		}
	}
	if len(packages) == 0 {
		return nil, fmt.Errorf("no package in %s has tests", strings.Join(patterns, " "))
	}
	return packages, nil
}

func usesHardware(importPath string) bool {
	openers := []string{"wefttest", "internal/lib/libtest", "internal/ranktest", "internal/llm/networktest", "internal/device/cuda", "internal/device/vulkan", "internal/device/cpu"}
	return slices.Contains(openers, strings.TrimPrefix(importPath, weftModule+"/"))
}

// copyData stages what tests read: the files in their folders, their testdata, the manual and the shared data.
func copyData(stage, root string, packages []goPackage) error {
	module := goPackage{ImportPath: weftModule, Dir: root} // its go.mod marks the checkout's root
	files := map[string]string{filepath.Join(module.staged(stage), "go.mod"): filepath.Join(root, "go.mod")}
	trees := map[string]string{filepath.Join(module.staged(stage), "docs"): filepath.Join(root, "docs")}
	for _, folder := range []string{"images", "matrices", "models", "reference"} {
		trees[filepath.Join(stage, "shared/data", folder)] = filepath.Join(root, "../shared/data", folder)
	}
	for _, p := range append(packages, module) {
		if err := os.MkdirAll(p.staged(stage), 0o777); err != nil {
			return err
		}
	}
	for _, p := range packages {
		trees[filepath.Join(p.staged(stage), "testdata")] = filepath.Join(p.Dir, "testdata")
		sources, err := fs.Glob(os.DirFS(p.Dir), "*.go")
		if err != nil {
			return err
		}
		for _, name := range sources {
			files[filepath.Join(p.staged(stage), name)] = filepath.Join(p.Dir, name)
		}
	}
	for to, from := range files {
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		if err := os.WriteFile(to, data, 0o666); err != nil {
			return err
		}
	}
	for to, from := range trees {
		if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.CopyFS(to, os.DirFS(from)); err != nil {
			return err
		}
	}
	return nil
}

func build(stage string, packages []goPackage) error {
	const strip = "-ldflags=-s -w"
	// The commands go first, and leave in the build cache most of what the tests need.
	bin := filepath.Join(stage, "bin") + string(filepath.Separator)
	args := []string{"build", strip, "-o", bin}
	for _, command := range []string{"cmd/weft", "cmd/weft-llm", "bench", "bench/tensor", "bench/libs", "bench/train", "bench/llm", "bench/collective", "bench/examples"} {
		args = append(args, weftModule+"/"+command)
	}
	if _, err := goCommand(args...); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(4)
	for _, p := range packages {
		group.Go(func() error {
			binary := filepath.Join(p.staged(stage), path.Base(p.ImportPath)+".test")
			_, err := goCommand("test", "-c", "-vet=off", strip, "-o", binary, p.ImportPath)
			return err
		})
	}
	return group.Wait()
}

// stageTorch stages the export of the PyTorch example, with its tests.
func stageTorch(stage, root string) error {
	example, dir := filepath.Join(root, "examples", "torch"), filepath.Join(stage, "torch")
	kernels, err := generate.Typed(generate.Request{Dir: example})
	if err != nil {
		return err
	}
	exported, err := export.Torch(kernels, "")
	if err != nil {
		return err
	}
	tests, err := os.ReadFile(filepath.Join(example, "test_gpu.py"))
	if err != nil {
		return err
	}
	return errors.Join(exported.Write(dir), os.WriteFile(filepath.Join(dir, "test_gpu.py"), tests, 0o666))
}

// buildISPC stages the objects of the CPU benchmark's ISPC peer, or reports why it cannot.
func buildISPC(stage string, report io.Writer) error {
	if _, err := exec.LookPath("ispc"); err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		fmt.Fprintln(report, "The cpu step will lack ISPC: to include it, pack on linux/amd64 with ispc on PATH.")
		return nil
	}
	bench := exec.Command(filepath.Join(stage, "bin", "bench"), "-build-ispc", filepath.Join(stage, "ispc"))
	if out, err := bench.CombinedOutput(); err != nil {
		return fmt.Errorf("bench -build-ispc: %w\n%s", err, out)
	}
	return nil
}

// writeArchive writes files under the folder weft-gpu of a .tar.gz, and returns its size.
func writeArchive(output string, files fs.FS) (int, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		// Modes go by name, since the packing machine's file system may have none.
		header := &tar.Header{Name: "weft-gpu/" + name, Size: int64(len(data)), Mode: 0o644}
		if name == "run" || path.Dir(name) == "bin" || path.Ext(name) == ".test" {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	if err := errors.Join(err, archive.Close(), compressed.Close(), os.MkdirAll(filepath.Dir(output), 0o777)); err != nil {
		return 0, err
	}
	return packed.Len(), os.WriteFile(output, packed.Bytes(), 0o666)
}
