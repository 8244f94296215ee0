package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

const weftModule = "github.com/weft-gpu/weft"

const initUsage = `weft init [-weft CHECKOUT] DIR

Init makes a module in DIR, a new or empty folder, with two kernels and a program that
launches them. It runs at once with "go run .".`

func runInit(args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("init", flag.ContinueOnError)
	checkout := flags.String("weft", "", "the `folder` of Weft's source (default: where this command was built)")
	operands, err := parseCommandLine(flags, initUsage, args, stderr)
	if err != nil {
		return err
	}
	if len(operands) != 1 || operands[0] == "" {
		return usageError{errors.New("name one folder for the new module")}
	}
	dir, err := filepath.Abs(operands[0])
	if err != nil {
		return err
	}
	source, err := findCheckout(*checkout)
	if err != nil {
		return err
	}

	// An interrupt becomes a failure, which is undone like any other.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	undo, err := claimFolder(dir)
	if err != nil {
		return err
	}
	if err := writeModule(ctx, dir, source); err != nil {
		return errors.Join(err, undo())
	}
	fmt.Fprintf(stdout, "Made a module in %s that uses Weft from %s.\n", dir, source)
	fmt.Fprintln(stdout, `Run it there with "go run .". After editing a kernel, run "go generate".`)
	return nil
}

// findCheckout returns the folder of Weft's source: the one named, or else the one that this
// command was built from, or else the one that the current module uses.
func findCheckout(named string) (string, error) {
	if named != "" {
		if !holdsWeft(named) {
			return "", fmt.Errorf("%s is not a checkout of Weft: it has no go.mod for %s", named, weftModule)
		}
		return filepath.Abs(named)
	}
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		if root := filepath.Join(filepath.Dir(file), "..", ".."); holdsWeft(root) {
			return root, nil
		}
	}
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", weftModule).Output()
	if root := strings.TrimSpace(string(out)); err == nil && root != "" && holdsWeft(root) {
		return root, nil
	}
	return "", errors.New("cannot find the source that this command was built from: name a checkout of Weft with -weft")
}

func holdsWeft(dir string) bool {
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && modfile.ModulePath(goMod) == weftModule
}

// claimFolder makes dir unless it exists and is empty. undo puts things back as they were.
func claimFolder(dir string) (undo func() error, err error) {
	var made []string // innermost first
	for d := dir; d != filepath.Dir(d); d = filepath.Dir(d) {
		if _, err := os.Lstat(d); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		made = append(made, d)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty (it holds %s): name a new or empty folder", dir, entries[0].Name())
	}
	return func() error {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
		for _, d := range made {
			err = errors.Join(err, os.Remove(d))
		}
		return err
	}, nil
}

func writeModule(ctx context.Context, dir, source string) error {
	goMod, err := newGoMod(filepath.Base(dir), source)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o666); err != nil {
		return err
	}
	for _, name := range []string{"go.sum", "examples/saxpy/main.go"} {
		data, err := os.ReadFile(filepath.Join(source, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(name)), data, 0o666); err != nil {
			return err
		}
	}
	// The checkout's generator matches the checkout's runtime; this command may be older.
	generate := exec.CommandContext(ctx, "go", "tool", "weft", "generate")
	generate.Dir = dir
	generate.Env = append(generate.Environ(), "GOWORK=off")
	if out, err := generate.CombinedOutput(); err != nil {
		return fmt.Errorf("go tool weft generate: %w\n%s", err, out)
	}
	return nil
}

// newGoMod lists Weft's own requirements too, which spares "go mod tidy" and its use of the network.
func newGoMod(name, source string) ([]byte, error) {
	path := filepath.Join(source, "go.mod")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	own, err := modfile.Parse(path, data, nil)
	if err != nil {
		return nil, err
	}
	if own.Go == nil {
		return nil, fmt.Errorf("%s names no Go version", path)
	}
	if module.CheckImportPath(name) != nil || name == "vendor" {
		name = "kernels"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "module example/%s\n\ngo %s\n\n", name, own.Go.Version)
	fmt.Fprintf(&text, "tool %s/cmd/weft\n\nrequire %[1]s v0.0.0\n\nrequire (\n", weftModule)
	for _, r := range own.Require {
		fmt.Fprintf(&text, "\t%s %s // indirect\n", r.Mod.Path, r.Mod.Version)
	}
	fmt.Fprintf(&text, ")\n\nreplace %s => %s\n", weftModule, modfile.AutoQuote(filepath.ToSlash(source)))
	return []byte(text.String()), nil
}
