"""Colouring each pixel once, a tile at a time: a mip-mapped texture, the sun, patches of shadow, the sky and gloss."""

from typing import Any, NamedTuple

import numpy as np

from retrail.sim.lanes import (
    TILE,
    WIDTH,
    Lanes,
    called,
    chosen,
    floats,
    floor,
    gather,
    inlined,
    ints,
    load,
    lowest,
    raw_bits,
    spread,
    sqrt,
    store_tile,
    where,
)
from retrail.sim.rasteriser import SKY, Canvas, Triple, at, blend, cross, dot, pixels_of, view_at, weights_of

PATCH_SIDE = 256
COLOUR, SUN, HORIZON, ZENITH, REST = range(5)  # rows of a light; the last is unevenness, shift of the patches and gloss
REMEMBERED = 256  # triangles whose planes are kept
f32 = np.float32


class Surfaces(NamedTuple):
    """The fields of these names in a Scene and its Atlas."""

    corners: np.ndarray
    materials: np.ndarray
    owners: np.ndarray
    textures: np.ndarray
    tints: np.ndarray
    texels: np.ndarray
    starts: np.ndarray
    bits: np.ndarray


@inlined
def _triple(array: np.ndarray, i: int, j: int) -> Triple:
    return array[i, j, 0], array[i, j, 1], array[i, j, 2]


@inlined
def _minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def _prepare(surfaces: Surfaces, t: int, view: Any, light: np.ndarray, planes: np.ndarray, slot: int) -> None:
    """Store the planes of a triangle's u, v, lit red, green and blue, and nearness."""
    corners, material = surfaces.corners, np.uint32(surfaces.materials[t])
    a, b, c = _triple(corners, t, 0), _triple(corners, t, 1), _triple(corners, t, 2)
    weights, normal = weights_of(view, a, b, c), cross(_minus(b, a), _minus(c, a), 1.0)
    sunward = dot(normal, (light[SUN, 0], light[SUN, 1], light[SUN, 2])) / np.sqrt(dot(normal, normal) + 1e-30)
    # The order of the corners in the picture tells which side of the triangle is seen.
    lit = 1.0 + (sunward if dot(weights[0], cross(weights[1], weights[2], 1.0)) < 0 else -sunward)
    for k in range(5):
        gain = 1.0 if k < 2 else lit * light[COLOUR, k - 2] * surfaces.tints[material, k - 2]
        planes[slot, k, 0], planes[slot, k, 1], planes[slot, k, 2] = blend(
            weights, gain * corners[t, 0, 3 + k], gain * corners[t, 1, 3 + k], gain * corners[t, 2, 3 + k]
        )
    planes[slot, 5, 0], planes[slot, 5, 1], planes[slot, 5, 2] = blend(weights, 1.0, 1.0, 1.0)


@inlined
def _footprint(planes: np.ndarray, slot: int, u: Lanes, v: Lanes) -> Lanes:
    """How much of the texture a pixel spans, over the depth."""
    du, dv, dw = _triple(planes, slot, 0), _triple(planes, slot, 1), _triple(planes, slot, 5)
    across, down = abs(du[0] - u * dw[0]) + abs(dv[0] - v * dw[0]), abs(du[1] - u * dw[1]) + abs(dv[1] - v * dw[1])
    return max(across, down) * 0.4 + min(across, down) * 0.6


@inlined
def _mix(a: Lanes, b: Lanes, share: Lanes) -> Lanes:
    """Blend packed colours, two channels at a time; `share` of `b` is out of 256."""
    rest = 256 - share
    red_and_blue = ((a & 0xFF00FF) * rest + (b & 0xFF00FF) * share) >> 8 & 0xFF00FF
    return red_and_blue | (((a & 0xFF00) * rest + (b & 0xFF00) * share) >> 8 & 0xFF00)


@inlined
def _sample(texels: np.ndarray, start: Lanes, top_bits: Lanes, u: Lanes, v: Lanes, footprint: Lanes) -> Lanes:
    """Bilinear colour from the first mip level in which a pixel spans under 1.5 texels."""
    bits = min(max(126 - (raw_bits(footprint * (1 / 1.5)) >> 23), 0), top_bits)
    # Each level is a quarter of the one before, so those before this one hold 4/3 of the difference in size.
    start = start + (((1 << 2 * top_bits) - (1 << 2 * bits)) & 0x55555555) * 4
    last, fine = (1 << bits) - 1, floats(256 << bits)
    s, r = ints((u - floor(u)) * fine) - 128, ints((v - floor(v)) * fine) - 128
    left, right = s >> 8 & last, (s >> 8) + 1 & last
    upper, lower = start + ((r >> 8 & last) << bits), start + (((r >> 8) + 1 & last) << bits)
    return _mix(
        _mix(gather(texels, upper + left), gather(texels, upper + right), s & 255),
        _mix(gather(texels, lower + left), gather(texels, lower + right), s & 255),
        r & 255,
    )


@inlined
def _patch(patches: np.ndarray, unevenness: float, p: Lanes, q: Lanes) -> Lanes:
    if not unevenness:
        return spread(1.0)
    return 1.0 + unevenness * gather(patches, (ints(p) & PATCH_SIDE - 1) * PATCH_SIDE + (ints(q) & PATCH_SIDE - 1))


@inlined
def _packed(red: Lanes, green: Lanes, blue: Lanes) -> Lanes:
    return _byte(red) | _byte(green) << 8 | _byte(blue) << 16


@inlined
def _byte(level: Lanes) -> Lanes:
    return ints(min(max(level + 0.01, 0.0), 255.0))


@inlined
def _sky(light: np.ndarray, patches: np.ndarray, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    scale, high = 30.0 / (abs(z) + 0.3 * sqrt(x * x + y * y)), min(2.0 * abs(z), 1.0)
    cloud = 255.0 * sqrt(_patch(patches, light[REST, 0], x * scale + 1e4, y * scale + 1e4))
    return _packed(_air(light, 0, high) * cloud, _air(light, 1, high) * cloud, _air(light, 2, high) * cloud)


@inlined
def _air(light: np.ndarray, k: int, high: Lanes) -> Lanes:
    return (light[HORIZON, k] + high * (light[ZENITH, k] - light[HORIZON, k])) * light[COLOUR, k]


@inlined
def _rays(view: Any) -> tuple[Triple, Triple]:
    """The planes of x, y and z of each pixel's ray of unit depth, and where the eye is."""
    a, b, c = view[0][:3], view[1][:3], view[2][:3]
    scale = 1.0 / dot(a, cross(b, c, 1.0))
    inverse = cross(b, c, scale), cross(c, a, scale), cross(a, b, scale)
    p, q, r = inverse
    x, y, z = (p[0], q[0], r[0]), (p[1], q[1], r[1]), (p[2], q[2], r[2])
    shift = view[0][3], view[1][3], view[2][3]
    return (x, y, z), (-dot(x, shift), -dot(y, shift), -dot(z, shift))


@called
def shade(
    canvas: Canvas,
    surfaces: Surfaces,
    views: np.ndarray,
    view_of: np.ndarray,
    light: np.ndarray,
    patches: np.ndarray,
    colour: np.ndarray,
    nearness: np.ndarray,
    triangles: np.ndarray,
) -> None:
    """Write the three layers of a picture from a rasterised `canvas`."""
    rows, columns, pitch = canvas.nearness.shape[0], canvas.nearness.shape[1], colour.shape[1]
    planes, known = np.empty((REMEMBERED, 6, 3), f32), np.full((REMEMBERED, 3), SKY, np.int32)
    rays, eye = _rays(view_at(views, 0))
    unevenness, shift = f32(light[REST, 0]), 50_000 + light[REST, 1]
    for row in range(rows):
        for column in range(columns):
            (x, y), tile = pixels_of(row, column), (row * columns + column) * WIDTH
            near, seen = load(canvas.nearness, tile), load(canvas.triangles, tile)
            depth, solid = 1.0 / max(near, 1e-9), chosen(seen != SKY)
            u = v = footprint = red = green = blue = spread(0.0)
            start = top_bits = result = spread(0)
            waiting = solid
            while waiting:
                t = np.uint32(canvas.triangles[np.uint32(row), np.uint32(column), np.uint32(lowest(waiting))])
                slot, own = np.uint64(t % REMEMBERED), seen == t
                if known[slot, 0] != t:
                    _prepare(surfaces, t, view_at(views, view_of[surfaces.owners[t]]), light, planes, slot)
                    texture = surfaces.textures[surfaces.materials[t]]
                    known[slot, 0], known[slot, 1], known[slot, 2] = (
                        t,
                        surfaces.starts[texture, 0],
                        surfaces.bits[texture],
                    )
                u = where(own, at(_triple(planes, slot, 0), x, y) * depth, u)
                v = where(own, at(_triple(planes, slot, 1), x, y) * depth, v)
                footprint = where(own, _footprint(planes, slot, u, v), footprint)
                red = where(own, at(_triple(planes, slot, 2), x, y), red)
                green = where(own, at(_triple(planes, slot, 3), x, y), green)
                blue = where(own, at(_triple(planes, slot, 4), x, y), blue)
                start, top_bits = where(own, known[slot, 1], start), where(own, known[slot, 2], top_bits)
                waiting &= ~chosen(own)
            east, north, up = at(rays[0], x, y), at(rays[1], x, y), at(rays[2], x, y)
            if solid:
                texel = _sample(surfaces.texels, start, top_bits, u, v, footprint * depth)
                p = (30.0 * east + 17.0 * up) * depth + (30 * eye[0] + 17 * eye[2] + shift)
                q = (30.0 * north + 11.0 * up) * depth + (30 * eye[1] + 11 * eye[2] + shift)
                gain = depth * _patch(patches, unevenness, p, q)
                result = _packed(
                    floats(texel & 255) * red * gain,
                    floats(texel >> 8 & 255) * green * gain,
                    floats(texel >> 16) * blue * gain,
                )
            if solid != (1 << WIDTH) - 1:
                result = where(seen == SKY, _sky(light, patches, east, north, up), result)
            first = TILE * (row * pitch + column)
            store_tile(colour, 3 * first, 3 * pitch, result)
            store_tile(nearness, first, pitch, near)
            store_tile(triangles, first, pitch, seen)


@called
def reflect(corners: np.ndarray, triangles: np.ndarray, height: int, gloss: float, image: np.ndarray) -> None:
    """Mirror what stands on the floor in it, column by column, which is exact for a level camera and upright things."""
    edges = np.zeros(triangles.shape[1], np.int64)
    shares = [int(65536 * gloss / (1 + 3 * below / height)) for below in range(height)]
    current, on_floor = np.int32(SKY), False
    for row in range(height):
        for column in range(len(edges)):
            t = triangles[row, column]
            if t != current:
                current = t
                on_floor = t != SKY and abs(corners[t, 0, 2]) + abs(corners[t, 1, 2]) + abs(corners[t, 2, 2]) <= 0.05
            if on_floor:
                source, share = max(2 * edges[column] + 1 - row, 0), shares[row - edges[column]]
                for k in range(3):
                    own = np.int64(image[row, column, k])
                    image[row, column, k] = own + (share * (image[source, column, k] - own) >> 16)
            else:
                edges[column] = row
