package cost

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weft-gpu/weft/internal/finding"
)

// A line gets advice from these figures on.
const (
	slowRatio = 1.2 // of sectors or wavefronts to the least
	// A request for this many sectors costs no more than a coalesced one, however little of them it uses.
	cheapSectors = 2
	slowIdle     = 0.1 // of the kernel's lanes, idle because of one line
)

// Report writes a table and advice for each kernel among launches, which are [Figures] in JSON. If source is not nil,
// it gives the text of a line, or "". If name is not nil, it gives the form in which a file is shown.
func Report(w io.Writer, launches []json.RawMessage, name func(file string) string, source func(file string, line int) string) error {
	kernels, err := byKernel(launches)
	if err != nil {
		return err
	}
	if name == nil {
		name = func(file string) string { return file }
	}
	var out strings.Builder
	slow := 0
	for _, f := range kernels {
		f.writeTable(&out)
		for _, l := range f.Lines {
			advice := f.advice(&l)
			slow += min(len(advice), 1)
			for _, a := range advice {
				fmt.Fprintf(&out, "%s:%d: %s\n", name(l.File), l.Line, a.problem)
				if source != nil && source(l.File, l.Line) != "" {
					fmt.Fprintf(&out, "        %s\n", strings.TrimSpace(source(l.File, l.Line)))
				}
				for _, call := range a.callers {
					fmt.Fprintf(&out, "        called from %s:%d\n", name(call.File), call.Line)
				}
				fmt.Fprintf(&out, "    remedy: %s\n", a.remedy)
			}
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "perf: %s in %s, as predicted for an NVIDIA GPU\n", plural(slow, "slow line"), plural(len(kernels), "kernel"))
	_, err = io.WriteString(w, out.String())
	return err
}

// byKernel sums the launches of each kernel, and puts the kernel that issues most first.
func byKernel(launches []json.RawMessage) ([]*Figures, error) {
	type identity struct{ name, file string } // packages may have kernels of one name
	kernels := map[identity]*Figures{}
	for _, encoded := range launches {
		var f Figures
		if err := json.Unmarshal(encoded, &f); err != nil {
			return nil, fmt.Errorf("reading a launch's figures: %w", err)
		}
		key := identity{f.Kernel, f.File}
		if kernels[key] == nil {
			kernels[key] = &Figures{Kernel: f.Kernel, File: f.File}
		}
		kernels[key].add(&f)
	}
	return slices.SortedFunc(maps.Values(kernels), func(a, b *Figures) int {
		return cmp.Or(cmp.Compare(b.Issued, a.Issued), cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.File, b.File))
	}), nil
}

func (f *Figures) writeTable(out *strings.Builder) {
	fmt.Fprintf(out, "kernel %s: %s, %s", f.Kernel, plural(f.Launches, "launch"), plural(f.Blocks, "block"))
	if f.Sampled < f.Blocks {
		fmt.Fprintf(out, ", scaled from a sample of %d", f.Sampled)
	}
	out.WriteString("\n")
	for _, note := range []struct {
		holds bool
		text  string
	}{
		{f.Coarsened, "each lane does the work of several Over threads"},
		{f.Skipped, "the turns of long loops were sampled"},
		{f.Incomplete, "parts of blocks were left out: they ran too long, or waited for other blocks"},
		{f.Guessed, "some branches or addresses depend on values that are not modelled"},
	} {
		if note.holds {
			fmt.Fprintf(out, "    note: %s\n", note.text)
		}
	}
	var rows strings.Builder
	for _, l := range f.Lines {
		if l.Line == 0 {
			continue
		}
		at, lanes := fmt.Sprintf("%s:%d", path.Base(l.File), l.Line), l.Lanes/l.Issued
		for _, a := range l.Accesses {
			fmt.Fprintf(&rows, "    %s\t%s\t%.0f\t%.1f\t%.1f %s, least %.1f\n", at, a.title(), a.Requests, lanes, a.Taken/a.Requests, a.unit(), a.Least/a.Requests)
		}
		if l.Splits > 0 {
			fmt.Fprintf(&rows, "    %s\tbranch\t%.0f\t%.1f\t%s split\n", at, l.Branches, lanes, percent(l.Splits/l.Branches))
		}
	}
	if rows.Len() > 0 {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "    line\twhat\ttimes\tlanes\teach time\n%s", rows.String())
		_ = table.Flush() // a Builder cannot fail
	}
}

func (a *Access) title() string {
	if a.Shared {
		return a.Verb + " shared"
	}
	return a.Verb + " " + a.Memory
}

func (a *Access) unit() string {
	if a.Shared {
		return "wavefronts"
	}
	return "sectors"
}

type advice struct {
	problem, remedy string
	callers         []finding.Call
}

func (f *Figures) advice(l *Line) (all []advice) {
	if l.Line == 0 {
		return nil
	}
	for _, a := range l.Accesses {
		if a.Remedy == "" || a.Taken < slowRatio*a.Least || !a.Shared && a.Taken <= cheapSectors*a.Requests {
			continue
		}
		kind := "uncoalesced"
		if a.Shared {
			kind = "bank-conflict"
		}
		all = append(all, advice{fmt.Sprintf("%s: %s takes %.1f %s where %.1f would do: %s",
			kind, a.title(), a.Taken/a.Requests, a.unit(), a.Least/a.Requests, a.Cause), a.Remedy, a.Callers})
	}
	if idle := l.Idle / (warpSize * f.Issued); idle >= slowIdle {
		all = append(all, advice{fmt.Sprintf("divergent: %s of the branches here split a warp, which leaves %s of the kernel's lanes idle",
			percent(l.Splits/l.Branches), percent(idle)), l.branchRemedy(), nil})
	}
	return all
}

func (l *Line) branchRemedy() string {
	switch {
	case l.EndsLoop:
		return "a warp stays in the loop until its last lane leaves: give neighbouring threads work of like length, or a whole warp to each long piece"
	case 2*l.Scattered > l.Splits:
		return "the lanes of the two sides are interleaved: renumber the threads or sort the data, so that runs of 32 take one side"
	}
	return "only part of a warp takes each side: move the boundary to a multiple of 32 threads, or share that work among the lanes"
}

func percent(share float64) string {
	if share < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		noun += "e"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
