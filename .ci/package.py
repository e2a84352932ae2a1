"""Write the plugin's zip, as the QGIS plugin repository wants it."""

from __future__ import annotations

import configparser
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = (".bandit", "__init__.py", "metadata.txt", "LICENSE", "README.md", "CHANGELOG.md")
PATTERNS = ("engine/**/*.py", "plugin/**/*.py", "training/**/*.py", "resources/**/*.*", "docs/*.*")
MOST_BYTES = 25_000_000
PUBLISHER_FIELDS = ("email", "repository", "tracker", "homepage")


def main(folder: Path) -> None:
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt", "utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"ship_detector-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(path for pattern in (*FILES, *PATTERNS) for path in ROOT.glob(pattern)):
            archive.write(path, "ship_detector" / path.relative_to(ROOT))
    if (size := target.stat().st_size) > MOST_BYTES:
        target.unlink()
        sys.exit(f"The zip has {size:,} bytes, over the repository's limit of {MOST_BYTES:,}. Bundle fewer models.")
    print(f"{target}: {size / 1e6:.1f} MB")
    if missing := [name for name in PUBLISHER_FIELDS if not metadata["general"].get(name)]:
        print(f"To publish it, put your own author, {', '.join(missing)} in metadata.txt.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
