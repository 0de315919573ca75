"""`en_core_web_trf` as the teacher: it parses the workers' sentences and keeps their features."""

import asyncio
import random
from functools import partial
from pathlib import Path

import numpy as np
import torch
from more_itertools import divide
from torch import Tensor, nn

from aspectual.system import count_usable_cpus
from aspectual_server.models.encoder import AttentionLayout
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.parsing import CONTEXT_SIZE
from aspectual_server.parsing.network import TreeNetwork
from aspectual_server.parsing.pipeline import HeadlessPipeline
from aspectual_server.workers import Workers
from training.early_exit.targets import TEACHER_SERVICE, build_training_rows

_TRACED_STEPS_PER_WORD = 3


class Teacher(nn.Module):
    """A network that returns trees, their states, and where in `features` their words start."""

    def __init__(self, network: TreeNetwork) -> None:
        super().__init__()
        self.network, self.encoder = network, network.encoder
        self.features: list[Tensor] = []

    def forward(self, spans: AttentionLayout, *inputs: Tensor) -> tuple[Tensor, ...]:
        """`inputs` are those of `TreeNetwork`."""
        token_ids, word_indexes, weights, word_offsets, word_count = inputs
        features = self.network.compute_features(
            spans, token_ids, word_indexes, weights, word_count
        )
        shape = (word_count, _TRACED_STEPS_PER_WORD, CONTEXT_SIZE + 1)
        trace = features.new_zeros(shape, dtype=torch.int16)
        trees = self.network.parse_features(features, word_offsets, trace)
        offset = torch.tensor(sum(map(len, self.features)))
        self.features.append(features.half())
        return trees, trace, offset


def label_sentences(
    runtime: TorchRuntime, conversion: Path, training: list[str], validation: list[str]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the rows for augmented `training` and for `validation`, on the `Teacher`'s device."""
    worker_count = max(1, count_usable_cpus() - 1)
    shares = divide(worker_count, random.Random(0).sample(training, len(training)))
    jobs = [(validation, None), *((list(share), seed) for seed, share in enumerate(shares))]
    workers = Workers(
        partial(HeadlessPipeline, conversion),
        process_count=worker_count + 1,
        slot_count=worker_count + 1,
        services={TEACHER_SERVICE: runtime.run},
    )

    async def run_jobs() -> list[dict[str, np.ndarray]]:
        try:
            await workers.start()
            return await asyncio.gather(*(workers.call(build_training_rows, *job) for job in jobs))
        finally:
            workers.close()

    def join_rows(parts: list[dict[str, np.ndarray]]) -> dict[str, Tensor]:
        return {
            name: torch.cat([torch.from_numpy(part[name]).to(runtime.device) for part in parts])
            for name in parts[0]
        }

    validation_rows, *training_rows = asyncio.run(run_jobs())
    return join_rows(training_rows), join_rows([validation_rows])
