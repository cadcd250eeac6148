"""The Numba kernels that draw one picture.

Edge functions are taken in homogeneous coordinates, so nothing is clipped: for the ray through a pixel, each corner's
weight is affine in the pixel's position, and the weights sum to the inverse depth. Clusters are drawn nearest first
into a depth and triangle buffer, hidden ones are skipped, and each pixel is then shaded once.
"""

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(inline="always", fastmath=True, error_model="numpy")
NEAR_M = 0.02
PATCH_SIDE = 256
SKY = -1
f32, u32, u64 = np.float32, np.uint32, np.uint64


@inlined
def _project(view: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        view[0, 0] * x + view[0, 1] * y + view[0, 2] * z + view[0, 3],
        view[1, 0] * x + view[1, 1] * y + view[1, 2] * z + view[1, 3],
        view[2, 0] * x + view[2, 1] * y + view[2, 2] * z + view[2, 3],
    )


@inlined
def _edges(view: np.ndarray, corners: np.ndarray, t: int, edges: np.ndarray, height: int) -> tuple[int, int]:
    """Fill `edges[corner]` with that corner's weight as (per column, per row, constant); return the rows touched."""
    x0, y0, w0 = _project(view, corners[t, 0, 0], corners[t, 0, 1], corners[t, 0, 2])
    x1, y1, w1 = _project(view, corners[t, 1, 0], corners[t, 1, 1], corners[t, 1, 2])
    x2, y2, w2 = _project(view, corners[t, 2, 0], corners[t, 2, 1], corners[t, 2, 2])
    top, bottom = 0.0, height - 1.0
    if min(w0, w1, w2) > NEAR_M:
        top = max(top, np.ceil(min(y0 / w0, y1 / w1, y2 / w2)))
        bottom = min(bottom, np.floor(max(y0 / w0, y1 / w1, y2 / w2)))
        if top > bottom or np.ceil(min(x0 / w0, x1 / w1, x2 / w2)) > max(x0 / w0, x1 / w1, x2 / w2):
            return 0, 0
    volume = x0 * (y1 * w2 - w1 * y2) + y0 * (w1 * x2 - x1 * w2) + w0 * (x1 * y2 - y1 * x2)
    if abs(volume) < 1e-9 or max(w0, w1, w2) <= NEAR_M:
        return 0, 0
    k = 1.0 / volume
    edges[0, 0], edges[0, 1], edges[0, 2] = k * (y1 * w2 - w1 * y2), k * (w1 * x2 - x1 * w2), k * (x1 * y2 - y1 * x2)
    edges[1, 0], edges[1, 1], edges[1, 2] = k * (y2 * w0 - w2 * y0), k * (w2 * x0 - x2 * w0), k * (x2 * y0 - y2 * x0)
    edges[2, 0], edges[2, 1], edges[2, 2] = k * (y0 * w1 - w0 * y1), k * (w0 * x1 - x0 * w1), k * (x0 * y1 - y0 * x1)
    return int(top), int(bottom) + 1


@kernel
def rasterise(
    corners: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    present: np.ndarray,
    views: np.ndarray,
    nearness: np.ndarray,
    triangles: np.ndarray,
) -> None:
    """Fill `nearness` (inverse depth) and `triangles`. `views[object]` takes its points to (column, row, 1) * depth."""
    height, width = nearness.shape
    bounds, closest, count = np.empty((len(spans), 5), np.int64), np.empty(len(spans)), 0
    for cluster in range(len(spans)):
        if not present[spans[cluster, 2]]:
            continue
        view, outside = views[spans[cluster, 2]], 31
        left, right, top, bottom, near = 1e9, -1e9, 1e9, -1e9, 1e9
        for k in range(8):
            x, y, w = _project(view, boxes[cluster, k & 1, 0], boxes[cluster, k >> 1 & 1, 1], boxes[cluster, k >> 2, 2])
            outside &= (x < 0) | (x > width * w) << 1 | (y < 0) << 2 | (y > height * w) << 3 | (w < NEAR_M) << 4
            near, scale = min(near, w), 1.0 / max(w, NEAR_M)
            left, right, top, bottom = (
                min(left, x * scale),
                max(right, x * scale),
                min(top, y * scale),
                max(bottom, y * scale),
            )
        if outside:
            continue
        if near < NEAR_M:
            left, right, top, bottom = 0.0, width, 0.0, height
        bounds[count, 0], bounds[count, 1] = max(left, 0.0), min(right + 1, width)
        bounds[count, 2], bounds[count, 3] = max(top, 0.0), min(bottom + 1, height)
        bounds[count, 4], closest[count] = cluster, max(near, NEAR_M)
        count += 1

    edges = np.empty((3, 3))
    for turn in np.argsort(closest[:count]):
        reach, hidden, cluster = f32(1.0 / closest[turn]), True, bounds[turn, 4]
        for row in range(bounds[turn, 2], bounds[turn, 3]):
            for column in range(u64(bounds[turn, 0]), u64(bounds[turn, 1])):
                hidden &= nearness[row, column] > reach
            if not hidden:
                break
        if hidden:
            continue
        view = views[spans[cluster, 2]]
        for place in range(spans[cluster, 0], spans[cluster, 1]):
            t = order[place]
            first_row, end_row = _edges(view, corners, t, edges, height)
            slope = f32(edges[0, 0] + edges[1, 0] + edges[2, 0])
            for row in range(max(first_row, bounds[turn, 2]), min(end_row, bounds[turn, 3])):
                left, right, start = 0.0, width - 1.0, 0.0
                for k in range(3):
                    value = edges[k, 1] * row + edges[k, 2]
                    start += value
                    if edges[k, 0] > 1e-14:
                        left = max(left, -value / edges[k, 0] - 1e-6)
                    elif edges[k, 0] < -1e-14:
                        right = min(right, -value / edges[k, 0] + 1e-6)
                    elif value < -1e-12:
                        right = -1.0
                if left > right:
                    continue
                for column in range(u64(np.ceil(left)), u64(right + 1)):
                    near32 = f32(start) + slope * f32(column)
                    if near32 > nearness[row, column]:
                        nearness[row, column], triangles[row, column] = near32, t


@inlined
def _mix(a: np.uint32, b: np.uint32, share: np.uint32) -> np.uint32:
    """Blend two packed colours, two channels at a time; `share` of `b` is out of 256."""
    rest, even, green = u32(256) - share, u32(0xFF00FF), u32(0xFF00)
    return u32(
        (((a & even) * rest + (b & even) * share) >> 8 & even)
        | (((a & green) * rest + (b & green) * share) >> 8 & green)
    )


@kernel
def shade(
    corners: np.ndarray,
    materials: np.ndarray,
    owners: np.ndarray,
    textures: np.ndarray,
    tints: np.ndarray,
    texels: np.ndarray,
    starts: np.ndarray,
    bits: np.ndarray,
    views: np.ndarray,
    rays: np.ndarray,
    sun: np.ndarray,
    colours: np.ndarray,
    patches: np.ndarray,
    patch_plane: np.ndarray,
    nearness: np.ndarray,
    triangles: np.ndarray,
    image: np.ndarray,
) -> None:
    """Colour each pixel.

    `rays` takes (column, row, 1) to a world direction of unit depth. `sun` is a direction scaled by its strength.
    `colours` holds the light, the horizon and the zenith. `patch_plane` (2, 4) takes (column, row, 1) * depth to a
    place in `patches`, the map of uneven light.
    """
    height, width = nearness.shape
    edges, plane, tint = np.empty((3, 3)), np.empty((6, 3), f32), np.empty(3, f32)
    wrap, current, texture, flat = PATCH_SIDE - 1, SKY, 0, True
    for row in range(height):
        column = 0
        while column < width:
            t, first = triangles[row, column], column
            while column < width and triangles[row, column] == t:
                column += 1
            if t == SKY:
                _shade_sky(rays, colours, patches, image, row, first, column)
                continue
            if t != current:
                current, texture = t, textures[materials[t]]
                _edges(views[owners[t]], corners, t, edges, height)
                for k in range(3):
                    plane[5, k] = edges[0, k] + edges[1, k] + edges[2, k]
                    for a in range(5):
                        plane[a, k] = (
                            edges[0, k] * corners[t, 0, 3 + a]
                            + edges[1, k] * corners[t, 1, 3 + a]
                            + edges[2, k] * corners[t, 2, 3 + a]
                        )
                lit, flat = _lambert(corners, t, rays, row, first, sun), True
                for k in range(3):
                    flat &= corners[t, 0, 5 + k] == corners[t, 1, 5 + k] == corners[t, 2, 5 + k]
                for k in range(3):
                    tint[k] = lit * colours[0, k] * tints[materials[t], k] * (corners[t, 0, 5 + k] if flat else 1.0)
            y, top_bits = f32(row), bits[texture]
            u_step, v_step, w_step, u_down, v_down, w_down = (
                plane[0, 0],
                plane[1, 0],
                plane[5, 0],
                plane[0, 1],
                plane[1, 1],
                plane[5, 1],
            )
            u_start, v_start = u_down * y + plane[0, 2], v_down * y + plane[1, 2]
            p_step, p_start, p_eye = patch_plane[0, 0], patch_plane[0, 1] * y + patch_plane[0, 2], patch_plane[0, 3]
            q_step, q_start, q_eye = patch_plane[1, 0], patch_plane[1, 1] * y + patch_plane[1, 2], patch_plane[1, 3]
            red, green, blue, level_bits, base = tint[0], tint[1], tint[2], 0, 0
            for at in range(first, column):
                x, depth = f32(at), f32(1.0) / nearness[u64(row), u64(at)]
                u, v = (u_step * x + u_start) * depth, (v_step * x + v_start) * depth
                if (at - first) & 7 == 0:  # the mip level changes slowly along a span
                    across = abs(u_step - u * w_step) + abs(v_step - v * w_step)
                    down = abs(u_down - u * w_down) + abs(v_down - v * w_down)
                    footprint = max(across, down, f32(0.0)) * f32(0.4) + min(across, down) * f32(0.6)
                    covered, level_bits = footprint * depth * f32(1 << top_bits), top_bits
                    while covered > 1.5 and level_bits > 0:
                        covered, level_bits = covered * f32(0.5), level_bits - 1
                    base = starts[texture, top_bits - level_bits]
                last, fine = (1 << level_bits) - 1, f32(256 << level_bits)
                s, r = int(u * fine) - 128, int(v * fine) - 128
                left, right = s >> 8 & last, ((s >> 8) + 1) & last
                upper, lower = base + ((r >> 8 & last) << level_bits), base + ((((r >> 8) + 1) & last) << level_bits)
                texel = _mix(
                    _mix(texels[u64(upper + left)], texels[u64(upper + right)], u32(s & 255)),
                    _mix(texels[u64(lower + left)], texels[u64(lower + right)], u32(s & 255)),
                    u32(r & 255),
                )
                p, q = int((p_step * x + p_start) * depth + p_eye), int((q_step * x + q_start) * depth + q_eye)
                light = patches[u64(p & wrap), u64(q & wrap)]
                if not flat:
                    red = tint[0] * max((plane[2, 0] * x + plane[2, 1] * y + plane[2, 2]) * depth, f32(0.0))
                    green = tint[1] * max((plane[3, 0] * x + plane[3, 1] * y + plane[3, 2]) * depth, f32(0.0))
                    blue = tint[2] * max((plane[4, 0] * x + plane[4, 1] * y + plane[4, 2]) * depth, f32(0.0))
                image[u64(row), u64(at), 0] = np.int32(min(f32(np.int32(texel & 255)) * red * light, f32(255.0)))
                image[u64(row), u64(at), 1] = np.int32(min(f32(np.int32(texel >> 8 & 255)) * green * light, f32(255.0)))
                image[u64(row), u64(at), 2] = np.int32(min(f32(np.int32(texel >> 16 & 255)) * blue * light, f32(255.0)))


@inlined
def _lambert(corners: np.ndarray, t: int, rays: np.ndarray, row: int, column: int, sun: np.ndarray) -> float:
    """Brightness of the side of a triangle that faces the camera."""
    facing, sunward, length = 0.0, 0.0, 1e-30
    for k in range(3):
        i, j = (k + 1) % 3, (k + 2) % 3
        normal = (corners[t, 1, i] - corners[t, 0, i]) * (corners[t, 2, j] - corners[t, 0, j])
        normal -= (corners[t, 1, j] - corners[t, 0, j]) * (corners[t, 2, i] - corners[t, 0, i])
        facing += normal * (rays[k, 0] * column + rays[k, 1] * row + rays[k, 2])
        sunward, length = sunward + normal * sun[k], length + normal * normal
    return 1.0 + (sunward if facing < 0 else -sunward) / np.sqrt(length)


@kernel
def _shade_sky(
    rays: np.ndarray, colours: np.ndarray, patches: np.ndarray, image: np.ndarray, row: int, first: int, end: int
) -> None:
    for column in range(first, end):
        x = rays[0, 0] * column + rays[0, 1] * row + rays[0, 2]
        y = rays[1, 0] * column + rays[1, 1] * row + rays[1, 2]
        up = abs(rays[2, 0] * column + rays[2, 1] * row + rays[2, 2])
        spread = 30.0 / (up + 0.3 * np.sqrt(x * x + y * y))
        cloud = np.sqrt(patches[int(x * spread + 1e4) % PATCH_SIDE, int(y * spread + 1e4) % PATCH_SIDE])
        for k in range(3):
            sky = colours[1, k] + min(2 * up, 1.0) * (colours[2, k] - colours[1, k])
            image[row, column, k] = min(255.0 * sky * cloud * colours[0, k], 255.0)


@kernel
def reflect(corners: np.ndarray, triangles: np.ndarray, gloss: float, image: np.ndarray) -> None:
    """Mirror what stands on the floor in it, column by column, which is exact for a level camera and upright things."""
    height, width = triangles.shape
    for column in range(width):
        edge = 0
        for row in range(height):
            t = triangles[row, column]
            if t == SKY or abs(corners[t, 0, 2]) + abs(corners[t, 1, 2]) + abs(corners[t, 2, 2]) > 0.05:
                edge = row
                continue
            source, share = max(2 * edge + 1 - row, 0), gloss / (1.0 + 3.0 * (row - edge) / height)
            for k in range(3):
                image[row, column, k] = (1 - share) * image[row, column, k] + share * image[source, column, k]
