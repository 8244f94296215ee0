package conformance

import (
	"iter"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

// A trace is a hash of the steps that a thread took, in order.
type trace uint32

func (h *trace) step(v int) { *h = *h*31 + trace(v) + trace(v>>32) + 1 }

// note takes a step and returns v, to show when an operand is evaluated.
func (h *trace) note(v int) int {
	h.step(v)
	return v
}

// checkTraces launches a kernel whose threads take different paths through the same data.
func checkTraces[R any](t *testing.T, launch func(*weft.Stream, weft.Config, weft.Slice[int32], weft.Slice[R])) {
	const threads = 100
	agree(t, func(r *trial) {
		launch(r.s, weft.Over(threads), upload(r, random[int32](37, -20, 20)), zeros[R](r, threads))
	})
}

type controlResults struct{ loops, ranges, jumps, switches, gotos, conditions, returns, rotations trace }

//weft:kernel
func control(t kernel.Thread, data []int32, out []controlResults) {
	n := t.Global()
	out[n] = controlResults{
		loops(n), ranges(n, data), jumps(n), switches(n, data), gotos(n), conditions(n), returns(n, data), rotations(n),
	}
}

func TestControlFlow(t *testing.T) { checkTraces(t, launchControl) }

func loops(n int) (h trace) {
	for i := 0; i < n; i += 3 {
		h.step(i)
	}
	for i := n; i >= 0; i -= 7 {
		h.step(i)
	}
	for x := n + 1; x != 1; {
		if h.step(x); x%2 == 0 {
			x /= 2
		} else {
			x = 3*x + 1
		}
	}
	for b := uint8(200 + n); b > 9; b += 5 { // ends by wrapping
		h.step(int(b))
	}
	for i := int32(1<<31 - 1 - n%5); i > 0; i++ {
		h.step(int(i))
	}
	for {
		if n /= 3; h.note(n) == 0 {
			return h
		}
	}
}

func ranges(n int, data []int32) (h trace) {
	for i := range n%9 - 2 {
		h.step(i)
		i += 5 // does not affect the loop
		h.step(i)
	}
	for i := range uint8(n) {
		h.step(int(i * 7))
	}
	rest := data[n%len(data):]
	for i, v := range rest {
		rest = rest[:0] // was evaluated once
		h.step(i*int(v) + len(rest))
	}
	a := [4]int{n, 2, 3, 4}
	for i, v := range a { // a copy
		a[3-i] += v
	}
	for i, v := range &a { // not a copy
		a[3-i] += v
	}
	var last int
	for last = range a[:n%5] {
		h.step(a[last])
	}
	h.step(last)
	return h
}

func jumps(n int) (h trace) {
rows:
	for i := range 8 {
	columns:
		for j := range 8 {
			for k := range 3 {
				switch (n + i*j + k) % 11 {
				case 0:
					continue rows
				case 1:
					continue columns
				case 2:
					break columns
				case 3:
					if i > 4 {
						break rows
					}
					continue
				}
				h.step(i<<6 | j<<3 | k)
			}
			h.step(-j)
		}
		h.step(-i)
	}
	return h
}

func switches(n int, data []int32) (h trace) {
	switch v := n % 8; v {
	case 0, 5:
		h.step(10)
		fallthrough
	default:
		h.step(v)
		fallthrough
	case 2:
		if n > 50 {
			break
		}
		h.step(20)
	case 3:
	}
	switch n % 5 {
	case h.note(1), h.note(int(data[0]) & 3):
		h.step(30)
	case h.note(4):
		h.step(40)
	}
	switch {
	case n < 10:
		h.step(50)
	case n%2 == 0:
		h.step(60)
	}
	return h
}

func gotos(n int) (h trace) {
again:
	if n%4 == 1 {
		goto odd
	}
	h.step(n)
	if n > 60 {
		goto done
	}
odd:
	if n = n*2/3 - 1; n > 0 {
		goto again
	}
	h.step(n)
done:
	return h
}

func conditions(n int) (h trace) {
	if h.note(n%2) == 0 && h.note(n%3) == 0 || h.note(n%5) == 0 && h.note(n%7) != 0 {
		h.step(100)
	} else if v := h.note(n % 4); v > 1 {
		h.step(v)
	}
	either := h.note(n&8) != 0 || h.note(n&16) != 0
	if either != (n > 40) {
		h.step(200)
	}
	return h
}

func find(data []int32, sum int) (i, j int, found bool) {
	for i = range data {
		for j = range i {
			if int(data[i]+data[j]) == sum {
				return i, j, true
			}
		}
	}
	return
}

func describe(i, j int, found bool) int {
	if !found {
		return -i - j
	}
	return i*100 + j
}

func returns(n int, data []int32) (h trace) {
	h.step(describe(find(data[:12], n-50)))
	return h
}

// rotations has variables that all change at once on a loop's back edge, and one read after it.
func rotations(n int) (h trace) {
	a, b, c, before := 1, 2, 3, 0
	for range n {
		before = a
		a, b, c = b, c, a
		if a == 2 {
			b, c = c, b+a
		}
	}
	h.step(a<<24 + b<<16 + c<<8 + before)
	return h
}

type functionResults struct{ closures, iterators, methods, generics, interfaces trace }

//weft:kernel
func functionValues(t kernel.Thread, data []int32, out []functionResults) {
	n := t.Global()
	out[n] = functionResults{closures(n), iterators(n, data), methods(n), generics(n, data), interfaces(n)}
}

func TestFunctions(t *testing.T) { checkTraces(t, launchFunctionValues) }

func counterFrom(n int) func() int {
	return func() int {
		n++
		return n
	}
}

func twice(f func(int) int) func(int) int { return func(x int) int { return f(f(x)) } }

func square(x int) int { return x * x }

func closures(n int) (h trace) {
	first, second := counterFrom(n), counterFrom(-n)
	for range n % 4 {
		h.step(first())
	}
	h.step(first()*1000 + second())
	h.step(twice(twice(func(x int) int { return h.note(x) + n }))(1))
	h.step(twice(square)(n))
	for i := 0; i < 9; i++ {
		func() { i += n % 3 }()
		h.step(i)
	}
	return h
}

func countdown(n int, h *trace) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; n > 0 && yield(n); n-- {
		}
		h.step(-n)
	}
}

func positives[T number](data []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i, v := range data {
			if v > 0 && !yield(i, v) {
				return
			}
		}
	}
}

func iterators(n int, data []int32) (h trace) {
outer:
	for i := range countdown(n%7, &h) {
		for j, v := range positives(data) {
			switch (n + i + j) % 23 {
			case 0:
				continue outer
			case 1:
				break outer
			case 2:
				return h + 1
			}
			h.step(int(v))
		}
	}
	return h
}

type point struct{ x, y int }

func (p point) dot(q point) int { return p.x*q.x + p.y*q.y }

func (p point) flipped() point {
	p.x, p.y = p.y, p.x
	return p
}

func (p *point) scale(by int) { p.x, p.y = p.x*by, p.y*by }

type particle struct {
	mass int8
	point
}

func total(terms ...int) (sum int) {
	for _, v := range terms {
		sum += v
	}
	return sum + len(terms)
}

func methods(n int) (h trace) {
	p := particle{3, point{n, 2}}
	dot, scale := p.dot, p.scale // the first holds a copy of p
	scale(3)
	(*point).scale(&p.point, 2)
	h.step(dot(p.flipped()) + point.dot(p.point, point{1, int(p.mass)}))
	terms := [3]int{p.x, p.y, n}
	h.step(total() + total(n, 1) + total(terms[n%4:]...))
	return h
}

type stack[T any] struct {
	items [8]T
	depth int
}

func (s *stack[T]) push(v T) {
	s.items[s.depth] = v
	s.depth++
}

func (s *stack[T]) pop() T {
	s.depth--
	return s.items[s.depth]
}

type combiner[T any] interface{ combine(a, b T) T }

type adding[T number] struct{}

func (adding[T]) combine(a, b T) T { return a + b }

type scaledMax struct{ by int32 }

func (m scaledMax) combine(a, b int32) int32 { return max(a, b*m.by) }

func fold[T any, C combiner[T]](c C, data []T) (result T) {
	for _, v := range data {
		result = c.combine(result, v)
	}
	return result
}

func generics(n int, data []int32) (h trace) {
	var points stack[point]
	for i := range n % 9 {
		points.push(point{i, n})
	}
	for points.depth > 0 {
		h.step(points.pop().dot(point{3, 5}))
	}
	h.step(int(fold(adding[int32]{}, data[:n%30])))
	h.step(int(fold(scaledMax{int32(n - 50)}, data)))
	return h
}

func classify(v any) int {
	switch v := v.(type) {
	case nil:
		return -1
	case int:
		return v
	case point:
		return v.x - v.y
	}
	return -2
}

// interfaces has dynamic types that are known when compiling.
func interfaces(n int) (h trace) {
	var c combiner[int32] = scaledMax{2}
	h.step(int(c.combine(70, int32(n))))
	if m, ok := c.(scaledMax); ok {
		h.step(int(m.by))
	}
	h.step(classify(nil) + classify(n) + classify(point{n, 4}) + classify(1.5))
	return h
}
