package cpu

import (
	"runtime"
	"time"
)

const (
	// Every worker offers its core this often. Timers and the collector would else wait 10 ms at each step.
	longTurn = time.Millisecond
	// A launch's first worker does so more often. If all did, they would queue for the scheduler's lock.
	shortTurn  = 150 * time.Microsecond
	noticeable = 40 * time.Microsecond // others have wanted the core, and may be collecting
	greedy     = 5 * time.Millisecond
	// runtime.GC gives way after every span that it sweeps, so it needs many turns.
	generousTurns = 128
)

// A yielder shares a core with the program's other goroutines.
type yielder struct {
	keepUntil, generousUntil time.Time
}

func (y *yielder) yield(first bool) {
	now, keep, turns := time.Now(), longTurn, 1
	if now.Before(y.keepUntil) {
		return
	}
	if first {
		if keep = shortTurn; now.Before(y.generousUntil) {
			turns = generousTurns
		}
	}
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
