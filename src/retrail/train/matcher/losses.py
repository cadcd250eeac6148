"""What the matcher is trained on. Every estimate is scored by likelihood, so that it learns how sure to be."""

import torch
from torch import Tensor
from torch.nn import functional

from retrail.route.pose_solver import MATCH_FREEDOM
from retrail.route.view import COLUMNS, ROWS
from retrail.train.matcher.layers import weighted_mean
from retrail.train.matcher.network import SHARPNESS, MatcherNetwork, Matches
from retrail.train.matcher.samples import LIVE_VIEWS, PAIRS, TAUGHT_VIEWS, VIEWS
from retrail.train.trainer import Losses, mixed_precision

FOUND_WITHIN_CELLS = 1.25
POSE_PRIOR = (3.0, 3.0, 0.08, 0.01, 0.015, 1.0)  # deviations of x, y, z, roll, pitch and yaw, as in the solver
POSE_UNITS = (0.04, 0.04, 0.01)  # errors of x, y and yaw that count alike


def losses(network: MatcherNetwork, batch: dict[str, Tensor]) -> Losses:
    """`batch` holds samples joined along their first axis, with the stem's features in place of pixels."""
    device = batch["geometry"].device
    starts = torch.arange(0, len(batch["geometry"]), VIEWS, device=device)[:, None]
    firsts, seconds, live, taught = (
        (starts + torch.tensor(views, device=device)).ravel()
        for views in (*zip(*PAIRS, strict=True), LIVE_VIEWS, TAUGHT_VIEWS)
    )
    with mixed_precision(device):
        encoding = network.encoder(batch["fine"], batch["coarse"], batch["geometry"])
        first, second = encoding.cells.index_select(0, firsts), encoding.cells.index_select(0, seconds)
        scores = network.pair_head.scores(first, second)
        matches = network.pair_head.refine(first, second, scores)

    seen, visible = encoding.cells[..., -1].detach(), batch["visible"].float()
    error = (matches.places - batch["places"]).clamp(-4, 4)
    found = visible * (error.detach().abs().amax(dim=2) < FOUND_WITHIN_CELLS)
    log_a, log_b, c = matches.precisions.unbind(dim=2)
    log_a, log_b = log_a.clamp(max=4.5), log_b.clamp(max=4.5)
    squared = (log_a.exp() * error[..., 0] + c * error[..., 1]) ** 2 + (log_b.exp() * error[..., 1]) ** 2
    student = (MATCH_FREEDOM + 2) / 2 * torch.log1p(squared / MATCH_FREEDOM) - log_a - log_b
    share = visible.sum(dim=1) / seen[firsts].sum(dim=1).clamp(min=1)
    is_logit = functional.binary_cross_entropy_with_logits
    return {
        "cell": weighted_mean(_cell_entropy(scores, batch["places"]), visible),
        "place": 0.7 * weighted_mean(student, found),
        "found": 1.5 * weighted_mean(is_logit(matches.found, found, reduction="none"), seen[firsts]),
        "overlap": 1.5
        * weighted_mean(
            is_logit(matches.overlap, (share > 0.05).float(), reduction="none"), (share - 0.055).abs() > 0.045
        ),
        "pose": 0.45 * weighted_mean(_pose_error(matches, batch["places"], batch["levers"]), share > 0.15),
        "depth": weighted_mean(_laplace(encoding.depths, batch["depths"]), seen),
        "range": 1.5 * weighted_mean(_laplace(encoding.ranges, batch["ranges"]), batch["range_weights"]),
        "tilt": 0.2 * _laplace(encoding.tilts, batch["tilts"], smallest=-5.5).mean(),
        "search": 0.4 * _search(encoding.signature, batch["geometry"], live, taught),
    }


def _laplace(estimate: Tensor, truth: Tensor, smallest: float = -4.5) -> Tensor:
    """Negative log likelihood, plus the plain error so that hard cases are not given up on."""
    error, log_scale = (estimate[..., 0] - truth).abs(), estimate[..., 1].clamp(min=smallest)
    return error * (-log_scale).exp() + log_scale + 2 * error


def _pose_error(matches: Matches, places: Tensor, levers: Tensor) -> Tensor:
    """How far one step of the pose solver moves away from the true pose.

    Cells on plain floors and walls all err the same way, which no loss on single cells can see.
    """
    error, (log_a, log_b, c) = (matches.places - places).clamp(-8, 8), matches.precisions.unbind(dim=2)
    a, b = log_a.clamp(max=4.5).exp(), log_b.clamp(max=4.5).exp()
    across, down = torch.cat([levers, error[..., None]], dim=3).unbind(dim=2)
    rows = torch.stack([a[..., None] * across + c[..., None] * down, b[..., None] * down], dim=2)
    weights = matches.found.sigmoid() / (1 + rows[..., 6].detach().square().sum(dim=2) / 20)
    normal = (rows * weights[..., None, None]).flatten(1, 2).mT.double() @ rows.flatten(1, 2).double()
    step = torch.linalg.solve(normal[:, :6, :6] + normal.new_tensor(POSE_PRIOR).pow(-2).diag(), normal[:, :6, 6])
    return torch.log1p(step[:, [0, 1, 5]].float().abs() / places.new_tensor(POSE_UNITS)).sum(dim=1)


def _cell_entropy(scores: Tensor, places: Tensor) -> Tensor:
    """Cross-entropy against the four cells round the true place, weighted by nearness."""
    limits = places.new_tensor([COLUMNS - 1.001, ROWS - 1.001])
    places = places.clamp(min=0).minimum(limits)
    corner, (right, down) = places.long(), places.frac().unbind(dim=2)
    cells = (corner[..., 1] * COLUMNS + corner[..., 0])[..., None] + corner.new_tensor([0, 1, COLUMNS, COLUMNS + 1])
    weights = torch.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down], dim=2)
    return (scores.log_softmax(dim=2).gather(2, cells).clamp(min=-15) * -weights).sum(dim=2)


def _search(signatures: Tensor, geometry: Tensor, live: Tensor, taught: Tensor) -> Tensor:
    """Each live view must pick out its own place among all the taught views of the batch."""
    seen = (geometry[:, 0].amax(dim=1) > 0.4).float()
    signatures = signatures * seen[..., None]
    live, taught = torch.cat([live, live + 1]), torch.cat([taught, taught + 1])
    best = torch.einsum("aid,bjd->abij", signatures[live], signatures[taught]).amax(dim=3)
    likeness = SHARPNESS * best.sum(dim=2) / seen[live].sum(dim=1, keepdim=True)
    own = live[:, None] // 4 == taught // 4
    return -(likeness.log_softmax(dim=1) * own).sum(dim=1).mean() / 2
