// Package finding carries what the sim device finds wrong with a program to "weft check".
//
// The command passes [Settings] through the environment. Each sim device then has a [Log], which
// writes every entry to a file at once, so that nothing is lost however the process ends.
package finding

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a class of fault. Its text is the label that the command prints.
type Kind string

// The kinds of finding.
const (
	SharedRace       Kind = "shared-race"
	GlobalRace       Kind = "global-race"
	Uninitialised    Kind = "uninitialised"
	DivergentBarrier Kind = "divergent-barrier"
	DivergentWarp    Kind = "divergent-warp"
	AsyncCopy        Kind = "async-copy"
	Misuse           Kind = "misuse" // of another of NVIDIA's own instructions
	Deadlock         Kind = "deadlock"
	Panic            Kind = "panic"
	NaN              Kind = "nan"
	StreamRace       Kind = "stream-race"
	Leak             Kind = "leak"
	// Unawaited is a call's error that was still on its stream when that closed.
	Unawaited Kind = "unawaited-error"
	// Unchecked is a launch that sim could not run.
	Unchecked Kind = "unchecked"
)

// Finding is one fault. It is reported at its first place, or at the user's call that leads there.
type Finding struct {
	Kind    Kind
	Kernel  string `json:",omitempty"`
	Message string // a clause in lower case, without the places
	Remedy  string // likewise
	Places  []Place
	Related []Place `json:",omitempty"` // lines that only help to understand it
	// FailsStream tells that the program gets an error for it too.
	FailsStream bool `json:",omitempty"`
}

// Place is a Go line that has a part in a fault.
type Place struct {
	File string // as the Go runtime would report it
	Line int
	What string  // what happens there: "write", "waits at a barrier"
	By   *Thread `json:",omitempty"` // nil on the host
	// Callers lead to the line, from the nearest on.
	Callers []Call `json:",omitempty"`
}

// Call is the line of a call.
type Call struct {
	File string
	Line int
}

func (c Call) String() string { return fmt.Sprintf("%s:%d", c.File, c.Line) }

// Thread names a thread of a launch.
type Thread struct{ Block, Index [3]int }

func (p Place) String() string {
	text := fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.What)
	if p.By != nil {
		text += fmt.Sprintf(", in block %v, thread %v", p.By.Block, p.By.Index)
	}
	return text
}

// Key is the same for findings of one kind at the same lines, in whatever order and threads. Kernels that
// share a helper differ, but not the instances of a generic one.
func (f Finding) Key() string {
	var lines []string
	for _, p := range f.Places {
		lines = append(lines, fmt.Sprintf("%s:%d", p.File, p.Line))
	}
	if len(lines) == 0 {
		lines = []string{f.Kernel, f.Message}
	}
	slices.Sort(lines)
	kernel, _, _ := strings.Cut(f.Kernel, "[")
	return string(f.Kind) + " " + kernel + " " + strings.Join(lines, " ")
}

func (f Finding) String() string {
	var text strings.Builder
	f.Print(&text, nil)
	return strings.TrimSuffix(text.String(), "\n")
}
