"""The Python client."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from aspectual.candidates.files import CandidateSource
from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import scan_shards
from aspectual.corpus.shards import Position, check_read_options, iter_shards
from aspectual.errors import InvalidParameterError
from aspectual.io.paths import StrPath
from aspectual.options import CommaSeparated, Options, PathList, convert_parameter
from aspectual.rpc.connection import Connection, ConnectOptions
from aspectual.rpc.extraction import extract_items
from aspectual.rpc.ranking import ContrastCount, open_rank_input, rank_items
from aspectual.rpc.results import BatchResult, Step
from aspectual.rpc.texts import TextExtractor, Texts
from aspectual.schema.candidate import Candidate, Skip
from aspectual.v1 import aspectual_pb2 as pb

type SkipHandler = Callable[[Skip], object]


class _RankOptions(Options, frozen=True, kw_only=True):
    contrasts: ContrastCount = 0
    sheet: str | None = None


def warn_of_skip(skip: Skip) -> None:
    """Report skipped input as a warning: the default `on_skip`."""
    warnings.warn(f"skipped {skip}", stacklevel=3)


def connect(server: str | Sequence[str] | None = None, **options: Any) -> "Client":
    """Return a client of `server`, or of a local server that runs until the client is closed.

    Args:
        server: One address or several.
        **options: The other fields of `ConnectOptions`.

    Raises:
        ServerError: No server could be reached or started.
    """
    return Client(Connection(ConnectOptions.from_keywords(server=server, **options)))


class Client:
    """The result of `connect`. Close it, or use it in a `with` block. Thread-safe.

    The methods that yield candidates are lazy, and keep their input's order. They call `on_skip`
    for each part of the input that was skipped.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def info(self, verbs: str | Sequence[str] = ()) -> pb.InfoResponse:
        """Return the server's description, with the forms of `verbs`."""
        return self._connection.get_info(parse_verbs(verbs))

    def extract(
        self,
        texts: Texts,
        *,
        verbs: str | Sequence[str] = (),
        options: ReadOptions | None = None,
        on_skip: SkipHandler = warn_of_skip,
        **read_options: Any,
    ) -> Iterator[Candidate]:
        """Yield the candidates of strings or records. Each `source` has its text's `index`.

        Records are dicts, or the rows of a data frame or a data set. Each field of `options` is
        also a keyword, as in `extract(frame, text_field="body", keep="url")`.
        """
        options = ReadOptions.from_keywords(options, **read_options)
        extractor = TextExtractor(self._connection, parse_verbs(verbs), options)
        return unpack_steps(extractor.extract(texts), on_skip)

    def extract_paths(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        verbs: str | Sequence[str] = (),
        options: ReadOptions | None = None,
        on_skip: SkipHandler = warn_of_skip,
        **read_options: Any,
    ) -> Iterator[Candidate]:
        """Yield the candidates of files, directories, globs and URLs."""
        options = ReadOptions.from_keywords(options, **read_options)
        files = find_files(convert_parameter("paths", paths, PathList))
        check_read_options(files, options)
        info = self.info(verbs)
        # In this process, since spawned workers would run a script that has no main guard again.
        items = scan_shards(iter_shards(files, options, Position()), tuple(info.forms), options)
        return unpack_steps(extract_items(self._connection, info, items), on_skip)

    def rank(
        self, candidates: CandidateSource, *, on_skip: SkipHandler = warn_of_skip, **options: Any
    ) -> Iterator[Candidate]:
        """Yield `candidates` with their `use`, scores and `events`. Their corrections are kept.

        Args:
            candidates: Candidates, or a file or a data frame of candidates or of stimuli.
            on_skip: Called for each item that could not be scored.
            **options: `contrasts`, the maximum number of generated pairs that follow each
                natural coercion; and `sheet`, the worksheet of a workbook with several.
        """
        rank_options = _RankOptions.from_keywords(**options)

        def iter_steps() -> Iterator[Step]:
            items = open_rank_input(candidates, rank_options.sheet)
            yield from rank_items(self._connection, items, contrast_count=rank_options.contrasts)

        return unpack_steps(iter_steps(), on_skip)

    def close(self) -> None:
        """Cancel open calls, and stop the local server if there is one."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def parse_verbs(verbs: str | Sequence[str]) -> Sequence[str]:
    """Return the lemmas in a list, or in a string with commas."""
    lemmas: Sequence[str] = convert_parameter("verbs", verbs, CommaSeparated)
    return lemmas


def unpack_steps(steps: Iterable[Step], on_skip: SkipHandler) -> Iterator[Candidate]:
    """Return an iterator over the candidates of `steps`, which passes their skips to `on_skip`."""
    if not callable(on_skip):
        raise InvalidParameterError("on_skip", on_skip, "a function")

    def iter_results() -> Iterator[Candidate]:
        for step in steps:
            if isinstance(step, BatchResult):
                for skip in step.skips:
                    on_skip(skip)
                yield from step.candidates

    return iter_results()
