//go:build unix || windows

#include "textflag.h"

// func enter(code *byte, context *lanes.Context)
TEXT ·enter(SB), 0, $32-16
	MOVQ code+0(FP), CX
	MOVQ context+8(FP), AX
	CALL CX
	RET
