package core

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
)

// obtain returns what get does, or a handle that has a failure. get is given the stream that may allocate.
func (s *Stream) obtain(op string, element reflect.Type, n int, get func(*queue) (*handle, error)) *handle {
	defer runtime.KeepAlive(s)
	q := s.q
	if !q.accepts() {
		return &handle{allocation: &allocation{dev: q.dev, failure: blame(op, q.whySkipped())}}
	}
	var h *handle
	err := checkSize(element, n)
	if err == nil {
		h, err = get(s.real().q)
	}
	if err != nil {
		h = &handle{allocation: &allocation{dev: q.dev, failure: blame(op, err)}}
		q.fail(h.failure)
	}
	s.real().q.watchMemory(op, h.allocation)
	return h
}

// allocate sets r's size to that of n elements.
func allocate[T any](s *Stream, n int, r request) Slice[T] {
	r.size = n * sizeOf[T]()
	h := s.obtain(r.op, reflect.TypeFor[T](), n, func(*queue) (*handle, error) { return s.allocate(r) })
	return Slice[T]{h: h, hi: max(n, 0)}
}

// Make returns n zeroed elements. In a graph, each launch zeroes them again.
func Make[T any](s *Stream, n int) Slice[T] {
	x := allocate[T](s, n, request{op: "Make", zeroed: true, place: device.OnDevice})
	if s.q.capture.Load() != nil {
		s.onOne("Make", device.Clear, x.Span())
	}
	return x
}

// MakeUninit returns n elements that are not zeroed. The devices that look for mistakes fill them with NaNs.
func MakeUninit[T any](s *Stream, n int) Slice[T] { return makeUninit[T](s, n, false) }

// MakeLasting is MakeUninit for elements that must last from one launch of a graph to the next.
func MakeLasting[T any](s *Stream, n int) Slice[T] { return makeUninit[T](s, n, true) }

func makeUninit[T any](s *Stream, n int, apart bool) Slice[T] {
	x := allocate[T](s, n, request{op: "MakeUninit", apart: apart, place: device.OnDevice})
	if s.q.dev.poisons() && x.h.use() == nil {
		defer x.h.release()
		if t := x.h.tenancy; t == nil || !t.inherited { // or else each launch does it
			poison(bytesOf(x.View()))
		}
	}
	return x
}

func (d *Device) poisons() bool { return d.info.Name == "debug" || d.info.Name == "sim" }

func poison(bytes []byte) {
	for i := range bytes {
		bytes[i] = 0xff
	}
}

// MakeOnHost returns n zeroed elements of pinned or unified memory.
func MakeOnHost[T any](s *Stream, op string, n int, place device.Place) Slice[T] {
	return allocate[T](s, n, request{op: op, zeroed: true, place: place})
}

// Upload returns a copy of data.
func Upload[T any](s *Stream, data []T) Slice[T] { return upload(s, "Upload", data) }

func upload[T any](s *Stream, op string, data []T) Slice[T] {
	x := allocate[T](s, len(data), request{op: op, zeroed: s.q.capture.Load() != nil, place: device.OnDevice})
	if s.q.accepts() {
		s.Fail(op, s.copyIn(op, x.Span(), bytesOf(data)))
	}
	return x
}

// Borrow returns data itself where the device can work on it, and else a copy.
func Borrow[T any](s *Stream, data []T) Slice[T] {
	bytes := bytesOf(data)
	if !s.q.dev.info.OnHost || len(bytes) == 0 {
		return upload(s, "Borrow", data)
	}
	p := unsafe.Pointer(&bytes[0])
	memory := device.Memory{Addr: uint64(uintptr(p)), Size: len(bytes), Host: p}
	h := s.obtain("Borrow", reflect.TypeFor[T](), len(data), func(q *queue) (*handle, error) {
		return q.adopt(memory, func() { runtime.KeepAlive(p) })
	})
	return Slice[T]{h: h, hi: len(data)}
}

const opAdopt = "FromPointer"

// Adopt returns the n elements at address, which something else has allocated. It calls release once: behind
// the last work that uses them, or at once if it fails.
func Adopt[T any](s *Stream, address uintptr, n int, release func()) Slice[T] {
	if release == nil {
		release = func() {}
	}
	h := s.obtain(opAdopt, reflect.TypeFor[T](), n, func(q *queue) (*handle, error) {
		memory := device.Memory{Addr: uint64(address), Size: n * sizeOf[T]()}
		switch align := reflect.TypeFor[T]().Align(); {
		case address == 0 && memory.Size > 0:
			return nil, errors.New("the pointer is nil")
		case address%uintptr(align) != 0:
			return nil, fmt.Errorf("the address %#x is not a multiple of %d, as one of %v must be", address, align, reflect.TypeFor[T]())
		case q.dev.info.OnHost:
			memory.Host = *(*unsafe.Pointer)(unsafe.Pointer(&address))
		}
		return q.adopt(memory, release)
	})
	if h.failure != nil {
		release()
	}
	return Slice[T]{h: h, hi: max(n, 0)}
}

// Host returns the elements of a pinned or unified slice.
func (x Slice[T]) Host() ([]T, error) {
	h := x.h
	if h == nil {
		return nil, nil
	}
	if err := h.use(); err != nil {
		return nil, blame("Host", err)
	}
	defer h.release()
	switch d := h.dev; {
	case h.memory.Place == device.OnDevice:
		return nil, blame("Host", errors.New("the slice is in device memory: use Download, or make it with MakePinned or MakeUnified"))
	case h.memory.Place == device.Unified && !d.info.OnHost || h.memory.Mapped:
		d.mu.Lock()
		h.strong, h.rooted = h, true
		d.mu.Unlock()
	}
	return x.View(), nil
}

// Lease returns x's address, and keeps its memory until end is called or the device closes.
func Lease[T any](x Slice[T]) (address uintptr, place device.Place, end func(), err error) {
	if x.h == nil {
		return 0, device.OnDevice, func() {}, nil
	}
	if err := x.h.use(); err != nil {
		return 0, 0, nil, err
	}
	a := x.h.allocation
	defer a.release()
	a.shared.Store(true)
	a.tenancy.escape()
	a.keep(lasting)
	return uintptr(x.Span().memory().Addr), a.memory.Place, func() { a.letGo(lasting) }, nil
}

// Pointer returns x's address.
func (x Slice[T]) Pointer() (uintptr, error) {
	address, _, end, err := Lease(x)
	if err != nil {
		return 0, blame("Pointer", err)
	}
	end()
	return address, nil
}
