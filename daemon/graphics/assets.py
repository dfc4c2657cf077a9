"""The report's script and styles, and the policies that let no others run in it or in the live page."""

import base64
import hashlib
from pathlib import Path

STATIC = Path(__file__).with_name("static")


def text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def content_policy(served: bool) -> str:
    """A report carries its script inline. One that the page opens inherits the page's policy, so both name it."""
    digest = base64.b64encode(hashlib.sha256(text("report.js").encode()).digest()).decode()
    own = " 'self'" if served else ""
    # A report has its styles inline too.
    policy = (
        f"default-src 'none'; script-src{own} 'sha256-{digest}'; style-src{own} 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return f"{policy}; connect-src 'self'; frame-ancestors 'none'" if served else policy
