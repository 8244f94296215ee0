// Package weftimpl is what the files written by weft generate call. It is not for direct use.
//
// Those files are committed in other people's modules, so everything exported here keeps its
// meaning in every later release.
package weftimpl
