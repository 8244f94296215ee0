// Package source lets generated code compare a program's source with what its kernels were
// generated from. It is for the files that weft generate writes, not for direct use.
package source
