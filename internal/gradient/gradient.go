// Package gradient gives package nn what it needs of package tensor in order to track parameters and average their gradients,
// without adding to tensor's API. Package tensor sets the variables, whose arguments of type any are tensors.
package gradient

// State says what the memory of a parameter's gradient holds.
type State uint8

// The states. A backward pass leaves Local, and ZeroGrad None.
const (
	None     State = iota // zero, whatever the memory holds
	Local                 // something that the other ranks have not seen
	Averaged              // the mean over the ranks
	Foreign               // the mean over the ranks, to which this one gave nothing
)

func (s State) String() string {
	return [...]string{"no gradient", "a gradient", "an averaged gradient", "only the other ranks' gradient"}[s]
}

// A Param is a parameter. Those of one tensor are equal.
type Param interface {
	// Order is greater for a parameter that was made later.
	Order() int
	// Len counts its elements, also those outside the view that it came from.
	Len() int
	// State is what a graph that is being captured then depends on.
	State() State
	// Share makes the state Averaged or Foreign, and gives zeros to a parameter that has no gradient.
	Share()
}

var (
	// Of returns the parameter that a tensor is, or is a view of.
	Of func(param any) Param
	// Sources returns the parameters that a result would pass a gradient to.
	Sources func(result any) []Param
	// Backward is the loss's Backward. Between operations it calls progress, which may ask whether the pass
	// has yet to queue work on a parameter's gradient.
	Backward func(loss any, progress func(awaited func(Param) bool))
)
