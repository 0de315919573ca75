"""Selecting a study's items, from a corpus's candidates or from a table of stimuli."""

import random
from collections.abc import Iterable
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec.structs import replace

from aspectual.candidates.filters import parse_conditions
from aspectual.candidates.stimuli import STIMULUS_SET_KEY
from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.io.paths import redact_url
from aspectual.io.records import format_cell
from aspectual.schema.candidate import Candidate
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.studies.design import Design, Item, SampleUse, Selection
from aspectual.studies.pool import REQUIREMENTS, Pool, build_pool, list_requirements
from aspectual.studies.sampling import Sampler

_LOCATION_KEYS = ("path", "line", "index", STIMULUS_SET_KEY)


class Sample(NamedTuple):
    """A study's items, in serving order, and how they were selected."""

    design: Design
    items: list[Item]
    filter_counts: dict[str, int]


def sample_corpus(
    candidates: Iterable[Candidate], design: Design, *, allow_fewer: bool = False
) -> Sample:
    """Sample `design.items` candidates, or with `allow_fewer` as many as there are up to that.

    A filter on flags or on uses overrides the default rule for that field.
    """
    filtered_fields = {condition.field for condition in parse_conditions(design.where)}
    design = replace(design, takes_flagged=design.takes_flagged or "flag" in filtered_fields)
    pool = build_pool(candidates, design)
    if not pool.entries and (requirements := list_requirements(design)):
        names = " and ".join(requirement.name for requirement in requirements)
        hints = "; ".join(requirement.hint for requirement in requirements)
        raise InputError(f"no candidate has {names} to show; {hints}")
    design = replace(design, uses=_resolve_uses(pool, design, filtered_fields))
    sentence_count = len({entry.sentence_hash for entry in pool.entries})
    if allow_fewer and sentence_count:
        design = replace(design, items=min(design.items, sentence_count))

    sampler = Sampler(pool, design)
    parts = zip((Selection.RANDOM, Selection.RANKED), sampler.draw_sample(), strict=True)
    items = [
        _build_item(entry.decode_candidate(), selection)
        for selection, entries in parts
        for entry in entries
    ]
    sampler.rng.shuffle(items)
    counts = {"distinct sentences": sentence_count, "sampled": len(items)}
    return Sample(design, items, pool.filter_counts | counts)


def select_stimuli(stimuli: Iterable[Candidate], design: Design) -> Sample:
    """Select every stimulus of the task, with the sets of versions in random order."""
    if design.uses:
        raise InputError('a study has all your stimuli; to select some, use `where="use=coercion"`')
    selected = [
        stimulus
        for stimulus in stimuli
        if stimulus.task == design.task.candidate_task
        and not (stimulus.generated and design.is_paper)
    ]
    if not selected:
        columns = "`premise` and `hypothesis`" if design.task.has_pairs else "only `sentence`"
        raise InputError(f'`task="{design.task}"` needs stimuli with {columns}; choose another')
    if design.items not in (0, len(selected)):
        raise InputError(
            f"a study has all your {len(selected):,} stimuli; omit `items=`, and select some with"
            " `where=`"
        )
    stimulus_sets = list(_group_versions(selected).values())
    random.Random(design.seed).shuffle(stimulus_sets)
    items = [
        _build_item(stimulus, Selection.USER_DEFINED, version_of=versions[0].id)
        for versions in stimulus_sets
        for stimulus in versions
    ]
    return Sample(replace(design, items=len(items)), items, {"stimuli": len(items)})


def check_sample(sample: Sample) -> None:
    """Raise `InputError` if an item cannot be displayed in every condition, or repeats an id."""
    design, candidates = sample.design, [item.candidate for item in sample.items]
    seen_ids = set()
    for candidate in candidates:
        pair = MinimalPair.from_candidate(candidate)
        if pair is None or bool(pair.added) != design.task.has_pairs or candidate.id in seen_ids:
            raise InputError(
                f"candidate {candidate.id!r} has a duplicate id, or sentences that do not match its"
                " anchor's offsets; remove it, or extract it again"
            )
        seen_ids.add(candidate.id)

    for condition, requirement in REQUIREMENTS.items():
        failing_ids = [item.id for item in candidates if not requirement.is_met(item)]
        if condition not in design.conditions or not failing_ids:
            continue
        if len(failing_ids) == len(candidates):
            hint = requirement.hint
        elif design.is_paper:
            hint = "omit `paper=True`, which samples those candidates too, or that remedy"
        else:
            hint = "remove those items, or that remedy"
        raise InputError(
            f"{len(failing_ids):,} of the {len(candidates):,} items have no {requirement.name} for"
            f' `remedies="{condition}"` to show ({format_names(failing_ids, 3)}); {hint}'
        )


def _resolve_uses(pool: Pool, design: Design, filtered_fields: set[str]) -> tuple[SampleUse, ...]:
    if design.uses and design.is_paper:
        raise InputError("`paper=True` samples uniformly and ignores the ranking; omit `use=`")
    if design.uses and pool.entries and not pool.is_ranked:
        raise InputError("`use=` needs each candidate's use; run `aspectual rank` first")
    if design.uses or design.is_paper or design.random_share == 1 or not pool.is_ranked:
        return design.uses
    if filtered_fields & {"use", "coercion"}:
        return (SampleUse.ANY,)
    if design.task.has_pairs:
        return (SampleUse.COERCION,)
    return SampleUse.COERCION, SampleUse.NON_COERCION


def _build_item(candidate: Candidate, selection: Selection, version_of: str | None = None) -> Item:
    labels = {"use": candidate.use, "object_class": candidate.object_class}
    columns = {name: str(value) for name, value in labels.items() if value}
    for name, value in (candidate.source | candidate.extra).items():
        if name not in _LOCATION_KEYS:
            columns[name] = format_cell(value)
    if isinstance(path := candidate.source.get("path"), str):
        candidate = replace(candidate, source=candidate.source | {"path": redact_url(path)})
    return Item(candidate, selection, columns, version_of)


def _group_versions(stimuli: list[Candidate]) -> dict[str, list[Candidate]]:
    """Group the stimuli that share a set or a premise, transitively (union-find)."""
    parents: dict[str, str] = {}

    def find_root(stimulus: Candidate) -> str:
        set_name = str(stimulus.source.get(STIMULUS_SET_KEY, stimulus.id))
        while set_name in parents:
            set_name = parents[set_name]
        return set_name

    first_by_premise: dict[str, Candidate] = {}
    for stimulus in stimuli:
        premise = (stimulus.premise or stimulus.sentence).casefold()
        first_root = find_root(first_by_premise.setdefault(premise, stimulus))
        if (root := find_root(stimulus)) != first_root:
            parents[root] = first_root
    return map_reduce(stimuli, find_root)
