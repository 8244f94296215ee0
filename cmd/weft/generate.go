package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/weft-gpu/weft/internal/generate"
)

func runGenerate(args []string, _, stderr io.Writer) error {
	flags := flag.NewFlagSet("generate", flag.ContinueOnError)
	check := flags.Bool("check", false, "write nothing, and fail if a generated file is missing, out of date or left over")
	noSource := flags.Bool("nosource", false, "keep the kernels' source out of binaries; a launch then cannot tell that it is stale")
	patterns, err := parseCommandLine(flags, "weft generate [-check] [-nosource] [packages]", args, stderr)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // most of what is loaded stays in use
	}
	changes, err := generate.Plan(generate.Request{Patterns: patterns}, *noSource)
	switch {
	case err != nil:
		return withShortPaths(err)
	case !*check:
		return generate.Apply(changes)
	case len(changes) == 0:
		return nil
	}
	report := "the generated files do not match the source: run go generate"
	for _, c := range changes {
		state := "is out of date"
		if !c.Exists {
			state = "is missing"
		} else if c.Content == nil {
			state = "is left over"
		}
		report += fmt.Sprintf("\n\t%s %s", c.Path, state)
	}
	return withShortPaths(errors.New(report))
}

// withShortPaths makes the paths in err relative to the current directory, as the go command does.
func withShortPaths(err error) error {
	dir, dirErr := os.Getwd()
	if dirErr != nil || dir == filepath.Dir(dir) {
		return err
	}
	const separator = string(filepath.Separator)
	return errors.New(strings.ReplaceAll(err.Error(), dir+separator, "."+separator))
}
