// Package kernels has the kernels behind package blas, other than Gemm's. The host checks all shapes beforehand.
package kernels

import (
	"math"
	"unsafe"

	"github.com/weft-gpu/weft/kernel"
)

//go:generate go tool weft generate

// Float is the type of an element.
type Float interface{ float32 | float64 }

// warp is the number of lanes in a warp.
const warp = 32

func single[T Float]() bool {
	var x T
	return unsafe.Sizeof(x) == 4
}

func sqrt[T Float](x T) T {
	if single[T]() {
		return T(kernel.Sqrt(float32(x)))
	}
	return T(math.Sqrt(float64(x)))
}

func shipped[T Float]() []any {
	return []any{
		LaunchScale[T], LaunchAxpy[T], LaunchCopy[T], LaunchSwap[T], LaunchRotate[T],
		LaunchSumProducts[T], LaunchSumMagnitudes[T], LaunchSumSquares[T], LaunchFindLargest[T], LaunchStoreSum[T], LaunchStoreNorm[T],
		LaunchMultiplyByWarps[T], LaunchMultiplyByThreads[T], LaunchAddParts[T], LaunchUpdate[T],
		LaunchSolveTile[T], LaunchMultiplyTile[T], LaunchAssign[T], LaunchMirror[T],
		LaunchFactorColumns[T], LaunchFactorPanelInGrid[T], LaunchFactorPanelInBlock[T], LaunchSwapRows[T],
		LaunchSolveColumns[T], LaunchMultiplyColumns[T], LaunchFactorRows[T],
	}
}

var _, _ = shipped[float32], shipped[float64]
