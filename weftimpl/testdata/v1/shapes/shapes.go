// Package shapes lends a function to the frozen kernels.
package shapes

// Rect is a rectangle.
type Rect struct{ W, H int32 }

// Area returns the area of r.
func (r Rect) Area() int32 { return r.W * r.H }
