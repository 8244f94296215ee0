package opt

import (
	"math/rand/v2"
	"testing"

	"github.com/weft-gpu/weft/internal/ir"
)

func TestDivisionByConstants(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, typ := range []*ir.Type{ir.I8, ir.I16, ir.I32, ir.I64} {
		edges := []int64{7, 10, 641, 1000000007}
		for bit := range typ.Bits() {
			edges = append(edges, 1<<bit-1, 1<<bit, 1<<bit+1, -1<<bit, -1<<bit-1, rng.Int64()>>bit)
		}
		for op := ir.OpDivS; op <= ir.OpRemU; op++ {
			for _, d := range edges {
				if d = ir.Normalize(typ, d); d == 0 {
					continue
				}
				u := &unit{f: ir.NewFunc("f", nil, nil)}
				b := ir.NewBuilder(u.f)
				b.Do(ir.OpPrint, b.Binary(op, b.Indexed(ir.OpArg, typ, 0), b.Const(typ, d)))
				b.Do(ir.OpReturn)
				if divideByConstants(u); contains(u.f.Body, isDivision) {
					t.Fatalf("a division remains in\n%s", u.f)
				}
				result := u.f.Body.Instrs[len(u.f.Body.Instrs)-2].Args[0]
				for range 20 {
					edge := ir.Normalize(typ, edges[rng.IntN(len(edges))])
					for _, x := range []int64{edge, edge / d * d, edge/d*d - 1, -1, 1 << (typ.Bits() - 1), 1<<(typ.Bits()-1) - 1} {
						x = ir.Normalize(typ, x)
						if got, want := evaluate(result, x), ir.Eval(op, typ, typ, x, d, 0); got != want {
							t.Fatalf("%s %s %d, %d gives %d, want %d", op, typ, x, d, got, want)
						}
					}
				}
			}
		}
	}
}

// evaluate computes v from constants and one argument.
func evaluate(v *ir.Value, argument int64) int64 {
	switch {
	case v.Const:
		return v.Bits
	case v.Op() == ir.OpArg:
		return argument
	}
	var args [3]int64
	for i, arg := range v.Def.Args {
		args[i] = evaluate(arg, argument)
	}
	return ir.Eval(v.Op(), v.Arg(0).Type, v.Type, args[0], args[1], args[2])
}
