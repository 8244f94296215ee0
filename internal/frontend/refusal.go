package frontend

import (
	"fmt"
	"go/token"
	"strings"
)

// Refusal explains why a kernel cannot be compiled.
type Refusal struct {
	Pos    token.Position
	What   string
	Chain  []Call // from the kernel to the function that holds Pos
	Remedy string
}

// Call is one step of a call chain.
type Call struct {
	Pos            token.Position
	Caller, Callee string
}

func (r *Refusal) Error() string {
	var out strings.Builder
	if r.Pos.IsValid() {
		fmt.Fprintf(&out, "%s: ", r.Pos)
	}
	out.WriteString(r.What)
	for _, call := range r.Chain {
		fmt.Fprintf(&out, "\n\t%s: %s calls %s", call.Pos, call.Caller, call.Callee)
	}
	if r.Remedy != "" {
		out.WriteString("\n\tremedy: " + r.Remedy)
	}
	return out.String()
}
