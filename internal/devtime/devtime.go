// Package devtime times queued work by the device's own clock.
package devtime

import (
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/core"
)

// Measure waits for s, calls queue, and returns how long the device took over the work that it
// queued on s, or the stream's failure. A GPU times it with events, and other devices by the wall clock.
//
// Time in which the device waits for queue counts too, so launch each kernel once beforehand to compile it.
func Measure(s *weft.Stream, queue func()) (time.Duration, error) {
	return (*core.Stream)(s).Elapsed(queue)
}
