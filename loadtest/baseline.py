"""Stock spaCy as a child process, for an environment of its own. It imports nothing of aspectual.

Arguments: the pipeline's directory, the device and the thread count. Each line of input is
[texts, batch size] in JSON, and each line of output is [seconds, the parses as a DocBin].
"""

import base64
import json
import sys
import time

import spacy
import thinc.api
import torch
from spacy.tokens import DocBin


def main(model: str, device: str, thread_count: str) -> None:
    """Load the pipeline without NER, and parse until the input ends."""
    torch.set_num_threads(int(thread_count))
    overrides = {}
    if device == "cuda":
        thinc.api.require_gpu()
        thinc.api.use_pytorch_for_gpu_memory()
        overrides["components.transformer.model.mixed_precision"] = True
    nlp = spacy.load(model, exclude=["ner"], config=overrides)
    for texts, batch_size in map(json.loads, sys.stdin):
        parses, started = [], time.perf_counter()
        for doc in nlp.pipe(texts, batch_size=batch_size):
            doc.user_data.clear()  # the transformer's output, which would fill the memory
            parses.append(doc)
        seconds = time.perf_counter() - started
        encoded = DocBin(["TAG", "HEAD", "DEP", "LEMMA"], docs=parses).to_bytes()
        print(json.dumps([seconds, base64.b64encode(encoded).decode()]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
