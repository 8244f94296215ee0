//go:build !purego

#include "textflag.h"

TEXT ·currentGoroutine(SB), NOSPLIT, $0-8
	MOVD g, R0
	MOVD R0, ret+0(FP)
	RET

// A frame pointer points at the caller's frame pointer, and the return address follows that.
TEXT ·callPath(SB), NOSPLIT|NOFRAME, $0-8
	MOVD $0, R0
	MOVD $0x9e3779b97f4a7c15, R1
	MOVD R29, R2

next:
	CBZ  R2, done
	MOVD 8(R2), R3
	EOR  R3, R0
	MUL  R1, R0
	ROR  $32, R0
	MOVD (R2), R2
	B    next

done:
	MOVD R0, ret+0(FP)
	RET
