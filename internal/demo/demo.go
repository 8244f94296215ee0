// Package demo is "weft demo": four small jobs, each run on a device and checked against plain Go.
package demo

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/demo/plain"
	"github.com/weft-gpu/weft/internal/devtime"
)

// A scale is how much work the demo does.
type scale struct {
	elements, matrix int
	width, height    int // of the scene
	warmUps, runs    int
}

// scaleFor keeps the demo to a few seconds on every device.
func scaleFor(dev *weft.Device) scale {
	switch dev.Name() {
	case "debug":
		return scale{elements: 1 << 20, matrix: 160, width: 800, height: 450, runs: 1}
	case "cpu":
		return scale{elements: 1 << 23, matrix: 512, width: 1280, height: 720, warmUps: 1, runs: 5}
	case "sim":
		return scale{elements: 1 << 16, matrix: 48, width: 160, height: 90, warmUps: 1, runs: 1}
	}
	return scale{elements: 1 << 25, matrix: 1024, width: 1280, height: 720, warmUps: 1, runs: 5}
}

// Run does the jobs on dev, reports them to out and returns the filtered photo. If photo has no
// pixels, a rendered scene takes its place.
func Run(dev *weft.Device, photo plain.Picture, out io.Writer) (plain.Picture, error) {
	return run(dev, scaleFor(dev), photo, out)
}

func run(dev *weft.Device, size scale, photo plain.Picture, out io.Writer) (_ plain.Picture, err error) {
	d := &demo{scale: size, s: dev.NewStream(), out: out, picture: photo}
	defer func() { err = errors.Join(err, d.s.Close()) }()
	jobs := []func() error{d.add, d.matmul, d.sum}
	if len(photo.Pix) == 0 {
		jobs = append(jobs, d.render)
	}
	fmt.Fprintf(out, "Device: %v\n\n", dev)
	d.printRow("job", "size", dev.Name(), "plain Go", "speed-up", "")
	for _, job := range append(jobs, d.filter) {
		if err := job(); err != nil {
			return plain.Picture{}, err
		}
	}
	fmt.Fprintln(out, "\nTimes leave out compiling and copies. Plain Go runs on one core.")
	return d.picture, nil
}

type demo struct {
	scale
	s       *weft.Stream
	out     io.Writer
	picture plain.Picture
}

// A job is one computation, done twice.
type job[T any] struct {
	name, size string
	launch     func()
	result     weft.Slice[T]
	plain      func() []T
	near       func(got, want T) bool
	outliers   float64 // the share of elements that need not be near
}

// do times and checks j, prints its row, and returns the device's result.
func (j job[T]) do(d *demo) ([]T, error) {
	onDevice, err := d.time(j.launch)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", j.name, err)
	}
	got, err := weft.Download(d.s, j.result)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", j.name, err)
	}
	start := time.Now()
	want := j.plain()
	onHost := time.Since(start)

	allowed := int(j.outliers * float64(len(want)))
	for i := range want {
		if j.near(got[i], want[i]) {
			continue
		}
		if allowed--; allowed < 0 {
			return nil, fmt.Errorf("%s: element %d is %v, but plain Go gives %v", j.name, i, got[i], want[i])
		}
	}
	d.printRow(j.name, j.size, milliseconds(onDevice), milliseconds(onHost), speedUp(onDevice, onHost), "correct")
	return got, nil
}

// time returns the median of the device's times for launch.
func (d *demo) time(launch func()) (time.Duration, error) {
	for range d.warmUps {
		launch()
	}
	times := make([]time.Duration, d.runs)
	for i := range times {
		var err error
		if times[i], err = devtime.Measure(d.s, launch); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func (d *demo) printRow(cells ...any) {
	fmt.Fprintln(d.out, strings.TrimSpace(fmt.Sprintf("%-15s %-11s %12s %12s %9s  %s", cells...)))
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", 1000*d.Seconds()) }

func speedUp(onDevice, onHost time.Duration) string {
	if onDevice <= 0 { // too quick for the clock
		return "-"
	}
	ratio := onHost.Seconds() / onDevice.Seconds()
	if ratio >= 10 {
		return fmt.Sprintf("%.0f×", ratio)
	}
	return fmt.Sprintf("%.2f×", ratio)
}
