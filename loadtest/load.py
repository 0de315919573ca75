"""Open-loop unary load and concurrent streams from k6, against a server on loopback."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import click
from matplotlib.figure import Figure

from aspectual.rpc.local_server import LocalServer
from aspectual_server.verbs import DEFAULT_VERBS
from loadtest.common import get_resident_megabytes, list_anchor_sentences

PERCENTILES = ("p(50)", "p(95)", "p(99)")
COUNTS = ("answered", "shed", "failed", "streamed")


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--seconds", default=30, help="Length of each scenario.")
@click.option("--plot", type=Path, default="load.png")
def main(paths: tuple[str, ...], seconds: int, plot: Path) -> None:
    """Print throughput, latency, errors and peak memory for each scenario, and plot them."""
    arguments = ["--host=127.0.0.1", "--port=0", "--cache-mb=0"]
    with (
        LocalServer(arguments, is_private=False) as server,
        tempfile.NamedTemporaryFile("w") as sentences,
    ):
        json.dump(list_anchor_sentences(paths, DEFAULT_VERBS, 50_000), sentences)
        sentences.flush()
        results: dict[str, dict[str, float]] = {}

        def run_scenario(name: str, *, rate: int = 0, call_size: int = 1, streams: int = 0) -> None:
            settings = {"ADDRESS": server.address, "SENTENCES": sentences.name, "SECONDS": seconds}
            traffic = {"RATE": rate, "CALL_SIZE": call_size, "STREAMS": streams}
            results[name] = run_k6(settings | traffic, server)
            print(f"{name:24}", *(f"{k} {v:,.1f} " for k, v in results[name].items()), flush=True)
            time.sleep(2)  # the batches that were under way

        run_scenario("1 stream", streams=1)
        run_scenario("64 streams", streams=64)
        run_scenario("unary, idle", rate=5)
        run_scenario("unary beside a stream", rate=5, streams=1)
        # Ten sentences a call, since k6 shares the CPUs and could not make ten times the calls.
        run_scenario("10x capacity", rate=round(results["1 stream"]["streamed/s"]), call_size=10)
        run_scenario("unary, afterwards", rate=5)
    draw_plot(results, plot)


def run_k6(settings: dict, server: LocalServer) -> dict[str, float]:
    """Run one scenario, watching the server's memory meanwhile."""
    script, peak = Path(__file__).with_suffix(".js"), 0.0
    command = [
        "k6",
        "run",
        "--quiet",
        "--no-usage-report",
        "--log-output=none",
        "--address=",
        script,
    ]
    command += [f"--env={name}={value}" for name, value in settings.items()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as k6:
        while k6.poll() is None:
            peak = max(peak, get_resident_megabytes(server.process.pid))
            time.sleep(0.5)
        metrics = {name: each["values"] for name, each in json.load(k6.stdout).items()}
    return {
        **{f"{n}/s": metrics.get(n, {}).get("count", 0) / settings["SECONDS"] for n in COUNTS},
        **{f"{name} ms": metrics.get("latency", {}).get(name, 0) for name in PERCENTILES},
        "peak MB": peak,
    }


def draw_plot(results: dict[str, dict[str, float]], path: Path) -> None:
    """Plot the rates and the latencies side by side."""
    figure = Figure(figsize=(11, 4), layout="constrained")
    for axes, unit in zip(figure.subplots(1, 2, sharey=True), ("/s", " ms"), strict=True):
        names = [name for name in next(iter(results.values())) if name.endswith(unit)]
        values = {name: [each[name] for each in results.values()] for name in names}
        for index, name in enumerate(names):
            places = [row + (index - 1.5) / 5 for row in range(len(results))]
            axes.barh(places, values[name], height=0.2, label=name)
        axes.set(xscale="log", yticks=range(len(results)), yticklabels=list(results))
        axes.set_ylim(len(results) - 0.5, -0.7)
        axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main()
