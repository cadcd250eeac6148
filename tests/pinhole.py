"""A pinhole camera worked out with SciPy's rotations, to check the renderers against."""

import numpy as np
from scipy.spatial.transform import Rotation


def _axes_and_focal(eye, width):
    axes = Rotation.from_euler("ZYX", [eye.yaw, eye.pitch, eye.roll]).as_matrix()
    return axes, width / 2 / np.tan(np.radians(eye.fov_deg) / 2)


def pixels_of(points, eye, size):
    """(column, row) of world points, with pixel centres at whole numbers."""
    axes, focal = _axes_and_focal(eye, size[0])
    local = (np.asarray(points, float) - (eye.x, eye.y, eye.z)) @ axes
    return (np.array(size) - 1) / 2 - focal * local[..., 1:] / local[..., :1]


def rays_of(eye, size):
    """World directions (rows, columns, 3), each one unit deep."""
    axes, focal = _axes_and_focal(eye, size[0])
    left, up = np.meshgrid(*(((side - 1) / 2 - np.arange(side)) / focal for side in size))
    return np.dstack([np.ones_like(left), left, up]) @ axes.T
