//go:build linux && (amd64 || arm64) && !weft_nocuda

package cuda_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device/cuda"
	"github.com/weft-gpu/weft/internal/race"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/weftimpl/testdata/resources"
)

func openForTextures(t *testing.T) (fake, *weft.Stream) {
	f := loadFake(t)
	s := f.open().NewStream()
	cuda.UseCopy3D(uintptr(f.address("fill_array")))
	return f, s
}

func TestTexturesAreDescribedToTheDriver(t *testing.T) {
	f, s := openForTextures(t)
	check := func(x weft.Texture, want [10]uint32) {
		t.Helper()
		must(t, s.Sync())
		if got := *(*[10]uint32)(f.address("texture")); got != want {
			t.Errorf("the driver was told %v, want %v", got, want)
		}
		runtime.KeepAlive(x)
	}
	check(weft.NewTexture(s, weft.Make[float32](s, 6), weft.Dim{X: 3, Y: 2}, weft.TextureOptions{}), [10]uint32{3, 2, 0, 0x20, 1, 1, 1, 1, 0, 0})
	check(weft.NewTexture(s, weft.Make[[2]kernel.Float16](s, 1), weft.Dim{X: 1, Y: 1}, weft.TextureOptions{Linear: true}),
		[10]uint32{1, 1, 0, 0x10, 2, 1, 1, 1, 1, 0})
	check(weft.NewTexture(s, weft.Make[[4]uint8](s, 1), weft.Dim{X: 1, Y: 1, Z: 1}, weft.TextureOptions{}), [10]uint32{1, 1, 1, 1, 4, 1, 1, 1, 0, 0})

	texels := []uint16{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
	volume := weft.NewTexture(s, weft.Upload(s, texels), weft.Dim{X: 3, Y: 2, Z: 2},
		weft.TextureOptions{Normalized: true, Address: [3]weft.AddressMode{weft.AddressWrap, weft.AddressMirror, weft.AddressBorder}})
	check(volume, [10]uint32{3, 2, 2, 2, 1, 0, 2, 3, 0, 2})
	if got := unsafe.Slice(*(**uint16)(f.address("texels")), len(texels)); !slices.Equal(got, texels) {
		t.Errorf("the array holds %v, want %v", got, texels)
	}
	volume.Free()
}

func TestTexturesOutliveTheirLaunches(t *testing.T) {
	f, s := openForTextures(t)
	image, out := weft.NewTexture(s, weft.Make[uint8](s, 1<<20), weft.Dim{X: 1024, Y: 1024}, weft.TextureOptions{}), weft.Make[[4]float32](s, 1)
	launch := func() { resources.LaunchProbe(s, weft.Over(1), image, []float32{1}, []float32{2}, out) }
	if n := testing.AllocsPerRun(100, launch); n > 0 && !race.Enabled { // which empties pools at random
		t.Errorf("a launch with a texture and constants allocates %v times", n)
	}
	must(t, s.Sync())

	f.variable("stalled").Store(1)
	launch()
	free := f.variable("memory").Load()
	image.Free()
	time.Sleep(20 * time.Millisecond)
	if f.variable("memory").Load() != free {
		t.Error("the array was destroyed before its launch had run")
	}
	f.variable("stalled").Store(0)
	for start := time.Now(); f.variable("memory").Load() < free+1<<20; time.Sleep(time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			t.Fatal("the array is never destroyed")
		}
	}
}

func TestDroppedTexturesMakeRoom(t *testing.T) {
	f, s := openForTextures(t)
	const side = 1024
	texels, size := weft.Make[float32](s, side*side), weft.Dim{X: side, Y: side}
	f.variable("memory").Store(3 * 4 * side * side)
	for range 30 {
		weft.NewTexture(s, texels, size, weft.TextureOptions{})
	}
	must(t, s.Sync())

	var kept [4]weft.Texture
	for i := range kept {
		kept[i] = weft.NewTexture(s, texels, size, weft.TextureOptions{})
	}
	if err := s.Sync(); !errors.Is(err, weft.ErrOutOfMemory) {
		t.Errorf("got %v, want ErrOutOfMemory", err)
	}
	runtime.KeepAlive(kept)
}
