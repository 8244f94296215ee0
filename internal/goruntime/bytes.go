package goruntime

import "slices"

// BytesEqual is bytes.Equal.
func BytesEqual(a, b []byte) bool { return slices.Equal(a, b) }

// BytesCompare is bytes.Compare.
func BytesCompare(a, b []byte) int { return slices.Compare(a, b) }

// BytesIndexByte is bytes.IndexByte.
func BytesIndexByte(b []byte, c byte) int { return slices.Index(b, c) }
