// Package kernels holds the benchmark's kernels, each written the plain way: int indices, bounds
// checks on and no tuning. ../peers/suite.cuh has the same algorithms in CUDA C++.
package kernels

//go:generate go tool weft generate
