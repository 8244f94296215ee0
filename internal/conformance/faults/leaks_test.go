package faults

import (
	"runtime"
	"sync"

	"github.com/weft-gpu/weft"
)

var leaks = []fault{
	{name: "neverClose", run: neverClose},
	{name: "freeOnlyOne", run: freeOnlyOne},
	{name: "allocateInLoop", run: allocateInLoop},
	{name: "leakInHandler", run: leakInHandler},
	{name: "leakOnEarlyReturn", run: leakOnEarlyReturn},
	{name: "dropError", run: dropError},
	{name: "hoard", run: hoard},
	{name: "leaveToClose", run: leaveToClose, options: "strict"},
}

func neverClose(dev *weft.Device, mended bool) {
	s := dev.NewStream()
	x := weft.Make[float32](s, 1001) // want leak
	launchFill(s, all, x, 1)
	if must(s.Sync()); mended {
		must(dev.Close())
	}
	runtime.KeepAlive(x)
}

// freeOnlyOne need not close its device, if it frees all.
func freeOnlyOne(dev *weft.Device, mended bool) {
	s := dev.NewStream()
	x := weft.Make[float32](s, size)
	y := weft.Upload(s, make([]float32, 2001)) // want leak
	launchDouble(s, all, y, x)
	if x.Free(); mended {
		y.Free()
	}
	must(s.Close())
	runtime.KeepAlive(y)
}

func dropError(dev *weft.Device, mended bool) {
	defer dev.Close()
	s := dev.NewStream()
	x := weft.Make[float32](s, size)
	if launchFill(s, all, x, 1); !mended {
		x.Free()
	}
	weft.Clear(s, x) // want unawaited-error
}

func allocateInLoop(dev *weft.Device, mended bool) {
	defer dev.Close()
	s := dev.NewStream()
	var layers []floats // which are in use until the end
	for range 50 {
		layers = append(layers, weft.Make[float32](s, 16))
	}
	for _, layer := range layers {
		out := weft.Make[float32](s, 16) // want leak
		if launchDouble(s, weft.Over(16), out, layer); mended {
			out.Free()
		}
	}
}

func leakInHandler(dev *weft.Device, mended bool) {
	defer dev.Close()
	for range 40 {
		var request sync.WaitGroup
		request.Go(func() {
			s := dev.NewStream()
			defer s.Close()
			x := weft.Upload(s, []float32{1, 2, 3}) // want leak
			if mended {
				defer x.Free()
			}
			launchDouble(s, weft.Over(3), x, x)
		})
		request.Wait()
	}
}

func leakOnEarlyReturn(dev *weft.Device, mended bool) {
	defer dev.Close()
	s := dev.NewStream()
	for i := range 60 {
		x := weft.MakePinned[float32](s, 4) // want leak
		if i%3 == 0 && !mended {
			continue
		}
		launchFill(s, weft.Over(4), x, 1)
		x.Free()
	}
}

// hoard can still reach all that it has made.
func hoard(dev *weft.Device, mended bool) {
	defer dev.Close()
	s := dev.NewStream()
	var results []floats
	for range 1100 {
		results = append(results, weft.Make[float32](s, 1)) // want leak
	}
	if launchFill(s, weft.Over(1), results[0], 1); mended {
		for _, x := range results {
			x.Free()
		}
	}
}

func leaveToClose(dev *weft.Device, mended bool) {
	defer dev.Close()
	s := dev.NewStream()
	x := weft.Make[float32](s, size) // want leak
	if launchFill(s, all, x, 1); mended {
		x.Free()
	}
}
