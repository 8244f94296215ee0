package cuda

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/ptx"
)

// printInterval is how long a kernel that has filled the buffer may have to wait.
const printInterval = 5 * time.Millisecond

// printer writes what kernels print to standard error. It costs nothing until one that prints is loaded.
type printer struct {
	mu     sync.Mutex
	memory mapped
	output atomic.Pointer[ptx.Output]
	stop   chan struct{}
}

// start returns the buffer's address on the device.
func (p *printer) start(d *Device) (address uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		return p.memory.addr, nil
	}
	if p.memory, err = d.allocMapped(int(unsafe.Sizeof(ptx.Output{}))); err != nil {
		return 0, err
	}
	p.output.Store((*ptx.Output)(unsafe.Pointer(&p.memory.bytes[0])))
	p.stop = make(chan struct{})
	go func() {
		for ticks := time.Tick(printInterval); ; p.flush(d) {
			select {
			case <-ticks:
			case <-p.stop:
				return
			}
		}
	}()
	return p.memory.addr, nil
}

// flush writes the entries that are complete.
func (p *printer) flush(d *Device) {
	if p.output.Load() == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.output.Load()
	if o == nil {
		return
	}
	var text strings.Builder
	var args []int64
	read := o.Read
	for {
		tag := atomic.LoadUint64(&o.Ring[read%ptx.OutputWords])
		program, site := d.programs.site(uint32(tag>>32), uint32(tag)-1)
		if site == nil {
			break
		}
		args = args[:0]
		for range 1 + len(site.Args) {
			slot := &o.Ring[read%ptx.OutputWords]
			args, *slot = append(args, int64(*slot)), 0
			read++
		}
		text.WriteString(ir.Format(site.Text, args[1:], program.strings))
	}
	if read != o.Read {
		atomic.StoreUint64(&o.Read, read)
		_, _ = os.Stderr.WriteString(text.String()) // println has no error either
	}
}

func (p *printer) close(d *Device) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.output.Swap(nil) == nil {
		return nil
	}
	close(p.stop)
	return d.freeMapped(p.memory)
}
