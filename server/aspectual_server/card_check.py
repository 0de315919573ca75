"""`python -m aspectual_server.card_check`: check a GPU with no download and no spaCy."""

import sys

import click
import torch

from aspectual_server.faults import get_first_line
from aspectual_server.models.device import find_gpu_problem
from aspectual_server.parsing.gpu_check import CHECKS, CheckError, SeededParser


@click.command()
@click.option("--device", type=click.Choice(["cuda", "cpu"]), default="cuda", show_default=True)
def main(device: str) -> None:
    """Run the parser's network with seeded weights in the GPU's runtime, and compare with fp32.

    On the CPU the network is small, and the kernel is compiled as C++.
    """
    if device == "cuda" and (problem := find_gpu_problem()):
        raise click.ClickException(f"there is no GPU to check: {problem}")
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    click.echo(f"{name}, torch {torch.__version__}")
    parser, failure_count = SeededParser(device), 0
    for title, check in CHECKS.items():
        try:
            result = f"ok      {check(parser)}"
        except (CheckError, MemoryError) as error:
            failure_count += 1
            result = f"FAILED  {get_first_line(error)}"
        click.echo(f"{title:16}{result}")
    click.echo(f"{failure_count} failed." if failure_count else "All passed.")
    sys.exit(1 if failure_count else 0)


if __name__ == "__main__":
    main()
