//go:build !purego

#include "textflag.h"

TEXT ·currentGoroutine(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET

// A frame pointer points at the caller's frame pointer, and the return address follows that.
TEXT ·callPath(SB), NOSPLIT|NOFRAME, $0-8
	XORQ AX, AX
	MOVQ $0x9e3779b97f4a7c15, CX
	MOVQ BP, DX

next:
	TESTQ DX, DX
	JZ    done
	XORQ  8(DX), AX
	IMULQ CX, AX
	RORQ  $32, AX
	MOVQ  (DX), DX
	JMP   next

done:
	MOVQ AX, ret+0(FP)
	RET
