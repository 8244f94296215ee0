package frontend

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// The language leaves open which of a statement's faults comes first, and go/ssa does not choose
// as the Go compiler does. That one checks the target of "a[i] += x" before x, and the whole target
// of "a[i].f = x" after x.

// findAssignments notes what schedule needs from the syntax.
func (f *function) findAssignments() {
	if f.fn.Syntax() == nil {
		return
	}
	for n := range ast.Preorder(f.fn.Syntax()) {
		stmt, ok := n.(*ast.AssignStmt)
		if !ok {
			continue
		}
		for _, target := range stmt.Lhs {
			for target != nil {
				switch e := ast.Unparen(target).(type) {
				case *ast.IndexExpr:
					f.targets[e.Lbrack], target = stmt, e.X
				case *ast.SelectorExpr:
					f.targets[e.Sel.Pos()], target = stmt, e.X
				default:
					target = nil
				}
			}
		}
	}
}

// schedule returns a block's instructions in the order in which to lower them.
func (f *function) schedule(instrs []ssa.Instruction) []ssa.Instruction {
	var order []ssa.Instruction
	late := map[ssa.Value]bool{}
	var place func(in ssa.Instruction)
	place = func(in ssa.Instruction) {
		for _, v := range in.Operands(nil) {
			if late[*v] {
				delete(late, *v)
				place((*v).(ssa.Instruction))
			}
		}
		order = append(order, in)
	}
	for _, in := range instrs {
		switch in.(type) {
		case *ssa.Phi, *ssa.DebugRef:
			continue
		}
		stmt := f.targets[in.Pos()]
		v, _ := in.(ssa.Value)
		switch {
		case stmt == nil || addressBase(v) == nil:
			place(in)
		case stmt.Tok == token.ASSIGN && isTarget(v):
			late[v] = true
		default:
			place(in)
			for i := len(order) - 1; i > 0 && isPlainOperand(order[i-1], in, stmt); i-- {
				order[i-1], order[i] = order[i], order[i-1]
			}
		}
	}
	return order
}

// isTarget reports whether the address v serves only to make a store in its own block.
func isTarget(v ssa.Value) bool {
	users := referrers(v)
	if len(users) != 1 || users[0].Block() != v.(ssa.Instruction).Block() {
		return false
	}
	if store, ok := users[0].(*ssa.Store); ok {
		return store.Addr == v
	}
	next, _ := users[0].(ssa.Value)
	return addressBase(next) == v && isTarget(next)
}

// isPlainOperand reports whether in, which precedes address, computes the right side of stmt
// without effects.
func isPlainOperand(in, address ssa.Instruction, stmt *ast.AssignStmt) bool {
	switch in := in.(type) {
	case *ssa.BinOp, *ssa.UnOp, *ssa.Convert, *ssa.ChangeType, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Slice:
		isInput := slices.ContainsFunc(address.Operands(nil), func(v *ssa.Value) bool { return *v == in.(ssa.Value) })
		return stmt.Tok != token.ASSIGN && !isInput && (!in.Pos().IsValid() || encloses(stmt.Rhs[0], in.Pos()))
	}
	return false
}

// addressBase returns the operand that v is a field or an element of, or nil.
func addressBase(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return v.X
	case *ssa.IndexAddr:
		return v.X
	}
	return nil
}

// referrers returns the instructions that use v when the program runs.
func referrers(v ssa.Value) []ssa.Instruction {
	if v.Referrers() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(*v.Referrers()), func(in ssa.Instruction) bool {
		_, isDebug := in.(*ssa.DebugRef)
		return isDebug
	})
}
