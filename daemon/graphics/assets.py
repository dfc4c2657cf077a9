"""The report's script and styles, and the policies that let no others run in it or in the live page."""

import base64
import hashlib
from functools import cache
from pathlib import Path

STATIC = Path(__file__).with_name("static")
REPORT_SCRIPTS = ("report.js",)


def text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


@cache
def content_policy(served: bool) -> str:
    """A report carries its scripts inline. One that the page opens inherits the page's policy, so both name them."""
    digests = (hashlib.sha256(text(name).encode()).digest() for name in REPORT_SCRIPTS)
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    own = " 'self'" if served else ""
    # A report has its styles inline too.
    policy = (
        f"default-src 'none'; script-src{own} {scripts}; style-src{own} 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return f"{policy}; connect-src 'self'; frame-ancestors 'none'" if served else policy
