"""Where the third-party robot files are, when they are there at all."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED_ROBOTS = ROOT.parent / "shared" / "robots"
needs_shared = pytest.mark.skipif(not SHARED_ROBOTS.is_dir(), reason="the third-party URDFs are absent")
