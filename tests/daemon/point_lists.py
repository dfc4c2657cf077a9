"""Lists of points as CAM programs write them, in mm, within an HP20D's reach."""

import numpy as np

RASTER = [[900, -200, 600], [900, 200, 600], [1000, 200, 600], [1000, -200, 600], [1100, -200, 600], [1100, 200, 600]]


def circle(count, radius=100):
    angles = np.linspace(0, 2 * np.pi, count)
    return np.column_stack([1000 + radius * np.cos(angles), radius * np.sin(angles), np.full(count, 600)])


def rounded_rectangle(chords, radius=20):
    """Each side is one step, and each fillet that many."""
    places = []
    for quarter, center in enumerate([(1080, 130), (920, 130), (920, -130), (1080, -130)]):
        angles = (quarter + np.linspace(0, 1, chords + 1)) * np.pi / 2
        places += [[center[0] + radius * np.cos(angle), center[1] + radius * np.sin(angle), 600] for angle in angles]
    return np.array([[1100, 0, 600], *places, [1100, 0, 600]])


def write_poses(path, places, columns=None):
    """With the tool pointing down."""
    columns = columns or {}
    rows = [
        [*(f"{v:.4f}" for v in place), 180, 0, 0, *rest] for place, *rest in zip(places, *columns.values(), strict=True)
    ]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [["x,y,z,rx,ry,rz", *columns], *rows]))
    return path
