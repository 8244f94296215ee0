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

const (
	turn       = 150 * time.Microsecond
	noticeable = 40 * time.Microsecond // others have wanted the core, and may be collecting
	greedy     = 5 * time.Millisecond
	// runtime.GC gives way after every span that it sweeps, so it needs many turns.
	generousTurns = 128
)

func (y *yielder) yield() {
	start := time.Now()
	if start.Before(y.keepUntil) {
		return
	}
	now, turns := start, 1
	if start.Before(y.generousUntil) {
		turns = generousTurns
	}
	keep := turn
	for away := time.Duration(0); turns > 0 && away < noticeable; turns-- {
		before := now
		runtime.Gosched()
		now = time.Now()
		switch away = now.Sub(before); {
		case away > greedy: // it ran until it was preempted, and so shall the kernel
			keep = greedy
		case away > noticeable:
			y.generousUntil = now.Add(greedy)
		}
	}
	y.keepUntil = now.Add(keep)
}
