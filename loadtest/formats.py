"""The reading speed of each format, per CPU second on one core.

Usage: python -m loadtest.formats BOOKS [MEGABYTES]
The text of the directory BOOKS is written in each format, at about MEGABYTES (default 10) each.
"""

import csv
import json
import re
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from html import escape
from itertools import cycle
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import ShardEnd, scan_shards
from aspectual.corpus.shards import Position, iter_shards
from aspectual.io.decoding import decode_file

FORMS = ("start", "started", "begin", "began", "continue", "continued", "finish", "finished")


def format_tokens(paragraph: str, token: str, sentence: str) -> str:
    """Format the tokens and the sentences of a paragraph with the given templates."""
    written = []
    for text in re.split(r"(?<=[.?!]) ", paragraph):
        words = re.findall(r"\w+|[.,?!]", text)
        tokens = (token.format(word=word, n=n) for n, word in enumerate(words, 1))
        written.append(sentence.format("".join(tokens)))
    return "".join(written)


WRITERS: dict[str, Callable[[str], str]] = {
    "a.txt": lambda text: f"{text}\n\n",
    "a.jsonl": lambda text: json.dumps({"id": 1, "url": "a/b", "text": text}) + "\n",
    "a.json": lambda text: json.dumps({"id": 1, "text": text}, indent=1) + "\n",
    "a.tsv": lambda text: f"1\t{text}\n",
    "a.html": lambda text: f'<p class="a"><a href="b">1</a> {escape(text)}</p>\n',
    "a.md": lambda text: f"{text}\n\n",
    "a.srt": lambda text: f"1\n00:00:01,000 --> 00:00:02,000\n{text[:80]}\n\n",
    "a.xml": lambda text: format_tokens(
        text, '<w c5="NN1" hw="a" pos="N">{word} </w>', "<s>{}</s>\n"
    ),
    "a.vrt": lambda text: format_tokens(text, "{word}\tNN\t{word}\n", "<s>\n{}</s>\n"),
    "a.conllu": lambda text: format_tokens(text, "{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t_\n", "{}\n"),
    "a.pos": lambda text: format_tokens(text, "{word}/NN ", "{}\n"),
    "coca.txt": lambda text: "@@1 <p> " + format_tokens(text, "{word} ", "{}") + "\n",
}


def write_corpora(paragraphs: list[str], directory: Path, size: int) -> None:
    """Write the paragraphs in every format, each file up to about `size` bytes."""
    for name, write in WRITERS.items():
        pieces = cycle(map(write, paragraphs))
        with open(directory / name, "wb") as file:
            while file.tell() < size:
                file.write(next(pieces).encode())
    texts = (directory / "a.txt").read_text("utf-8").split("\n\n")
    pq.write_table(pa.table({"text": texts}), directory / "a.parquet", compression="none")
    with open(directory / "a.csv", "w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([("id", "text"), *enumerate(texts)])
    with zipfile.ZipFile(directory / "small-files.zip", "w") as archive:
        for start in range(0, len(texts), 10):
            archive.writestr(f"{start}.txt", "\n\n".join(texts[start : start + 10]))


def measure_format(path: Path) -> str:
    """Read and scan one file, and return a row of the table."""
    options, start = ReadOptions(), time.process_time()
    items = scan_shards(iter_shards(find_files([path]), options, Position()), FORMS, options)
    ends = [item for item in items if isinstance(item, ShardEnd)]
    seconds = time.process_time() - start
    stored, text = path.stat().st_size, sum(end.character_count for end in ends)
    rates = f"{stored / seconds / 1e6:.0f} | {text / seconds / 1e6:.1f}"
    return f"| {path.name} | {ends[0].detected_format} | {rates} |"


def main(books: str, megabytes: str = "10") -> None:
    """Print the table."""
    text = "".join(decode_file(path.read_bytes()) for path in sorted(Path(books).iterdir()))
    paragraphs = [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text)]
    with tempfile.TemporaryDirectory() as directory:
        write_corpora(paragraphs, Path(directory), int(float(megabytes) * 1e6))
        measure_format(Path(directory, "a.txt"))  # Warm-up
        print("| File | Read as | MB of file a second | Million characters of text a second |")
        print("|---|---|--:|--:|")
        for path in sorted(Path(directory).iterdir()):
            print(measure_format(path))


if __name__ == "__main__":
    main(*sys.argv[1:])
