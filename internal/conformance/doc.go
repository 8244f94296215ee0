// Package conformance is the one suite of tests that every device must pass. Its kernels run on each
// device present, and their results are compared with the debug device's or with plain Go.
//
// Each distinct kernel costs a GPU driver some 50 ms to compile, so one kernel covers many cases.
package conformance

//go:generate go run ../../cmd/weft generate
