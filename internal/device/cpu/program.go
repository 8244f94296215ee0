package cpu

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"sync"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/opt"
	"github.com/weft-gpu/weft/internal/target/lanes"
)

// program is one compiled variant of a kernel. Its Text is executable.
type program struct {
	lanes.Code
	kernel  *device.Kernel
	strings string
}

func load(k *device.Kernel, optimised *opt.Program, code *lanes.Code) (_ *program, err error) {
	jit.Dump(k.Name, "// %s in gangs of %d\n%x\n", k.Name, code.Width, code.Text)
	p := &program{*code, k, optimised.Strings}
	if p.Text, err = executable(code.Text); err != nil {
		return nil, fmt.Errorf("mapping machine code: %w", err)
	}
	runtime.AddCleanup(p, release, p.Text)
	return p, nil
}

var canExecute = sync.OnceValue(func() bool {
	pages, err := executable([]byte{0})
	if err == nil {
		release(pages)
	}
	return err == nil
})

// message formats what a gang has reported in its frame.
func (p *program) message(site int64, frame []byte) string {
	s := p.Sites[site]
	values := make([]int64, len(s.Types))
	for i, t := range s.Types {
		values[i] = ir.Normalize(t, int64(binary.LittleEndian.Uint64(frame[p.ValuesAt+8*int64(i):])))
	}
	return ir.Format(s.Text, values, p.strings)
}
