"""The amount of text behind each group of a file's rows, from the file's manifest."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from aspectual.candidates.filters import CANDIDATE_FIELDS, FilterCondition, join_predicates
from aspectual.schema.manifest import TokenCount
from aspectual.stats.query import Group, StatsQuery


class MissingWordCountsError(Exception):
    """The manifest cannot say how many words were searched. The message says why."""


class CorpusSize:
    """The words and the anchor forms in the part of a corpus that a query's filter keeps.

    Raises `MissingWordCountsError` if the manifest does not count them.
    """

    def __init__(self, query: StatsQuery, file_index: int) -> None:
        self._query, file = query, query.database.files[file_index]
        self._file_name = file.name
        word_counts = file.manifest and file.manifest.word_counts
        if not word_counts or not word_counts.total.words:
            raise MissingWordCountsError(
                f"{file.name} has no manifest with word counts, which `aspectual extract` writes"
            )
        self._word_counts = word_counts
        self._fields = [field for field in query.group_fields if field not in CANDIDATE_FIELDS]
        conditions = query.get_conditions(file_index)
        source_conditions = [condition for condition in conditions if condition.is_on_source]
        self._counts = self._count_by(self._fields, source_conditions)

    def get_count(self, group: Group) -> TokenCount:
        """Return the size of the text that was searched for a group's rows."""
        values = dict(zip(self._query.group_fields, group, strict=True))
        return self._counts.get(tuple(values[field] for field in self._fields), TokenCount())

    def list_groups(self) -> list[Group]:
        """Return the groups that have text, and so a rate even if they have no row."""
        group_fields = self._query.group_fields
        if not set(group_fields) <= {"file", *self._fields}:
            return []
        groups = []
        for key, count in self._counts.items():
            values = dict(zip(self._fields, key, strict=True), file=self._file_name)
            if count.words:
                groups.append(tuple(values[field] for field in group_fields))
        return groups

    def count_occurrences(self, text: TokenCount) -> Counter[str]:
        """Return the number of forms in `text` of each anchor lemma."""
        counts = Counter[str]()
        for form, count in text.forms.items():
            counts[self._word_counts.lemmas.get(form, form)] += count
        return counts

    def count_document_words(self) -> dict[str, int]:
        """Return the number of words by document name, or {} if these were not counted."""
        try:
            counts = self._count_by([self._query.document_field or "path"], [])
        except MissingWordCountsError:
            return {}
        return {name: count.words for (name,), count in counts.items()}

    def _count_by(
        self, fields: Sequence[str], conditions: Sequence[FilterCondition]
    ) -> dict[tuple[str, ...], TokenCount]:
        """Return the size of the text that meets `conditions`, by its values for `fields`."""
        database = self._query.database
        used_fields = {*fields, *(condition.field for condition in conditions)}
        if not used_fields:
            return {(): self._word_counts.total}
        # The fields of a metadata table are functions of `path`, so they can be combined.
        keys = {
            "path" if field in database.joined_fields else field.removeprefix("source.")
            for field in used_fields
        }
        if len(keys) > 1:
            raise MissingWordCountsError(
                f"words are counted for one field at a time, not for {' and '.join(sorted(keys))}"
                " together"
            )
        (key,) = keys
        counts_by_value = self._word_counts.by_field.get(key)
        is_in_source = used_fields <= {*database.source_fields, *database.joined_fields}
        if counts_by_value is None or not is_in_source:
            raise MissingWordCountsError(
                f"the manifest of {self._file_name} does not count words by {key}"
            )
        columns = [database.get_column(field) for field in fields]
        predicate = join_predicates(
            condition.build_predicate(database.get_column(condition.field))
            for condition in conditions
        )
        rows = database.fetch_rows(
            f"""
            SELECT {", ".join(["value_key", *(column.text for column in columns)])}
            FROM (
                SELECT value_key, MAP {{?::VARCHAR: value_key}} AS source
                FROM unnest(?::JSON::VARCHAR[]) AS keys(value_key)
            ) WHERE {predicate.text}
            """,
            *(parameter for column in columns for parameter in column.parameters),
            key,
            msgspec.json.encode(list(counts_by_value)).decode(),
            *predicate.parameters,
        )
        counts = defaultdict[tuple[str, ...], TokenCount](TokenCount)
        for value_key, *values in rows:
            counts[tuple(values)].add(counts_by_value[value_key])
        return dict(counts)
