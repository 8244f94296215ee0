package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/cost"
	"github.com/weft-gpu/weft/internal/finding"
)

const checkUsage = `weft check [flags] [package] [-- the program's arguments]
       weft check -test [flags] [packages] [-- go test's flags]`

func runCheck(args []string, stdout, stderr io.Writer) error {
	var settings finding.Settings
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	flags.BoolVar(&settings.NaN, "nan", false, "also report the first NaN that a kernel computes")
	flags.BoolVar(&settings.Perf, "perf", false, "also print each line's coalescing, bank conflicts and divergence")
	flags.BoolVar(&settings.Strict, "strict", false, "report every slice that is not freed, even if its device is closed")
	t, err := parseTarget(flags, checkUsage, args, stderr)
	if err != nil {
		return err
	}
	if settings.Dir, err = os.MkdirTemp("", "weft-check-"); err != nil {
		return err
	}
	defer os.RemoveAll(settings.Dir)
	if settings.Dir, err = filepath.Abs(settings.Dir); err != nil { // tests run in other folders
		return err
	}

	failure := t.run(append(settings.Environ(), "WEFT_DEVICE=sim", "WEFT_REQUIRE="), stdout, stderr)
	if failure != nil && !errors.As(failure, new(runError)) {
		return failure
	}
	summary, err := finding.Read(settings.Dir)
	if err != nil {
		return errors.Join(failure, err)
	}
	files := &sourceFiles{find: t.sourceFinder()}
	if len(summary.Figures) > 0 {
		fmt.Fprintln(stdout)
		source := func(file string, line int) string { return files.line(files.path(file), line) }
		if err := cost.Report(stdout, summary.Figures, files.path, source); err != nil {
			return err
		}
	}
	return printVerdict(stderr, summary, t.test, failure, files)
}

// printVerdict prints what a run that ended with failure has found, and returns an error unless all is well.
func printVerdict(w io.Writer, s *finding.Summary, tests bool, failure error, files *sourceFiles) error {
	found := s.Findings(failure != nil)
	if len(s.Findings(false)) > len(found) {
		fmt.Fprintln(w, "weft check: slices on a device that is still open do not count as leaks, since the run failed")
	}
	if tests && failure == nil {
		found = excuseFailures(w, found, files)
	}
	for _, f := range found {
		fmt.Fprintln(w)
		files.localise(f).Print(w, files.line)
	}
	if len(found) > 0 {
		fmt.Fprintln(w)
	}
	if left := s.Queued - s.Checked; left > 0 {
		fmt.Fprintf(w, "weft check: %d of %s did not run, and so went unchecked: a stream had failed, or nothing waited for it\n",
			left, launches(s.Queued))
	}

	var problems []string
	switch {
	case len(found) > 0:
		problems = append(problems, finding.Count(len(found), "finding", "findings")+" in "+launches(s.Checked))
	case s.Checked == 0:
		problems = append(problems, "nothing was checked, since no kernel ran")
	default:
		fmt.Fprintf(w, "weft check: no findings in %s\n", launches(s.Checked))
	}
	if failure != nil {
		problems = append(problems, failure.Error())
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}

// excuseFailures only mentions the panics and errors among found. Tests that pass have meant them, since each fails its stream.
func excuseFailures(w io.Writer, found []finding.Finding, files *sourceFiles) (others []finding.Finding) {
	for _, f := range found {
		switch {
		case f.Kind == finding.Panic && len(f.Places) > 0:
			fmt.Fprintf(w, "weft check: kernel %s panicked at %s:%d, which the tests allow\n", f.Kernel, files.path(f.Places[0].File), f.Places[0].Line)
		case f.Kind == finding.Unawaited:
			fmt.Fprintf(w, "weft check: a stream failed at %s:%d, which the tests allow: %s\n", files.path(f.Places[0].File), f.Places[0].Line, f.Message)
		default:
			others = append(others, f)
		}
	}
	return others
}

func launches(n int) string { return finding.Count(n, "launch", "launches") }

// sourceFiles reads the files that findings name.
type sourceFiles struct {
	find  func(file string) string
	lines map[string][]string
}

// path returns a file's name as the go command would print it: relative, if it is below the current folder.
func (s *sourceFiles) path(file string) string {
	path := s.find(file)
	if dir, err := os.Getwd(); err == nil {
		if short, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(short) {
			return short
		}
	}
	return path
}

func (s *sourceFiles) localise(f finding.Finding) finding.Finding {
	f.Places, f.Related = slices.Clone(f.Places), slices.Clone(f.Related)
	for _, places := range [][]finding.Place{f.Places, f.Related} {
		for i := range places {
			p := &places[i]
			p.File, p.Callers = s.path(p.File), slices.Clone(p.Callers)
			for j := range p.Callers {
				p.Callers[j].File = s.path(p.Callers[j].File)
			}
		}
	}
	return f
}

// line returns the text of a line, or "" if it cannot be read.
func (s *sourceFiles) line(path string, number int) string {
	if s.lines == nil {
		s.lines = map[string][]string{}
	}
	if s.lines[path] == nil {
		text, _ := os.ReadFile(path) // a finding is of use without its source
		s.lines[path] = strings.Split(string(text), "\n")
	}
	if number < 1 || number > len(s.lines[path]) {
		return ""
	}
	return s.lines[path][number-1]
}
