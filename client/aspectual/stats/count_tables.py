"""The tables of plain counts. `top` limits each list of words, and None keeps them all."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from aspectual.reporting.table import ResultTable
from aspectual.schema.candidate import Flag, Task, Use
from aspectual.stats.query import StatsQuery, StatsTable

_HAS_NOUN = f"object != '' AND NOT list_contains(flags, '{Flag.PRONOUN_OBJECT}')"
_COVERT, _OVERT = "covert events", "verbs spelled out"


def count_anchors(query: StatsQuery, top: int | None) -> StatsTable:
    """Count each anchor's candidates."""
    return _count_by_task(query, "anchor", "anchor")


def count_flags(query: StatsQuery, top: int | None) -> StatsTable:
    """Count the candidates with each flag."""
    return _count_by_task(query, "flag", "coalesce(nullif(unnest(flags), ''), '(none)')")


def count_objects(query: StatsQuery, top: int | None) -> StatsTable:
    """List the most frequent objects of each anchor. Pronouns are omitted, here and below."""
    keys = query.format_keys("anchor", "task")
    rows = query.database.fetch_rows(
        f"""
        SELECT {keys}, object, count(*) AS n FROM counted WHERE {_HAS_NOUN}
        GROUP BY {keys}, object
        QUALIFY {_build_rank_test(top, keys, "object")}
        ORDER BY {keys}, n DESC, object
        """
    )
    columns = [*query.group_fields, "anchor", "task", "object", "count"]
    return _build_word_table("The commonest objects of each anchor", columns, rows)


def count_verbs(query: StatsQuery, top: int | None) -> StatsTable:
    """List the most frequent overt verbs of the most frequent objects."""
    keys = query.format_keys("object")
    rows = query.database.fetch_rows(
        f"""
        WITH pairs AS (
            SELECT {keys}, verb, count(*) AS n, sum(n) OVER (PARTITION BY {keys}) AS total
            FROM counted WHERE {_HAS_NOUN} AND verb != '' GROUP BY {keys}, verb
        )
        SELECT {keys}, verb, n FROM pairs
        QUALIFY {_build_rank_test(top, keys, "verb")}
            AND {_build_rank_test(top, query.format_keys("true"), "object", "total")}
        ORDER BY {query.format_keys("total DESC", "object")}, n DESC, verb
        """
    )
    columns = [*query.group_fields, "object", "verb", "count"]
    return _build_word_table("The verbs seen with each object", columns, rows)


def count_object_events(query: StatsQuery, top: int | None) -> StatsTable:
    """List each coerced object's covert events, and its overt verbs."""
    return _count_events(query, top, "object")


def count_class_events(query: StatsQuery, top: int | None) -> StatsTable:
    """List each class's covert events, and its overt verbs."""
    return _count_events(query, top, "class")


def _count_by_task(query: StatsQuery, field: str, expression: str) -> StatsTable:
    counts = ", ".join(f"count(*) FILTER (task = '{task}')" for task in Task)
    rows = query.database.fetch_rows(
        f"""
        SELECT {query.format_keys("name")}, {counts}, count(*) AS total
        FROM (SELECT {query.format_keys("task")}, {expression} AS name FROM counted)
        GROUP BY ALL ORDER BY {query.format_keys("total DESC", "name")}
        """
    )
    columns = [*query.group_fields, field, *map(str, Task), "total"]
    return StatsTable(ResultTable(f"Candidates by {field}", columns, rows))


def _count_events(query: StatsQuery, top: int | None, field: str) -> StatsTable:
    keys = query.format_keys(field)
    rows = query.database.fetch_rows(
        f"""
        WITH words AS (
            SELECT {keys}, '{_COVERT}' AS kind, event AS word FROM counted
            WHERE {_HAS_NOUN} AND task = '{Task.EXPLICIT}' AND "use" = '{Use.COERCION}'
            UNION ALL
            SELECT {keys}, '{_OVERT}', verb FROM counted WHERE {_HAS_NOUN}
        ), pairs AS (
            SELECT {keys}, kind, word, count(*) AS n,
                sum(n) FILTER (kind = '{_COVERT}') OVER (PARTITION BY {keys}) AS total
            FROM words WHERE word != '' AND {field} != '' GROUP BY {keys}, kind, word
        )
        SELECT {keys}, kind, word, n FROM pairs WHERE total > 0
        QUALIFY {_build_rank_test(top, f"{keys}, kind", "word")}
            AND {_build_rank_test(top, query.format_keys("true"), field, "total")}
        ORDER BY {query.format_keys("total DESC", field)}, kind, n DESC, word
        """
    )
    title = f"Covert events by {field}"
    caption = (
        "The likeliest event of each coercion, beside the verbs of the verbal complements with the"
        f" same {field}. Uses and events are model-labelled unless corrected."
    )
    word_lists = _format_word_lists(rows)
    display_rows = [
        [*key, word_lists[*key, _COVERT], word_lists.get((*key, _OVERT), "")]
        for key in dict.fromkeys(key[:-1] for key in word_lists)
    ]
    columns = [*query.group_fields, field]
    return StatsTable(
        ResultTable(title, [*columns, "kind", "verb", "count"], rows, caption),
        ResultTable(title, [*columns, _COVERT, _OVERT], display_rows, caption, has_sentences=True),
    )


def _build_rank_test(top: int | None, partition: str, name: str, count: str = "n") -> str:
    """Return SQL that keeps the `top` names of a partition. Ties are broken alphabetically."""
    rank = f"dense_rank() OVER (PARTITION BY {partition} ORDER BY {count} DESC, {name})"
    return f"{rank} <= {top:d}" if top else f"{rank} > 0"


def _build_word_table(title: str, columns: list[str], rows: list[tuple[Any, ...]]) -> StatsTable:
    """Return a table whose last two columns are a word and its count."""
    display_columns = [*columns[:-2], f"{columns[-2]}s"]
    display_rows = [[*key, words] for key, words in _format_word_lists(rows).items()]
    return StatsTable(
        ResultTable(title, columns, rows),
        ResultTable(title, display_columns, display_rows, has_sentences=True),
    )


def _format_word_lists(rows: Sequence[tuple[Any, ...]]) -> dict[tuple[str, ...], str]:
    """Join the words and counts of rows with the same leading cells: "read 2, write 1"."""
    entries = defaultdict(list)
    for *key, word, count in rows:
        entries[tuple(key)].append(f"{word} {count:,}")
    return {key: ", ".join(words) for key, words in entries.items()}
