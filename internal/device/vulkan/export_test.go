package vulkan

import (
	"time"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

// OpenWith opens a in the chosen ways.
func (a *Adapter) OpenWith(discrete, noImport, hostTimes bool) (*Device, error) {
	return a.open(options{discrete: discrete, noImport: noImport, hostTimes: hostTimes})
}

// Without returns a as it would be without float64 and, if required is set, without buffer addresses too.
func (a *Adapter) Without(required bool) *Adapter {
	lesser := describe(a.handle)
	lesser.offered.core10.ShaderFloat64 = 0
	if required {
		lesser.offered.core12.BufferDeviceAddress = 0
	}
	lesser.Missing = lesser.check()
	return lesser
}

// WithGroupLimit returns a as it would be if a dispatch could have only n blocks along each axis.
func (a *Adapter) WithGroupLimit(n uint32) *Adapter {
	lesser := describe(a.handle)
	lesser.general.Limits.MaxComputeWorkGroupCount = [3]uint32{n, n, n}
	return lesser
}

// WriteTwice leaves out the barrier between two writes.
func (s *Stream) WriteTwice(m device.Memory) {
	x, _ := s.dev.memory.find(m)
	b, _ := s.begin(nil, transferStage)
	b.fill(x, 1)
	b.fill(x, 2)
	s.end(1)
}

// Submissions counts the batches that the driver has taken.
func (d *Device) Submissions() int {
	n, _ := d.progress()
	return int(n)
}

// PausePrinting has the host read nothing that kernels print until the next batch retires.
func (d *Device) PausePrinting() {
	for !d.printer.timer.Stop() { // a flush is under way, and sets it again
		time.Sleep(time.Millisecond)
	}
}

// WaitIdle waits in the driver, and retires nothing.
func (d *Device) WaitIdle() error { return vk.DeviceWaitIdle(d.handle) }

const LargeCopy = largeCopy

// Programs counts the variants of kernels that have been compiled.
func (d *Device) Programs() int { return len(d.programs.byID) }
