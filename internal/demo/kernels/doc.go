// Package kernels holds the kernels of "weft demo", each written as a textbook would.
//
// Nothing here calls a launcher. The weft command contains both this package and the generator, so
// it has to build while the generated files are out of date.
package kernels

//go:generate go tool weft generate
