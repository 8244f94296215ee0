package kernels

import "github.com/weft-gpu/weft/kernel"

// Render ray-traces polished spheres on a tiled floor, with one thread for each pixel.
//
//weft:kernel
func Render(t kernel.Thread, picture []uint32, width, height int) {
	x, y := t.Global2()
	picture[y*width+x] = ScenePixel(x, y, width, height)
}

// ScenePixel returns one pixel of Render's picture. Like any function that a kernel calls, it is
// ordinary Go that the host can call too.
func ScenePixel(x, y, width, height int) uint32 {
	var light vec
	for sample := range 4 {
		u := float32(x) + 0.25 + 0.5*float32(sample%2) - float32(width)/2
		v := float32(y) + 0.25 + 0.5*float32(sample/2) - float32(height)/2
		toward := vec{u / float32(height), -v/float32(height) - 0.17, 1.45}
		light = light.plus(trace(vec{0, 1.9, -6.5}, toward.unit()).times(0.25))
	}
	return pack(encode(light.x), encode(light.y), encode(light.z), 255)
}

// encode turns an amount of light into a display's level.
func encode(light float32) uint32 {
	return uint32(255*kernel.Sqrt(min(light, 1)) + 0.5)
}

// A vec is a point, a direction, or a colour as red, green and blue.
type vec struct{ x, y, z float32 }

func (a vec) plus(b vec) vec           { return vec{a.x + b.x, a.y + b.y, a.z + b.z} }
func (a vec) minus(b vec) vec          { return vec{a.x - b.x, a.y - b.y, a.z - b.z} }
func (a vec) times(k float32) vec      { return vec{a.x * k, a.y * k, a.z * k} }
func (a vec) tinted(b vec) vec         { return vec{a.x * b.x, a.y * b.y, a.z * b.z} }
func (a vec) dot(b vec) float32        { return a.x*b.x + a.y*b.y + a.z*b.z }
func (a vec) unit() vec                { return a.times(1 / kernel.Sqrt(a.dot(a))) }
func (a vec) mix(b vec, k float32) vec { return a.plus(b.minus(a).times(k)) }

// A surface is what a ray meets.
type surface struct {
	distance       float32
	normal, colour vec
	mirror         float32 // the share of light that it reflects when seen head on
}

type sphere struct {
	centre vec
	radius float32
	colour vec
	mirror float32
}

var spheres = [...]sphere{
	{vec{0.1, 1.15, 1.2}, 1.15, vec{0.9, 0.9, 0.95}, 0.85},
	{vec{-2.05, 0.75, 0.1}, 0.75, vec{0.9, 0.08, 0.05}, 0.06},
	{vec{2.1, 0.7, -0.1}, 0.7, vec{0, 0.42, 0.7}, 0.06},
	{vec{-0.75, 0.38, -1.35}, 0.38, vec{1, 0.62, 0.04}, 0.1},
	{vec{0.85, 0.28, -1.6}, 0.28, vec{0.1, 0.6, 0.2}, 0.08},
}

var (
	sun     = vec{-0.6, 0.64, -0.48}
	horizon = vec{1, 0.72, 0.5}
)

const farAway = 1e6

// trace returns the light that arrives at a point from a direction.
func trace(from, toward vec) vec {
	light, share := vec{}, float32(1)
	for range 4 {
		s := firstSurface(from, toward)
		if s.distance >= farAway {
			break
		}
		haze := 1 - 1/(1+s.distance*s.distance/900)
		light = light.plus(horizon.times(share * haze))
		share *= 1 - haze

		facing := -toward.dot(s.normal)
		grazing := (1 - facing) * (1 - facing)
		mirror := s.mirror + (1-s.mirror)*grazing*grazing*0.5
		from = from.plus(toward.times(s.distance)).plus(s.normal.times(1e-3))
		toward = toward.plus(s.normal.times(2 * facing))

		sunlight := max(s.normal.dot(sun), 0) * unshaded(from)
		lit := vec{0.16, 0.2, 0.3}.plus(vec{1.15, 1, 0.8}.times(sunlight))
		light = light.plus(s.colour.tinted(lit).times(share * (1 - mirror)))
		share *= mirror
	}
	return light.plus(sky(toward).times(share))
}

func firstSurface(from, toward vec) surface {
	first := surface{distance: farAway}
	if toward.y < -1e-4 {
		distance := -from.y / toward.y
		at := from.plus(toward.times(distance))
		first = surface{distance, vec{0, 1, 0}, vec{0.62, 0.56, 0.5}, 0.1}
		if (int(at.x+at.z+4096)+int(at.x-at.z+4096))%2 == 0 {
			first.colour = vec{0.4, 0.35, 0.33}
		}
	}
	for _, s := range spheres {
		offset := s.centre.minus(from)
		along := offset.dot(toward)
		inside := s.radius*s.radius - offset.dot(offset) + along*along
		if along <= 0 || inside <= 0 {
			continue
		}
		if distance := along - kernel.Sqrt(inside); distance < first.distance {
			normal := toward.times(distance).minus(offset).unit()
			first = surface{distance, normal, s.colour, s.mirror}
		}
	}
	return first
}

// unshaded returns how much of the sun a point sees, from 0 to 1. Shadows soften with distance.
func unshaded(at vec) float32 {
	share := float32(1)
	for _, s := range spheres {
		offset := s.centre.minus(at)
		if along := offset.dot(sun); along > 0 {
			clearance := kernel.Sqrt(max(offset.dot(offset)-along*along, 0)) - s.radius
			share *= min(max(0.5+5*clearance/along, 0), 1)
		}
	}
	return share
}

func sky(toward vec) vec {
	up := max(toward.y, 0)
	glare := max(toward.dot(sun)-0.985, 0) * 1500
	return horizon.mix(vec{0.05, 0.2, 0.6}, up/(up+0.09)).plus(vec{1, 0.9, 0.7}.times(glare))
}
