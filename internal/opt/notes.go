package opt

import (
	"fmt"

	"github.com/weft-gpu/weft/internal/ir"
)

func (u *unit) note(check *ir.Instr, kind NoteKind) {
	u.program.Notes = append(u.program.Notes, Note{check.Pos, kind, check.Text})
}

func (u *unit) noteWhatRemains() {
	versioned := map[Note]bool{}
	for _, n := range u.program.Notes {
		versioned[n] = true
	}
	for in := range u.f.Body.All() {
		switch {
		case in.Op == ir.OpCheck && !versioned[Note{in.Pos, CheckBeforeLoop, in.Text}]:
			u.note(in, CheckRemains)
		case in.Op == ir.OpVar:
			u.program.Notes = append(u.program.Notes, Note{in.Pos, LocalMemory, fmt.Sprintf("%d bytes", in.Type.Size)})
		}
	}
}
