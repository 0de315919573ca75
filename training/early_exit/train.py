"""Distill `en_core_web_trf` into the early exits, and write their weights."""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import torch
from torch import Tensor, nn

from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.models.spacy_download import find_model
from aspectual_server.parsing import DEFAULT_MODEL
from aspectual_server.parsing.engines import get_parser_conversion
from aspectual_server.parsing.weights import read_move_scorer, read_tree_network
from training.early_exit.muon import BatchedMuon
from training.early_exit.student import LOSS_WEIGHTS, Batch, Student
from training.early_exit.targets import LABEL_SLOT_COUNT, MAX_ROW_ANCHORS, ROW_LENGTH
from training.early_exit.teacher import Teacher, label_sentences

LEARNING_RATE, WARMUP_STEPS, MAX_GRADIENT_NORM = 3e-3, 100, 3.0
EXIT_LOSS_WEIGHTS = (1.0, 0.5)
REPORT_COUNT = 12


@click.command()
@click.argument("text_directory", type=Path)
@click.argument("output", type=Path)
@click.option("--device", default="cuda")
@click.option("--seconds", default=330.0, help="How long to train, after compilation.")
@click.option("--batch-rows", default=320, help=f"Rows of {ROW_LENGTH} tokens in a step.")
def main(text_directory: Path, output: Path, device: str, seconds: float, batch_rows: int) -> None:
    """Train on what `training.early_exit.texts` wrote to TEXT_DIRECTORY."""
    torch.manual_seed(0)
    model = find_model(DEFAULT_MODEL)
    conversion = get_parser_conversion(model, "cuda")
    teacher = Teacher(read_tree_network(model, conversion))
    runtime = TorchRuntime(teacher, device=device, precision="fp16" if device == "cuda" else "fp32")
    texts = [
        (text_directory / name).read_text(encoding="utf-8").splitlines()
        for name in ("training.txt", "tuning-mixed.txt")
    ]
    training_rows, validation_rows = label_sentences(runtime, conversion, *texts)
    features = torch.cat(teacher.features)
    teacher.features.clear()
    print(f"{len(training_rows['token_ids']):,} rows, {len(features):,} words", flush=True)

    torch.set_float32_matmul_precision("high")
    student = Student(teacher.network, read_move_scorer(model).to(device)).to(device)
    training, validation = (
        iter_batches(rows, features, batch_rows) for rows in (training_rows, validation_rows)
    )
    student.initialize(next(training))
    if device == "cuda":
        student.compile(dynamic=False)
    validation_batches = [next(validation) for _ in range(3)]
    for step, losses in train(student, training, seconds):
        held_out = torch.stack([student(batch).detach() for batch in validation_batches]).mean(0)
        print(
            f"step {step}: {format_losses(losses)}; held out {format_losses(held_out)}", flush=True
        )
        student.save(output)


def iter_batches(rows: dict[str, Tensor], features: Tensor, batch_rows: int) -> Iterator[Batch]:
    """Yield shuffled batches of `rows` for ever."""
    while True:
        order = torch.randperm(len(rows["token_ids"]), device=features.device)
        for indexes in order.unfold(0, batch_rows, batch_rows):
            batch = {name: tensor[indexes] for name, tensor in rows.items()}
            labels = features.new_zeros(batch_rows, LABEL_SLOT_COUNT + 1, dtype=torch.bool)
            labels.scatter_(1, batch.pop("label_indexes").long(), True)
            shape = (batch_rows, MAX_ROW_ANCHORS, ROW_LENGTH, -1)
            batch["labels"] = labels[:, :-1].reshape(shape).contiguous()
            batch["features"] = features[batch.pop("feature_indexes")].float()
            yield batch


def train(
    student: Student, batches: Iterator[Batch], seconds: float
) -> Iterator[tuple[int, Tensor]]:
    """Train at a rate that falls to zero in `seconds`. Yield the step and losses at intervals."""
    matrices, others = [], []
    for name, weight in student.named_parameters():
        is_inner = weight.ndim == 2 and (".layers." in name or ".projection." in name)
        (matrices if is_inner else others).append(weight)
    muon, adam = BatchedMuon(matrices), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
    weights = torch.outer(torch.tensor(EXIT_LOSS_WEIGHTS), torch.tensor([*LOSS_WEIGHTS.values()]))
    weights = weights.to(matrices[0].device)

    def compute_gradients() -> Tensor:
        student.zero_grad()
        losses = student(next(batches))
        (losses * weights).sum().backward()
        nn.utils.clip_grad_norm_(student.parameters(), MAX_GRADIENT_NORM)
        return losses.detach()

    mean_losses = compute_gradients()  # which compiles
    started, step = time.monotonic(), 0
    for report in range(1, REPORT_COUNT + 1):
        while (progress := (time.monotonic() - started) / seconds) < report / REPORT_COUNT:
            step += 1
            learning_rate = LEARNING_RATE * min(step / WARMUP_STEPS, 1 - progress)
            mean_losses.lerp_(compute_gradients(), 0.02)
            adam.param_groups[0]["lr"] = learning_rate
            adam.step()
            muon.step(learning_rate)
        yield step, mean_losses


def format_losses(losses: Tensor) -> str:
    """Return each exit's losses in the order of `LOSS_WEIGHTS`."""
    return " | ".join(" ".join(f"{loss:.3f}" for loss in row) for row in losses.tolist())


if __name__ == "__main__":
    main()
