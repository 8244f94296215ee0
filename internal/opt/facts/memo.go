package facts

// A factorisation launches one kernel with a hundred shapes, over and over, and a long tape takes longer than the driver does.
const (
	memoAfter = 20000 // steps that a tape computes before it gets a memo
	memoBits  = 8
)

// A memo has the results of a tape's earlier plays. Each row has its inputs and then its outputs.
type memo struct {
	fits   [1 << memoBits]Fit
	filled [1 << memoBits]bool
	rows   []Span
}

// recall sets t's fit and outputs for its inputs.
func (m *memo) recall(t *Tape) {
	var hash uint64
	for _, r := range t.inputs {
		hash = (hash ^ hash>>32 + uint64(t.spans[r].Lo) + uint64(t.spans[r].Zeros)) * 0x9e3779b97f4a7c15
	}
	slot, width := int(hash>>(64-memoBits)), len(t.inputs)+len(t.outputs)
	inputs, outputs := m.rows[slot*width:], m.rows[slot*width+len(t.inputs):]
	known := m.filled[slot]
	for i, r := range t.inputs {
		known, inputs[i] = known && inputs[i] == t.spans[r], t.spans[r]
	}
	if known {
		t.fit = m.fits[slot]
		for i, r := range t.outputs {
			t.spans[r] = outputs[i]
		}
		return
	}
	t.compute()
	m.fits[slot], m.filled[slot] = t.fit, true
	for i, r := range t.outputs {
		outputs[i] = t.spans[r]
	}
}
