"""`aspectual serve` with noisy libraries, and a GPU that fails once a file named BROKEN exists."""

import os
from functools import wraps
from pathlib import Path

from aspectual_server.cli import serve
from aspectual_server.models.runtime_onnx import OnnxRuntime
from aspectual_server.parsing import engine_spacy


def add_faults(function):
    @wraps(function)
    def call(*arguments, **options):
        print("a library's chatter", flush=True)
        if Path(os.environ["BROKEN"]).exists():
            import torch

            raise torch.AcceleratorError("an illegal memory access was encountered")
        return function(*arguments, **options)

    return call


# Spawned workers run these lines too.
OnnxRuntime.run = add_faults(OnnxRuntime.run)
engine_spacy.extract_candidates = add_faults(engine_spacy.extract_candidates)

if __name__ == "__main__":
    serve()
