package cuda

import (
	"sync"
	"testing"
)

// UseDriver makes library the driver until the test ends.
func UseDriver(t testing.TB, library string) {
	previous := initDriver
	t.Cleanup(func() { initDriver = previous })
	initDriver = sync.OnceValues(func() (int, error) { return loadDriver(library) })
}
