"""Building an environment with pip, step by step, and testing it."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, cast

from ...engine.errors import SetupError
from ...engine.processes import kill_tree, start_logged
from ...engine.requirements import installed_version
from .environments import Environments, python_in
from .plan import Plan

ROOT = Path(__file__).resolve().parents[2]
DOWNLOAD = re.compile(r"(?:Downloading|Using cached) \S+\.whl \(([\d.]+) ([kMG])B\)")
MEGABYTES = {"k": 0.001, "M": 1, "G": 1000}
DOWNLOAD_SHARE = 0.7
WHEELS = "or install from a folder of wheels"
# By what pip said. A failed connection also ends in "No matching distribution", so the order matters.
CAUSES = {
    r"No space left|Errno 28|Errno 122": "The disk is full. Make room in the QGIS profile and the temporary folder.",
    r"Long Path|WinError 206": "A path is too long for Windows. Enable long paths, or use a shorter profile folder.",
    r"CERTIFICATE_VERIFY_FAILED|SSLError": "The server's certificate is not trusted. If a proxy signs your traffic, "
    f"add its certificate under Settings > Options > Authentication, {WHEELS}.",
    r"ProxyError|407 Proxy|SOCKS": f"The proxy did not let pip through. Check Settings > Options > Network, {WHEELS}.",
    r"NewConnectionError|ConnectTimeout|ReadTimeout|timed out|URLError": "The package index cannot be reached. "
    f"Check the network and the proxy, {WHEELS}.",
}


class Builder:
    def __init__(
        self, host: str, plan: Plan, variables: Mapping[str, str], report: Callable[[float, str], None]
    ) -> None:
        """`host` is QGIS's Python. `report` gets the fraction done and each line of output."""
        self._host, self._plan, self._report = host, plan, report
        # Nothing may send the packages anywhere but into the new environment.
        redirecting = ("PYTHONPATH", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")
        self._variables = {name: value for name, value in variables.items() if name not in redirecting}
        self._variables.update(PIP_USER="0", PIP_NO_INPUT="1")
        self._process: subprocess.Popen[str] | None = None
        self._cancelled, self._done = False, 0.0

    def build(self, environments: Environments) -> str:
        """Returns the doctor's report. Whatever fails, the environment in use stays as it is."""
        if self._plan.wheels and not any(Path(self._plan.wheels).glob("*.whl")):
            raise SetupError(f"There are no .whl files in {self._plan.wheels}. Choose the folder that holds them.")
        try:
            folder = environments.new_folder()
            try:
                report = self._fill(folder)
                environments.adopt(folder, self._plan)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
        except OSError as cause:
            raise SetupError(f"Cannot set up in {environments.folder}: {cause}. Check the disk.") from cause
        return report

    def cancel(self) -> None:
        """From any thread."""
        self._cancelled = True
        if (process := self._process) and process.poll() is None:
            kill_tree(process)

    def _fill(self, folder: Path) -> str:
        plan, python = self._plan, python_in(folder)
        # It sees QGIS's packages, GDAL above all, and pip cannot change them from inside it.
        self._run([self._host, "-m", "venv", "--system-site-packages", "--without-pip", folder], folder)
        pip: list[str | Path] = [python, "-m", "pip"]
        if installed_version("pip") is None:
            pip = [
                python,
                self._run([python, ROOT / "plugin/installer/find_pip.py", plan.wheels], folder).splitlines()[-1],
            ]
        # Wheels only: a build would need a compiler, and would run code that nobody asked for.
        pip += ["install", "--only-binary=:all:", "--progress-bar=off", "--disable-pip-version-check", "--retries=2"]
        pip += ["--no-warn-script-location", *["--no-index", "--find-links", plan.wheels] * bool(plan.wheels)]
        if index := plan.torch_index():
            torch = [each for each in plan.requirements() if each.startswith("torch")]
            self._run([*pip, "--no-deps", "--index-url", index, *torch], folder)
        self._run([*pip, *plan.requirements()], folder)
        self._done = 0.9
        return self._run([python, "-m", "engine", "doctor", *["--training"] * plan.training], ROOT)

    def _run(self, words: Sequence[str | Path], folder: Path) -> str:
        said: deque[str] = deque(maxlen=300)
        with start_logged(words, folder, self._variables) as self._process:
            if self._cancelled:
                self.cancel()
            for line in cast(IO[str], self._process.stdout):
                said.append(line := re.sub(r"://[^/\s]+@", "://", line))  # a proxy's password
                self._follow(line.strip())
        if self._cancelled:
            raise SetupError("Cancelled.")
        if self._process.returncode:
            raise SetupError(explain("".join(said), self._plan))
        return "".join(said)

    def _follow(self, line: str) -> None:
        if line.startswith("Installing collected"):
            self._done = max(self._done, DOWNLOAD_SHARE * ("onnxruntime" in line))
        self._report(self._done, line)
        if size := DOWNLOAD.search(line):
            share = float(size[1]) * MEGABYTES[size[2]] / self._plan.megabytes()
            self._done = min(self._done + DOWNLOAD_SHARE * share, DOWNLOAD_SHARE)


def explain(output: str, plan: Plan) -> str:
    if problem := re.search(r"^Problem: (.*)", output, re.MULTILINE):
        return f"The packages were installed, but their test failed: {problem[1]}"
    for pattern, cause in CAUSES.items():
        if re.search(pattern, output):
            host = re.findall(r"Looking in indexes: https?://([^/,\s]+)", output)
            return cause.replace("The package index", host[-1]) if host else cause
    if missing := re.search(r"No matching distribution found for (\S+)", output):
        place = f"{plan.wheels}. Add it there" if plan.wheels else "the index. Choose another runtime, or update QGIS"
        return f"There is no wheel of {missing[1]} for this Python in {place}."
    errors = re.findall(r"^ERROR: (.*)", output, re.MULTILINE) or output.strip().splitlines()[-1:]
    return f"The set-up failed: {' '.join(errors[:1])[:400]} The log has the details."
