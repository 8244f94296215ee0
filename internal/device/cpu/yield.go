package cpu

import (
	"runtime"
	"time"
)

// A yielder shares a core with the program's other goroutines. Timers and the collector would else wait
// 10 ms for it, at each of their steps.
type yielder struct {
	keepUntil, generousUntil time.Time
}

func (y *yielder) yield() {
	start := time.Now()
	if start.Before(y.keepUntil) {
		return
	}
	// runtime.GC gives way after every span that it sweeps, so it needs many turns.
	const generousTurns, noticeable, greedy = 128, 20 * time.Microsecond, 5 * time.Millisecond
	now, turns := start, 1
	if start.Before(y.generousUntil) {
		turns = generousTurns
	}
	for away := time.Duration(0); turns > 0 && away < noticeable; turns-- {
		before := now
		runtime.Gosched()
		now = time.Now()
		switch away = now.Sub(before); {
		case away > greedy: // it ran until it was preempted, and so shall the kernel
			y.keepUntil = now.Add(greedy)
		case away > noticeable:
			y.generousUntil = now.Add(greedy)
		}
	}
}
