// Package goruntime holds the parts of the Go language that a compiler leaves to its run-time
// library, written in the Go that kernels may contain. The front end compiles calls to these
// functions; no Go code calls them. Package kernel imports this package so that it is always loaded.
package goruntime
