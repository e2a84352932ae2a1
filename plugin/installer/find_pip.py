"""For a Python that comes without pip, as Debian's does: print a path that runs pip from its wheel.

It is a script, so that it can be cancelled, and so that it uses the proxy that pip will. Its argument is a folder
of wheels, or empty to allow a download into the working folder.
"""

import hashlib
import html
import os
import re
import sys
import sysconfig
import urllib.parse
import urllib.request
from pathlib import Path

WHEEL = "pip-25.3-py3-none-any.whl"
SHA256 = "9655943313a94722b7774661c21049070f6bbb0a1516bf02f7c8d5d9201514cd"  # pragma: allowlist secret


def fetch(address: str) -> bytes:
    with urllib.request.urlopen(address, timeout=30) as answer:  # nosec B310
        return bytes(answer.read())


def download() -> Path:
    page = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pip/"
    link = re.search(rf'href="([^"]*{re.escape(WHEEL)})["#]', fetch(page).decode())
    content = fetch(urllib.parse.urljoin(page, html.unescape(link[1]))) if link else b""
    if hashlib.sha256(content).hexdigest() != SHA256:
        sys.exit(f"ERROR: The index does not have the expected {WHEEL}. Install pip for QGIS's Python.")
    Path(WHEEL).write_bytes(content)
    return Path(WHEEL)


def find(wheels: str) -> Path:
    bundled = Path(sysconfig.get_path("stdlib")) / "ensurepip" / "_bundled"
    for folder in [Path(wheels), bundled] if wheels else [bundled]:
        for wheel in folder.glob("pip-*.whl"):
            return wheel
    if wheels:
        sys.exit("ERROR: No matching distribution found for pip")
    return download()


if __name__ == "__main__":
    print(find(sys.argv[1]).absolute() / "pip")
