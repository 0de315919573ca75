"""`aspectual serve` with the GPU engine on a machine that has no GPU.

The first time that it sees a batch, it computes the trees on the CPU. After that it replays them.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from zlib import crc32

from aspectual_server import app
from aspectual_server.cli import serve
from aspectual_server.models.spacy_download import find_model
from aspectual_server.parsing import engines


class ReplayRuntime:
    """Stands in for the GPU's runtime."""

    def __init__(self, model: Path, conversion: Path) -> None:
        from aspectual_server.models.runtime_torch import TorchRuntime
        from aspectual_server.parsing.weights import read_tree_network

        network = read_tree_network(model, conversion)
        self._runtime = TorchRuntime(network, device="cpu", precision="fp32")
        self._recordings = {}

    def run(self, span_lengths, token_ids, *inputs):
        """Return the recorded trees of this batch."""
        key = crc32(token_ids)
        if key not in self._recordings:
            self._recordings[key] = self._runtime.run(span_lengths, token_ids, *inputs)
        return self._recordings[key]


def choose_replayed_engine(settings):
    """Return the GPU engine, with `ReplayRuntime` in place of the GPU."""
    model = find_model(settings.model)
    engine = engines.plan_gpu_engine(model, engines.describe_model(model), settings.cpu_count)
    runtimes = {"parser": partial(ReplayRuntime, model, engine.pool.model_directory)}
    max_batch_tokens = settings.batch_tokens or engine.pool.max_batch_tokens
    pool = replace(engine.pool, gpu_runtimes=runtimes, max_batch_tokens=max_batch_tokens)
    return engine._replace(pool=pool)


if __name__ == "__main__":
    app.choose_engine = choose_replayed_engine
    serve()
