// Package batch builds random kernels into a program, as a user would: it writes a module, runs
// Weft's generator and then the Go compiler.
package batch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/generate"
	"github.com/weft-gpu/weft/internal/randkernel"
	"github.com/weft-gpu/weft/internal/randkernel/compare"
)

const (
	weftModule  = "github.com/weft-gpu/weft"
	comparePath = weftModule + "/internal/randkernel/compare"
	// The path lets the module import package compare.
	module = weftModule + "/internal/randkernel/built"
	// perPackage bounds the Go compiler's memory.
	perPackage = 250
)

// Seeds returns the kernels of count seeds.
func Seeds(first uint64, count int) []*randkernel.Kernel {
	kernels := make([]*randkernel.Kernel, count)
	for i := range kernels {
		kernels[i] = randkernel.Generate(first + uint64(i))
	}
	return kernels
}

// Build writes a module into the empty folder dir, and compiles it to the program out, which runs
// compare.Main. The current folder must be in a checkout of Weft.
func Build(ctx context.Context, dir, out string, kernels []*randkernel.Kernel) error {
	if err := prepare(ctx, dir, kernels); err != nil {
		return err
	}
	return compile(ctx, dir, out)
}

func prepare(ctx context.Context, dir string, kernels []*randkernel.Kernel) error {
	if err := writeModule(ctx, dir, kernels); err != nil {
		return err
	}
	changes, err := generate.Plan(generate.Request{Dir: dir, Patterns: []string{"./..."}}, true)
	if err != nil {
		return fmt.Errorf("generating: %w", err)
	}
	return generate.Apply(changes)
}

func compile(ctx context.Context, dir, out string) error {
	// Go's own optimiser would double the time, and could only make the oracle less sure.
	_, err := output(ctx, dir, "go", "build", "-buildvcs=false", "-gcflags="+module+"/...=-N -l -dwarf=false", "-ldflags=-s -w", "-o", out)
	return err
}

// Run builds kernels in a temporary folder and compares each of the devices, which commas separate, with
// debug. Flags go to compare.Main.
func Run(ctx context.Context, kernels []*randkernel.Kernel, devices string, flags ...string) ([]compare.Result, error) {
	dir, err := os.MkdirTemp("", "randkernel")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "batch.exe")
	if err := Build(ctx, dir, program, kernels); err != nil {
		return nil, err
	}
	var results []compare.Result
	for device := range strings.SplitSeq(devices, ",") {
		more, err := execute(ctx, program, len(kernels), append([]string{"-device", device}, flags...)...)
		if err != nil {
			return nil, err
		}
		if results == nil {
			results = more
		}
		for i, r := range more {
			if r.Mismatch != "" {
				results[i] = r
			}
		}
	}
	return results, nil
}

func execute(ctx context.Context, program string, count int, flags ...string) ([]compare.Result, error) {
	text, err := output(ctx, "", program, append([]string{"-json", "-max", fmt.Sprint(count)}, flags...)...)
	if err != nil {
		return nil, err
	}
	results := make([]compare.Result, count)
	decoder := json.NewDecoder(bytes.NewReader(text))
	for range results {
		var r compare.Result
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("reading the results: %w", err)
		}
		results[r.Index] = r
	}
	return results, nil
}

func output(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	var log bytes.Buffer
	if command.Stderr = &log; os.Getenv("WEFT_DUMP") != "" {
		command.Stderr = os.Stderr
	}
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), args[0], err, &log)
	}
	return out, nil
}

func writeModule(ctx context.Context, dir string, kernels []*randkernel.Kernel) error {
	listed, err := output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", weftModule)
	if err != nil {
		return fmt.Errorf("random kernels are built from within a checkout of Weft: %w", err)
	}
	root := strings.TrimSpace(string(listed))
	goMod, modErr := os.ReadFile(filepath.Join(root, "go.mod"))
	goSum, sumErr := os.ReadFile(filepath.Join(root, "go.sum"))
	if err := errors.Join(modErr, sumErr); err != nil {
		return err
	}
	// Weft's own requirements, so that nothing has to be resolved.
	files := map[string]string{
		"go.mod": strings.Replace(string(goMod), weftModule, module, 1) + fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", weftModule, root),
		"go.sum": string(goSum),
	}
	var imports, groups string
	for first := 0; first < len(kernels); first += perPackage {
		name := fmt.Sprint("part", first/perPackage)
		head := "package " + name + "\n\n"
		source, cases := writeKernels(head+randkernel.Imports, kernels[first:min(first+perPackage, len(kernels))], first)
		files[name+"/"+randkernel.KernelFile] = source
		files[name+"/"+randkernel.PreludeFile] = head + randkernel.Imports + randkernel.Prelude
		files[name+"/cases.go"] = head + fmt.Sprintf(casesFile, comparePath, cases)
		imports += fmt.Sprintf("import %q\n", module+"/"+name)
		groups += name + ".Cases(), "
	}
	files["main.go"] = fmt.Sprintf("package main\n\nimport %q\n%s\nfunc main() { compare.Main(%s) }\n", comparePath, imports, groups)
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			return err
		}
	}
	return nil
}

const casesFile = `import %q

func Cases() []compare.Case {
	compare.Element[record]()
	compare.Element[quad]()
	return []compare.Case{
%s	}
}
`

// writeKernels returns a file of kernels, and the elements of a []compare.Case for them.
func writeKernels(head string, kernels []*randkernel.Kernel, first int) (source, cases string) {
	parts, line := []string{head}, strings.Count(head, "\n")+2
	for i, k := range kernels {
		// The seed is in the name, for the generator's refusals and for WEFT_DUMP.
		suffix := fmt.Sprint(k.Seed)
		if slices.ContainsFunc(kernels[:i], func(other *randkernel.Kernel) bool { return other.Seed == k.Seed }) {
			suffix += fmt.Sprint("v", i)
		}
		text := k.Source("seed" + suffix)
		parts = append(parts, text)
		cases += fmt.Sprintf("\t\t{Index: %d, Seed: %d, Line: %d, Kernel: seed%s, Launcher: launchSeed%[4]s},\n", first+i, k.Seed, line, suffix)
		line += strings.Count(text, "\n") + 1
	}
	return strings.Join(parts, "\n"), cases
}
