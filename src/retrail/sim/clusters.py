"""Triangles sorted into a shallow tree of boxes, laid out so that the rasteriser tests sixteen at a time."""

from typing import NamedTuple

import numpy as np

FAN = 16


class Clusters(NamedTuple):
    """A cluster is up to FAN packets of one object, and a packet is up to FAN neighbouring triangles.

    Boxes are a low and a high corner. The last axis of each array runs over FAN boxes or triangles.
    """

    boxes: np.ndarray  # float32 (clusters / FAN, 6, FAN)
    spans: np.ndarray  # int32 (clusters, 3): first packet, number of triangles, object
    packet_boxes: np.ndarray  # float32 (clusters, 6, FAN)
    points: np.ndarray  # float32 (packets, 9, FAN)
    triangles: np.ndarray  # int32 (packets, FAN)

    @classmethod
    def of(cls, points: np.ndarray, owners: np.ndarray) -> "Clusters":
        """`points` is (triangles, 3, 3)."""
        order = _neighbours_together(points[:, 0] + points[:, 1] + points[:, 2], owners)
        starts = _run_starts(owners[order])
        rank = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
        packet_starts, cluster_starts = np.flatnonzero(rank % FAN == 0), np.flatnonzero(rank % FAN**2 == 0)
        first_packets = np.searchsorted(packet_starts, cluster_starts)
        triangles = _in_rows(order, packet_starts)
        packed = np.ascontiguousarray(points[triangles].transpose(0, 2, 3, 1))
        low, high = packed.min(axis=1).min(axis=2), packed.max(axis=1).max(axis=2)
        boxes = np.hstack([np.minimum.reduceat(low, first_packets), np.maximum.reduceat(high, first_packets)])
        spans = first_packets, np.diff(cluster_starts, append=len(order)), owners[order[cluster_starts]]
        return cls(
            np.ascontiguousarray(_in_rows(boxes, np.arange(0, len(boxes), FAN)).swapaxes(1, 2)),
            np.stack(spans, axis=1).astype(np.int32),
            np.ascontiguousarray(_in_rows(np.hstack([low, high]), first_packets).swapaxes(1, 2)),
            packed.reshape(-1, 9, FAN),
            triangles.astype(np.int32),
        )


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(values, prepend=values[0] - 1))


def _in_rows(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A row of FAN values for each run; a short run repeats its last."""
    return values[np.minimum(starts[:, None] + np.arange(FAN), np.append(starts[1:], len(values))[:, None] - 1)]


def _neighbours_together(centres: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Halve every object along its longest side, between whole clusters or packets, until only packets remain."""
    order = np.argsort(owners, kind="stable")
    starts = _run_starts(owners[order])
    while (sizes := np.diff(starts, append=len(order))).max() > FAN:
        placed, part = centres[order], np.repeat(np.arange(len(starts)), sizes)
        extents = np.maximum.reduceat(placed, starts) - np.minimum.reduceat(placed, starts)
        along = placed[np.arange(len(order)), extents.argmax(axis=1)[part]]
        order = order[np.argsort(along + part * (float(np.ptp(along)) + 1), kind="stable")]
        unit = np.where(sizes > FAN**2, FAN**2, FAN)
        starts = np.union1d(starts, starts + (sizes + unit - 1) // unit // 2 * unit)
    return order
