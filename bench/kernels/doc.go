// Package kernels holds the benchmark's kernels, each written the plain way: int indices, bounds
// checks on and no tuning. ../peers has the same algorithms in CUDA C++, C, ISPC and OpenCL C.
package kernels

//go:generate go tool weft generate
