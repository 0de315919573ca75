"""The conventional names of columns, by role."""

import re
from collections.abc import Iterable

_RATER_WORDS = (
    *("rater", "annotator", "worker", "coder", "judge", "labeler", "labeller", "participant"),
    *("respondent", "reviewer", "observer", "performer", "user", "username", "prolificpid"),
    *("prolific", "completedby", "ppt", "informant"),
)
_LABEL_WORDS = (
    *("label", "annotation", "answer", "rating", "judgment", "judgement", "response", "choice"),
    *("decision", "verdict"),
)
_TOTAL_WORDS = ("total", "totals", "grandtotal", "sum")
# A subject is the item in medicine, and the rater in psychology.
_ITEM_OR_RATER = ("subject", "subjectid", "subj", "id", "uid")

# Within a role, earlier names take priority.
_SYNONYMS = {
    "item": (
        *("item", "itemid", "itemno", "itemnumber", "pairid", "taskid", "unitid", "sentenceid"),
        *("exampleid", "instanceid", "questionid", "stimulusid", "storyid", "docid", "documentid"),
        *("sampleid", "textid", "hitid", "unit", "instance", "example", *_ITEM_OR_RATER, "task"),
        *("pair", "question", "document", "doc", "sample", "stimulus", "stim", "story", "passage"),
        *("sentence", "text", "word"),
    ),
    "item_or_rater": _ITEM_OR_RATER,
    "rater": tuple(word + suffix for word in _RATER_WORDS for suffix in ("", "id", "name")),
    "label": _LABEL_WORDS,
    # These name gold labels and item metadata as often as answers.
    "generic_label": ("code", "class", "category", "tag", "value", "score"),
    "label_list": (*(f"{word}s" for word in _LABEL_WORDS), "completions", "votes"),
    "condition": ("condition",),
    "cluster": ("stimulusset", "itemset", "premise", "sentence1"),
    "round": ("round",),
    "irresolvable": ("irresolvable",),
    "seconds": ("seconds", "worktimeinseconds", "durationseconds", "timeseconds", "leadtime"),
    "status": ("status", "assignmentstatus", "reviewstatus", "submissionstatus", "approvalstatus"),
    "summary": (*_TOTAL_WORDS, "mean", "average", "median"),
    "total": (*_TOTAL_WORDS, "count", "n", "ntotal", "nraters"),
    "text": (
        *("premise", "hypothesis", "sentence1", "sentence2", "text1", "text2", "sentence", "text"),
        *("content", "utterance", "tweet"),
    ),
    "same_event": ("sameevent",),
    "adds_info": ("addsinfo", "newinfo", "addsinformation", "newinformation"),
    "ungrammatical": ("ungrammatical", "incorrect"),
    "verbs": ("verbs", "verbs1"),
    "verbs_2": ("verbs2",),
    "no_verb": ("noverb",),
}

_PLATFORM_PREFIX = re.compile(r"^(?:(?:input|answer|data)\.|(?:input|output|assignment):)", re.I)
_QUALIFIED_RATER_ID = re.compile(rf".*({'|'.join(_RATER_WORDS)}).*ids?")
_NUMBERED_LABEL = re.compile(rf"({'|'.join(_LABEL_WORDS)})\d+")
_NUMBERED_RATER = re.compile(
    rf"({'|'.join(_RATER_WORDS)}|label|rating|annotation|ann|r)(\d+|[a-z])"
)
_NUMBERED_ITEM = re.compile(r"(q|question|item|sentence|stimulus|stim|trial)\d+[a-z]?")
_ITEM_METADATA = re.compile(
    r"(gold|majority|consensus|adjudicated|final|true|truth|expected)(label)?"
    r"|anchor|condition|source|genre|notes?|comments?|remarks?|feedback|unnamed\d+"
)
_TRIAL_METADATA = re.compile(
    r"(trial|event)(index|number|no|type)?|position|order|block|rt|date|confidence|certainty"
    r"|.*time(stamp|elapsed)?|(created|updated)at"
)
_RATER_METADATA = re.compile(
    r"^(age|gender|sex|name|e-?mail( address)?|score|total score|list|group|timestamp)$"
    r"|\bconsent\b|\bprolific\b|\bhow old are you\b|\bagree to (participate|take part)\b"
    r"|\b(native|first) (english )?(speaker|language)\b|\bmother tongue\b"
    r"|^(what is |please enter |enter )?your (age|gender|sex|name|e-?mail)\b",
    re.I,
)


def normalize_name(name: str) -> str:
    """Return one spelling for `Worker ID`, `worker_id` and `ASSIGNMENT:worker_id`."""
    return re.sub(r"[\W_]", "", _PLATFORM_PREFIX.sub("", name).casefold())


def find_columns(names: Iterable[str], role: str) -> list[str]:
    """Return those of `names` that are synonyms for `role`, in order of priority."""
    matches = [name for name in names if has_role(name, role)]
    return sorted(matches, key=lambda name: _SYNONYMS[role].index(normalize_name(name)))


def find_column(names: Iterable[str], role: str) -> str | None:
    """Return the first result of `find_columns`, or None."""
    return next(iter(find_columns(names, role)), None)


def find_item_columns(names: Iterable[str]) -> list[str]:
    """Return the names that mean the item and cannot mean the rater."""
    return [name for name in find_columns(names, "item") if not has_role(name, "item_or_rater")]


def has_role(name: str, *roles: str) -> bool:
    """Return whether `name` is a synonym for any of `roles`."""
    normalized = normalize_name(name)
    return any(normalized in _SYNONYMS[role] for role in roles)


def is_qualified_rater_id(name: str) -> bool:
    """Return whether a name is like `Participant Private ID` or `amt_worker_ids`."""
    return bool(_QUALIFIED_RATER_ID.fullmatch(normalize_name(name)))


def is_rater_list(name: str) -> bool:
    """Return whether a name is like `annotators` or `metadata.worker_ids`."""
    return has_role(name.rpartition(".")[2].casefold().removesuffix("s"), "rater")


def is_numbered_label(name: str) -> bool:
    """Return whether a name is like `rating1` or `response_0`."""
    return bool(_NUMBERED_LABEL.fullmatch(normalize_name(name)))


def is_numbered_rater(name: str) -> bool:
    """Return whether a name is like `rater1` or `Coder B`."""
    return not has_role(name, "rater") and bool(_NUMBERED_RATER.fullmatch(normalize_name(name)))


def is_question(name: str) -> bool:
    """Return whether a name is like `Q1` or `item 12`, or is a sentence."""
    return bool(_NUMBERED_ITEM.fullmatch(normalize_name(name))) or len(name.split()) > 3


def is_metadata(name: str) -> bool:
    """Return whether a column holds gold labels, comments, confidence, times or trial order."""
    if name.startswith("_") or has_role(name, "seconds"):  # platforms mark their own columns so
        return True
    patterns = (_ITEM_METADATA, _TRIAL_METADATA)
    return any(pattern.fullmatch(normalize_name(name)) for pattern in patterns)


def describes_item(name: str) -> bool:
    """Return whether a column holds an item's id, text or metadata, and therefore no answers."""
    is_known = has_role(name, "text", "item", "seconds")
    return is_known or bool(_ITEM_METADATA.fullmatch(normalize_name(name)))


def describes_rater(question: str) -> bool:
    """Return whether a survey's question asks for consent, an id or demographic data."""
    return has_role(question, "rater") or bool(_RATER_METADATA.search(question))
