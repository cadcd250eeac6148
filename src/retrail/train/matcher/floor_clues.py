"""What the floor head is told about each cell. Nothing here is learned, so training works it out once per view."""

import torch
from torch import Tensor
from torch.nn import functional

from retrail.route.sighting import DESCRIPTOR, DETAIL
from retrail.route.view import CELL, COLUMNS, GEOMETRY_CHANNELS, RANGES, ROWS
from retrail.train.matcher.layers import CELLS, floor_distances, per_cell

RAYS = RANGES // COLUMNS
# Channels in order: the live view's own, and then its comparison with each of the two others.
_OWN = {
    "details": DETAIL,
    "seen": 1,
    "geometry": GEOMETRY_CHANNELS,
    "depth": 2,
    "rays": 2 * RAYS,
    "colours": 6,
    "grain": 4,
}
_COMPARED = {"details": 1, "colours": 6, "grain": 6, "match": 5, "moves": 6, "raised": 1}
CLUES = sum(_OWN.values()) + 2 * sum(_COMPARED.values())


def floor_clues(
    cells: Tensor, geometry: Tensor, estimates: Tensor, pictures: Tensor, others: Tensor, guides: Tensor
) -> Tensor:
    """(views, CELLS, CLUES), from what `floor_inputs` gives."""
    depths, ranges = estimates.split([CELLS, RANGES], dim=1)
    floor, by_ray = floor_distances(geometry[:, 2, :, :1]), ranges.reshape(-1, 1, COLUMNS, RAYS, 2)
    looks, changes = _pixel_clues(pictures)
    own = [
        cells[..., DESCRIPTOR:],
        per_cell(geometry),
        (3 * (depths[..., :1] - floor.expand(-1, -1, COLUMNS).reshape(-1, CELLS, 1))).tanh() * 2,
        depths[..., 1:] / 2 + 1,
        (2 * (by_ray[..., 0] - floor[..., None])).tanh().reshape(-1, CELLS, RAYS),
        by_ray[..., 1].expand(-1, ROWS, -1, -1).reshape(-1, CELLS, RAYS) / 2 + 1,
        looks,
    ]
    return torch.cat([*own, *_compared(cells[:, None], others, guides, changes).unbind(1)], dim=2)


def _pixel_clues(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """For the upper and lower half of each cell: how it looks, and how each other view differs from that."""

    def by_cell(halves: Tensor) -> Tensor:
        return halves.reshape(len(pictures), -1, ROWS, 2, COLUMNS).permute(0, 2, 4, 1, 3).flatten(3).flatten(1, 2)

    def halves(values: Tensor) -> Tensor:
        return functional.avg_pool2d(values, (CELL // 2, CELL))

    colours = pictures.permute(0, 1, 4, 2, 3).flatten(1, 2).float()
    greens, means = colours[:, 1::3] / 40, halves(colours) / 40 - 3.2
    rising = functional.pad(greens[:, :1, 2:] - greens[:, :1, :-2], (0, 0, 1, 1))
    differences = greens[:, 1:] - greens[:, :1]
    contrasts = (halves(greens * greens) - halves(greens).square()).relu().add(1e-4).sqrt()
    edges = halves(rising * rising)
    varying = (halves(differences * differences) - halves(differences).square()).relu().add(1e-4).sqrt()
    slipped = (2 * (halves(differences * rising) - halves(differences) * halves(rising)) / (edges + 0.01)).tanh()
    looks = torch.cat([means[:, :3], contrasts[:, :1].log() / 2 + 1, edges.add(1e-4).log() / 4 + 1], dim=1)
    changes = [
        torch.cat(
            [
                (1.5 * (means[:, 3 * k + 3 : 3 * k + 6] - means[:, :3])).tanh() * 2,
                ((contrasts[:, k + 1 : k + 2] + 0.04) / (contrasts[:, :1] + 0.04)).log(),
                ((varying[:, k : k + 1] + 0.02) / (contrasts[:, :1] + 0.04)).log(),
                2 * slipped[:, k : k + 1],
            ],
            dim=1,
        )
        for k in range(2)
    ]
    return by_cell(looks), torch.stack([by_cell(change) for change in changes], dim=1)


def _compared(cells: Tensor, others: Tensor, guides: Tensor, changes: Tensor) -> Tensor:
    expected, parallax, inside, matched, precisions, found = guides.split([2, 2, 1, 2, 3, 1], dim=3)
    across, down = (
        (1 - (expected[..., axis, None].clamp(0, count - 1) - torch.arange(count, device=cells.device)).abs()).relu()
        for axis, count in enumerate((COLUMNS, ROWS))
    )
    laid = (down[..., None] * across[..., None, :]).flatten(3) @ others
    descriptors, details, seen = laid.split([DESCRIPTOR, DETAIL, 1], dim=3)
    slip, likeness = matched - expected, (descriptors * cells[..., :DESCRIPTOR]).sum(dim=3, keepdim=True)
    raised = (slip * parallax).sum(3, True) / (parallax.square().sum(3, True) + 0.02)
    clues = [
        3 * (details - cells[..., DESCRIPTOR:-1]).abs().mean(dim=3, keepdim=True),
        changes,
        3 * likeness,
        2 * seen,
        2 * found,
        precisions[..., :2] / 2,
    ]
    clues += [2 * found * (4 * slip).tanh(), slip.tanh(), parallax.tanh(), 2 * found * (3 * raised).tanh()]
    return torch.cat(clues, dim=3) * (inside * seen)


def vary_clues(clues: Tensor, mirror: bool) -> Tensor:
    """Other colours, fewer of the encoder's features, and perhaps a mirror image, against learning views by heart."""
    clues = clues.unflatten(1, (ROWS, COLUMNS))
    clues = clues.flip(2) if mirror else clues.clone()
    parts = iter(clues.split([*_OWN.values(), *_COMPARED.values(), *_COMPARED.values()], dim=3))
    own, *compared = ({name: next(parts) for name in names} for names in (_OWN, _COMPARED, _COMPARED))
    own["details"].mul_(functional.dropout(torch.ones_like(own["details"][:, :1, :1]), 0.3))
    own["colours"].add_(0.3 * torch.randn_like(own["colours"][:, :1, :1]))
    shuffled, sign = torch.arange(6).view(3, 2)[torch.randperm(3)].ravel(), 1 if torch.rand(()) < 0.5 else -1
    own["colours"].copy_(own["colours"][..., shuffled])
    for other in compared:
        other["colours"].copy_(sign * other["colours"][..., shuffled])
        other["moves"][..., ::2] *= -1 if mirror else 1
    if mirror:
        own["geometry"][..., 1] *= -1
        own["rays"].copy_(own["rays"].unflatten(3, (2, RAYS)).flip(4).flatten(3))
    return clues.flatten(1, 2)
