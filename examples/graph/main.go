// Graph reads a list of edges, and prints its breadth-first depths, PageRank, components and triangles.
//
// Usage:
//
//	go run ./examples/graph [-directed] [-weighted] [-source NODE] [-o nodes.csv] FILE
//
// Each line of the file names two nodes, by numbers or by words. Package network has the kernels.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/graph/network"
	"github.com/weft-gpu/weft/examples/internal/command"
	"github.com/weft-gpu/weft/examples/internal/progress"
)

const (
	tolerance   = 1e-10 // of the change in all ranks together, in one step
	stepsAtOnce = 10    // that are queued between waits
	mostListed  = 12    // of the levels' and the components' sizes
)

type options struct {
	file, source, output       string
	directed, weighted, header bool
	damping                    float64
	top, titles                int
}

func main() { command.Main("graph", parse, run) }

func parse(flags *flag.FlagSet, args []string) (o options, err error) {
	flags.BoolVar(&o.directed, "directed", false, "an edge leads only from its first node to its second")
	flags.BoolVar(&o.weighted, "weighted", false, "the third column, or that headed weight, weighs the edges for PageRank")
	flags.BoolVar(&o.header, "header", false, "the first row is a title, although it looks like an edge")
	flags.IntVar(&o.titles, "titles", -1, "the `number` of rows above the edges, not counting comments; -1 judges by their looks")
	flags.StringVar(&o.source, "source", "", "the `node` at which the search starts (default: the file's first)")
	flags.Float64Var(&o.damping, "damping", 0.85, "PageRank's `chance` of following an edge")
	flags.IntVar(&o.top, "top", 5, "the `number` of highest ranks to print")
	flags.StringVar(&o.output, "o", "", "write each node's depth, rank and component to this CSV `file`")
	files, err := command.Parse(flags, args, 1, 1, "FILE",
		"It prints a graph's breadth-first depths, PageRank, components and triangles. Each line of FILE names two nodes.")
	o.file = cmp.Or(files...)
	return o, cmp.Or(err,
		command.InRange("damping", o.damping, 0, 0.999), command.InRange("top", o.top, 1, math.MaxInt32),
		command.InRange("titles", o.titles, -1, titleRows-1), command.CheckOutput(o.output, ".csv", o.file),
	)
}

// findings has an element of each slice for each node.
type findings struct {
	names              []string
	depths, components []int32
	ranks              []float64
}

// run prints each result to out as it comes, and the progress to status.
func run(out, status io.Writer, dev *weft.Device, o options) error {
	s := dev.NewStream()
	defer s.Close()
	list, err := readEdges(s, status, o)
	if err != nil {
		return err
	}
	source, known := list.numbers[cmp.Or(o.source, list.names[0])]
	if !known {
		return fmt.Errorf("-source %q: %s has no such node", o.source, o.file)
	}
	g, err := network.New(s, list.Edges)
	if err != nil {
		return err
	}
	defer g.Free()
	edges, loops, err := g.Size(s)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "device      %v\nnodes       %d\n", dev, g.Nodes)
	fmt.Fprintf(out, "edges       %d, of which %d are self-loops; %d repeats were merged\n", edges, loops, len(list.From)-edges)

	f := findings{names: list.names}
	labels := weft.MakeUninit[int32](s, g.Nodes)
	defer labels.Free()
	if err := g.Depths(s, labels, source); err != nil {
		return err
	}
	if f.depths, err = weft.Download(s, labels); err != nil {
		return err
	}
	levels, reached := tally(f.depths)
	fmt.Fprintf(out, "BFS         from %s: %d nodes reached, depth %d, levels %s\n", f.names[source], reached, len(levels)-1, abridge(levels))

	if f.ranks, err = pageRank(s, status, g, o.damping); err != nil {
		return err
	}
	f.printRanks(out, o.top)

	g.Components(s, labels)
	if f.components, err = weft.Download(s, labels); err != nil {
		return err
	}
	sizes, _ := tally(f.components)
	slices.SortFunc(sizes, func(a, b int) int { return b - a })
	fmt.Fprintf(out, "components  %d, of sizes %s\n", len(sizes), abridge(sizes))

	triangles, err := g.Triangles(s)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "triangles   %d\n", triangles)
	return command.SaveCSV(o.output, f.rows)
}

func pageRank(s *weft.Stream, status io.Writer, g *network.Graph, damping float64) ([]float64, error) {
	walk := g.NewWalk(s, damping)
	defer walk.Free()
	bar := progress.New(status, "PageRank", 0, "steps")
	defer bar.Close()
	// Each step shrinks the change by the damping or more, so this ends.
	for steps, change := 0, 1.0; change > tolerance; {
		for range stepsAtOnce {
			walk.Step(s)
		}
		var err error
		if change, err = walk.Change(s); err != nil {
			return nil, err
		}
		steps += stepsAtOnce
		bar.Set(int64(steps), fmt.Sprintf("change %.1e", change))
	}
	return weft.Download(s, walk.Ranks)
}

// tally counts the nodes that have each label, in the labels' order, and those that have any.
func tally(labels []int32) (counts []int, total int) {
	counts = make([]int, len(labels))
	for _, label := range labels {
		if label != network.Unreached {
			counts[label]++
			total++
		}
	}
	return slices.DeleteFunc(counts, func(n int) bool { return n == 0 }), total
}

func abridge(counts []int) string {
	text := strings.Trim(fmt.Sprint(counts[:min(len(counts), mostListed)]), "[]")
	if len(counts) > mostListed {
		text += " ..."
	}
	return text
}

func (f findings) printRanks(out io.Writer, top int) {
	order := make([]int, len(f.ranks))
	for v := range order {
		order[v] = v
	}
	// Ranks that differ only by rounding keep the file's order, on every device.
	slices.SortFunc(order, func(u, v int) int { return cmp.Or(cmp.Compare(float32(f.ranks[v]), float32(f.ranks[u])), u-v) })
	label := "PageRank"
	for _, v := range order[:min(top, len(order))] {
		fmt.Fprintf(out, "%-11s %.8f  %s\n", label, f.ranks[v], f.names[v])
		label = ""
	}
}

func (f findings) rows(add func(...string)) {
	add("node", "depth", "pagerank", "component")
	for v, name := range f.names {
		depth := ""
		if f.depths[v] != network.Unreached {
			depth = strconv.Itoa(int(f.depths[v]))
		}
		add(name, depth, strconv.FormatFloat(f.ranks[v], 'g', 10, 64), f.names[f.components[v]])
	}
}
