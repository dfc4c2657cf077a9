"""The scripts and styles of the page and the report, and the policies that let only those run."""

import base64
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

STATIC = Path(__file__).with_name("static")
REPORT_SCRIPTS = ("report.js",)


def asset(name: str) -> Path:
    if name != "plotly.js":
        return STATIC / name
    package = find_spec("plotly")  # found, not imported: the daemon has no use for its Python
    assert package is not None and package.origin is not None
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def text(name: str) -> str:
    return asset(name).read_text(encoding="utf-8")


@cache
def content_policy(served: bool) -> str:
    """A report carries its scripts inline. One that the page opens inherits the page's policy, so both name them."""
    digests = (hashlib.sha256(text(name).encode()).digest() for name in REPORT_SCRIPTS)
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    own = " 'self'" if served else ""
    # Plotly styles its elements inline, and saves a picture by way of a blob.
    policy = (
        f"default-src 'none'; script-src{own} {scripts}; style-src{own} 'unsafe-inline'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'"
    )
    return f"{policy}; connect-src 'self'; frame-ancestors 'none'" if served else policy
