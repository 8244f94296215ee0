package facts

// Fit says how compiled code suits a launch.
type Fit uint8

// The fits, from worst to best.
const (
	Wrong   Fit = iota // the code assumes something that does not hold
	Correct            // compiling again might give faster code
	Exact              // compiling again would give the same code
)

// Tape replays a graph's guards for other launches. It is not safe for concurrent use.
type Tape struct {
	nodes   []node
	inputs  []Ref
	steps   []Ref
	guards  []guard
	outputs []Ref
	spans   []Span
	fit     Fit
	played  bool
	work    int // the steps computed so far
	memo    *memo
}

type guard struct {
	cond Ref
	held bool
}

// Tape returns the guards so far, and outputs, which a launch must determine.
func (g *Graph) Tape(outputs []Ref) *Tape {
	needed := make([]bool, len(g.nodes))
	needed[0] = true
	for _, list := range [][]Ref{g.guards, outputs} {
		for _, r := range list {
			needed[r] = true
		}
	}
	for r := len(g.nodes) - 1; r > 0; r-- {
		for _, arg := range g.nodes[r].args {
			needed[arg] = needed[arg] || needed[r]
		}
	}
	t := &Tape{}
	moved := make([]Ref, len(g.nodes))
	for r, n := range g.nodes {
		if !needed[r] {
			continue
		}
		moved[r] = Ref(len(t.nodes))
		for i, arg := range n.args {
			n.args[i] = moved[arg]
		}
		t.nodes, t.spans = append(t.nodes, n), append(t.spans, n.span)
		if n.kind.isInput() {
			t.inputs = append(t.inputs, moved[r])
		} else if n.kind != constant {
			t.steps = append(t.steps, moved[r])
		}
	}
	for _, r := range g.guards {
		t.guards = append(t.guards, guard{moved[r], g.now[r].within(yes)})
	}
	for _, r := range outputs {
		t.outputs = append(t.outputs, moved[r])
	}
	return t
}

// Play evaluates the tape for l. It only reads the inputs if they are the same as last time, and
// allocates nothing but one memo.
func (t *Tape) Play(l *Launch) Fit {
	for _, r := range t.inputs {
		if s := t.nodes[r].read(l); s != t.spans[r] {
			t.spans[r], t.played = s, false
		}
	}
	switch {
	case t.played:
	case t.memo != nil:
		t.memo.recall(t)
	default:
		t.compute()
		if t.work += len(t.steps); t.work >= memoAfter {
			t.memo = &memo{rows: make([]Span, (len(t.inputs)+len(t.outputs))<<memoBits)}
		}
	}
	t.played = true
	return t.fit
}

func (t *Tape) compute() {
	for _, r := range t.steps {
		t.spans[r] = t.nodes[r].compute(t.spans)
	}
	t.fit = Exact
	for _, g := range t.guards {
		switch holds := t.spans[g.cond].within(yes); {
		case g.held && !holds:
			t.fit = Wrong
		case holds && !g.held:
			t.fit = min(t.fit, Correct)
		}
	}
}

// Output returns output i of the last Play.
func (t *Tape) Output(i int) int64 { return t.spans[t.outputs[i]].Lo }

// Outputs counts the outputs.
func (t *Tape) Outputs() int { return len(t.outputs) }

// Assumptions counts the guards that the code relies on.
func (t *Tape) Assumptions() (n int) {
	for _, g := range t.guards {
		if g.held {
			n++
		}
	}
	return n
}
