package goruntime

// StringEqual is a == b.
func StringEqual(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := 0; i < len(a); i++ {
		if a[i] != b[i] {
			return false
		}
	}
	return true
}

// StringLess is a < b.
func StringLess(a, b string) bool {
	for i := 0; i < len(a) && i < len(b); i++ {
		if a[i] != b[i] {
			return a[i] < b[i]
		}
	}
	return len(a) < len(b)
}

// StringIndex is strings.Index.
func StringIndex(s, part string) int {
	for i := 0; i+len(part) <= len(s); i++ {
		if s[i:i+len(part)] == part {
			return i
		}
	}
	return -1
}

// StringIndexByte is strings.IndexByte.
func StringIndexByte(s string, c byte) int {
	for i := range len(s) {
		if s[i] == c {
			return i
		}
	}
	return -1
}

// CopyString is copy(dst, src).
func CopyString(dst []byte, src string) int {
	n := min(len(dst), len(src))
	for i := 0; i < n; i++ {
		dst[i] = src[i]
	}
	return n
}

// DecodeRune returns the rune that a range loop finds at offset at of s, and the next offset.
func DecodeRune(s string, at int) (r rune, next int) {
	const invalid = '\uFFFD'
	if at >= len(s) {
		return 0, at
	}
	size, least := 0, rune(0)
	switch r = rune(s[at]); {
	case r < 0x80:
		return r, at + 1
	case r>>5 == 0b110:
		r, size, least = r&0x1f, 2, 0x80
	case r>>4 == 0b1110:
		r, size, least = r&0x0f, 3, 0x800
	case r>>3 == 0b11110:
		r, size, least = r&0x07, 4, 0x10000
	default:
		return invalid, at + 1
	}
	for next = at + 1; next < at+size; next++ {
		if next == len(s) || s[next]>>6 != 0b10 {
			return invalid, at + 1
		}
		r = r<<6 | rune(s[next]&0x3f)
	}
	if isSurrogate := r >= 0xd800 && r <= 0xdfff; r < least || r > '\U0010FFFF' || isSurrogate {
		return invalid, at + 1
	}
	return r, next
}
