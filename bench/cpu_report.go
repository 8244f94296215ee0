package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A table reports one heat, with a column for each rival that is present.
type table struct {
	group   string
	rivals  []rival
	missing []string // what its figures lack
}

func newTable(h heat, rivals []rival) table {
	t := table{group: h.group}
	for _, r := range rivals {
		switch {
		case !slices.Contains(h.rivals, r.name):
		case r.missing != nil:
			t.missing = append(t.missing, r.name)
		default:
			t.rivals = append(t.rivals, r)
		}
	}
	return t
}

func (t table) names() (names []string) {
	for _, r := range t.rivals {
		names = append(names, r.name)
	}
	return names
}

func (t table) printCells(w io.Writer, name string, size any, times []string, speed, note string) {
	line := fmt.Sprintf("%-28s %10v", name, size)
	for _, cell := range times {
		line += fmt.Sprintf(" %12s", cell)
	}
	if len(t.rivals) > 0 {
		line += fmt.Sprintf(" %7s", speed)
	}
	fmt.Fprintln(w, strings.TrimRight(line+"  "+note, " "))
}

func (t table) printHeading(w io.Writer) {
	fmt.Fprintln(w)
	t.printCells(w, "case", "size", append([]string{"Weft"}, t.names()...), "speed", "")
}

func (t table) printRow(w io.Writer, o outcome) {
	var times, notes []string
	for _, seconds := range append([]float64{o.weft.Seconds}, o.seconds...) {
		cell := "-"
		if seconds > 0 {
			cell = formatTime(seconds)
		}
		times = append(times, cell)
	}
	if o.err != nil {
		t.printCells(w, o.name, o.size, times, "-", "")
		printFailure(w, o.name, o.err)
		return
	}
	if o.fastest != "" && !slices.Contains(t.names(), o.fastest) {
		notes = append(notes, o.fastest)
	}
	if o.fastest != "" && o.bytes != nil {
		notes = append(notes, fmt.Sprintf("%.1f against %.1f GB/s", o.gigabytesPerSecond(o.weft), o.gigabytesPerSecond(o.peer)))
	}
	if o.weft.Allocations != nil {
		notes = append(notes, fmt.Sprintf("%.2f Go allocations a call", *o.weft.Allocations))
	}
	t.printCells(w, o.name, o.size, times, fmt.Sprintf("%.2f×", o.speed()), strings.Join(notes, "; "))
	if o.dropped != nil {
		printFailure(w, o.name, o.dropped)
	}
}

func (t table) summary(results []result) (lines []string) {
	for _, r := range passing(results) {
		switch {
		case r.name == launchName:
			lines = append(lines, "a small launch and its wait: "+formatTime(r.weft.Seconds))
		case r.name == compileName:
			lines = append(lines, "compiling a small kernel, with its first launch: "+formatTime(r.weft.Seconds))
		case t.group == "scaling":
			lines = append(lines, fmt.Sprintf("scaling: %.2f× from 1 core to %s", r.speed(), describeCores()))
		}
	}
	if mean := meanSpeed(results, t.group); mean != "" && len(t.rivals) > 0 && t.group != "scaling" {
		against := strings.Join(t.names(), " and ")
		if len(t.rivals) > 1 {
			against = "the faster of " + against
		}
		lines = append(lines, fmt.Sprintf("%s, against %s: %s", t.group, against, mean))
	}
	if len(t.missing) > 0 {
		lines = append(lines, fmt.Sprintf("%s: INCOMPLETE, measured without %s", t.group, strings.Join(t.missing, ", ")))
	}
	return lines
}
