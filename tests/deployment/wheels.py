"""Check that every dependency has a wheel for the platforms that the tests do not run on.

python -m tests.deployment.wheels
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from uv import find_uv_bin

PROJECT = Path(__file__).parents[2] / "pyproject.toml"
UV = find_uv_bin()  # before any thread starts, since it reads sysconfig, which is not thread-safe
PYTHON = PROJECT.with_name(".python-version").read_text().strip()
INSTALLS = (
    ("x86_64-pc-windows-msvc", "all"),
    ("aarch64-apple-darwin", "all"),
    ("x86_64-apple-darwin", "study"),  # torch has no wheels for it, so it can have no server
    ("aarch64-manylinux_2_28", "all"),
    ("x86_64-manylinux_2_28", "cuda12"),
    ("x86_64-manylinux_2_28", "cuda13"),
    ("x86_64-manylinux_2_28", "study", "3.15"),  # onnxruntime and Ray have no wheels for it
)


def check_wheels(platform, extra, python=PYTHON):
    target = [f"--python-platform={platform}", f"--python-version={python}", f"--extra={extra}"]
    resolution = subprocess.run(
        [UV, "pip", "compile", "--only-binary=:all:", *target, PROJECT],
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"},
        capture_output=True,
        text=True,
    )
    result = f"FAILED\n{resolution.stderr}" if resolution.returncode else "resolves"
    print(f"{platform}, Python {python}, [{extra}]: {result}")
    return resolution.returncode == 0


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        checks = [threads.submit(check_wheels, *install) for install in INSTALLS]
    sys.exit(0 if all(check.result() for check in checks) else 1)
