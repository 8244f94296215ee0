package vulkan

import (
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/spirv"
)

// printInterval is how long a kernel that has filled the buffer may have to wait.
const printInterval = 5 * time.Millisecond

const overflowNotice = "weft: kernels printed over 1 MiB faster than it could be read, so their output is dropped until the device is idle; print from fewer threads\n"

// printer writes what kernels print to standard error. It costs nothing until one that prints is compiled.
//
// A running kernel on a GPU may never see the host's stores. So there it does not wait for room, and may overwrite what is unread.
type printer struct {
	mu         sync.Mutex
	dev        *Device
	buffer     *spirv.Output
	address    uint64 // of buffer, on the device
	timer      *time.Timer
	waits      bool   // whether kernels wait for room
	read       uint64 // in words
	overflowed bool
}

// start returns the buffer's address on the device.
func (p *printer) start(d *Device) (address uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		x, err := d.memory.shared.take(int(unsafe.Sizeof(spirv.Output{})))
		if err != nil {
			return 0, err
		}
		clear(x.bytes())
		p.dev, p.buffer, p.address = d, (*spirv.Output)(x.pointer()), x.addr()
		if p.waits = d.adapter.Software() && !d.options.discrete; !p.waits {
			p.buffer.Read = math.MaxInt64
		}
		p.timer = time.AfterFunc(printInterval, p.flush)
	}
	return p.address, nil
}

// flush writes the entries that are complete, and comes back for more.
func (p *printer) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	defer p.timer.Reset(printInterval)
	if text := p.collect(); len(text) > 0 {
		_, _ = os.Stderr.Write(text) // println has no error either
	}
}

// collect returns what there is to write.
func (p *printer) collect() (text []byte) {
	if p.waits {
		text = p.takeEntries()
		atomic.StoreUint64(&p.buffer.Read, p.read)
		return text
	}
	submitted, busy := p.dev.progress()
	stayedIdle := func() bool {
		now, _ := p.dev.progress()
		return !busy && now == submitted
	}
	if from := p.read; !p.overflowed {
		text = p.takeEntries()
		// The host may see Taken late, so a damaged entry that no kernel will complete also tells of an overflow.
		if taken := atomic.LoadUint64(&p.buffer.Taken); int64(taken-from) > spirv.OutputWords || taken != p.read && stayedIdle() {
			p.overflowed, text = true, []byte(overflowNotice) // the entries may be torn
		}
	}
	if p.overflowed && !busy {
		clear(p.buffer.Ring[:])
		p.read = atomic.LoadUint64(&p.buffer.Taken)
		p.overflowed = !stayedIdle()
	}
	return text
}

func (p *printer) takeEntries() (text []byte) {
	word := func() *uint64 { return &p.buffer.Ring[p.read%spirv.OutputWords] }
	for from := p.read; p.read-from < spirv.OutputWords; {
		tag := atomic.LoadUint64(word())
		program, site := p.dev.programs.site(uint32(tag>>32), uint32(tag)-1)
		if site == nil {
			break
		}
		entry := make([]int64, 1+len(site.Args))
		for i := range entry {
			entry[i] = int64(atomic.SwapUint64(word(), 0))
			p.read++
		}
		text = append(text, ir.Format(site.Text, entry[1:], program.strings)...)
	}
	return text
}

func (p *printer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}
