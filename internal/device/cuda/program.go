package cuda

import (
	"fmt"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/target/ptx"
)

type programs struct{}

func (p *programs) close(*Device) {}

func (s *Stream) launch(l *device.Launch) error {
	return fmt.Errorf("%w: no compiler for kernel %s", device.ErrUnsupported, l.Kernel.Name)
}

func (d *Device) decodePanic(r *ptx.Record) error {
	return &device.Panic{Message: fmt.Sprintf("fault at site %d", r.Site)}
}

func (d *Device) flushOutput() {}
