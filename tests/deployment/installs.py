"""Install the project outside its checkout in each documented way, and run the main job.

python -m tests.deployment.installs
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
# (installer, source, extra options)
INSTALLS = {
    "uv-wheel": ("uv", "wheel", []),
    "uv-git": ("uv", "git", []),
    "pip-wheel": ("pip", "wheel", []),
    "pip-git": ("pip", "git", []),
    "lowest": (
        "uv",
        "wheel",
        ["-r", ROOT / "pyproject.toml", "--extra=all", "--resolution=lowest-direct"],
    ),
}
IMPORT_EVERYTHING = """
import importlib, pkgutil, aspectual, aspectual_server
for package in (aspectual, aspectual_server):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


class Installation:
    """A new virtual environment in `directory`."""

    def __init__(self, directory):
        self.directory = directory
        self.programs = directory / "venv" / ("Scripts" if os.name == "nt" else "bin")
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.variables["VIRTUAL_ENV"] = str(directory / "venv")

    def run(self, program, *arguments):
        command = [shutil.which(program, path=self.programs) or program, *map(str, arguments)]
        subprocess.run(
            command,
            cwd=self.directory,
            env=self.variables,
            capture_output=True,
            text=True,
            check=True,
        )

    def install(self, installer, source, options):
        """Install the `all` extra from a wheel of the working tree, or from the last commit."""
        uv = find_uv_bin()
        self.run(uv, "venv", "--seed", "--python", sys.executable, "venv")
        if source == "wheel":
            self.run(uv, "build", "--wheel", "--python", sys.executable, "-o", ".", ROOT)
            location = next(self.directory.glob("*.whl")).as_uri()
        else:
            location = f"git+{ROOT.as_uri()}"
        command = (
            [uv, "pip", "install"] if installer == "uv" else ["pip", "install", "--no-compile"]
        )
        self.run(*command, f"aspectual[all] @ {location}", *options)

    def check_commands(self):
        self.run("aspectual", "extract", ROOT / "examples" / "notebook.txt", "-o", "found.parquet")
        self.run("aspectual", "rank", "found.parquet", "-o", "ranked.jsonl")
        lines = (self.directory / "ranked.jsonl").read_text(encoding="utf-8").splitlines()
        by_premise = {candidate["premise"]: candidate for candidate in map(json.loads, lines)}
        book = by_premise["It rained on Monday, so I started a book about lighthouses."]
        assert book["naturalness"] > 0
        self.run("python", "-c", IMPORT_EVERYTHING)
        self.run("aspectual", "stats", "ranked.jsonl")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(INSTALLS)))
def main(names):
    failure_count = 0
    for name in names or INSTALLS:
        with tempfile.TemporaryDirectory() as directory:
            installation = Installation(Path(directory))
            try:
                installation.install(*INSTALLS[name])
                installation.check_commands()
            except subprocess.CalledProcessError as error:
                failure_count += 1
                print(
                    f"{name} FAILED: {' '.join(error.cmd)}\n{error.stdout}{error.stderr}",
                    flush=True,
                )
            else:
                print(f"{name} passed", flush=True)
    sys.exit(1 if failure_count else 0)


if __name__ == "__main__":
    main()
