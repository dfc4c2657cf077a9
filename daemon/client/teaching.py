"""Teaching a point from the command line. The user's own process writes the cell file, with the user's rights."""

import time
from pathlib import Path

from motiond.daemon.cell.editing import edit_cell_file
from motiond.daemon.cell.teaching import WATCH_TIME, Teach, position_at_rest, with_point
from motiond.daemon.cell.work_tables import PointTable
from motiond.daemon.client.http import Client


def teach_point(config: Path, order: Teach) -> PointTable:
    """Store the present position as a point, which the daemon takes at its next reload."""
    client = Client.for_cell(config)
    first = client.status()
    time.sleep(WATCH_TIME)
    position = position_at_rest(first, client.status())
    return edit_cell_file(config, lambda text: with_point(text, config, order, position))
