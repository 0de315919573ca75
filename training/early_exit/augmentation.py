"""More sentences with aspectual verbs than any corpus has. The teacher parses whatever results."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from lemminflect import getInflection

from aspectual_server.verbs import DEFAULT_LEMMAS

SIMILAR_LEMMAS = (
    *("stop", "keep", "try", "complete", "end", "cease", "resume", "commence", "enjoy", "quit"),
    "attempt",
)
REPLACED_LEMMAS = (
    *("want", "leave", "read", "write", "build", "open", "eat", "decide", "avoid", "prefer"),
    *("manage", "miss", "love", "hate", "need", "expect", "choose", "give", "proceed", "make"),
    *("take", "use", "work", "play", "learn", "seem", "run", "buy", "drink", "watch", "launch"),
    *("create", "remain", "plan", "close", "win", "develop", "move", "turn", "help", "hold"),
)
_TAGS = ("VBN", "VBD", "VBG", "VBZ", "VB")
# "Finish" is the rarest in text, and the likeliest to show coercion.
_REPLACEMENTS = (*DEFAULT_LEMMAS, "finish")


class _Split(NamedTuple):
    """A sentence around one of its verbs."""

    before: str
    lemma: str
    tag: str
    is_capitalized: bool
    after: str


def augment_sentences(sentences: list[str], rng: random.Random) -> list[str]:
    """Return `sentences`, and copies with other verbs, endings, casing and typography."""
    lemmas = (*DEFAULT_LEMMAS, *SIMILAR_LEMMAS, *REPLACED_LEMMAS)
    inflections = {(lemma, tag): getInflection(lemma, tag)[0] for lemma in lemmas for tag in _TAGS}
    splits = list(_split_at_verbs(sentences, {form: key for key, form in inflections.items()}))
    endings = defaultdict(list)
    for split in splits:
        endings[split.lemma, split.tag].append(split.after)

    augmented = list(sentences)
    for split in splits:
        for lemma, after in _iter_variants(split, endings[split.lemma, split.tag], rng):
            verb = inflections[lemma, split.tag]
            verb = verb.capitalize() if split.is_capitalized else verb
            augmented.append(_vary_typography(split.before + verb + _truncate(after, rng), rng))
    rng.shuffle(augmented)
    return augmented


def _split_at_verbs(sentences: list[str], verbs: dict[str, tuple[str, str]]) -> Iterator[_Split]:
    """Split each sentence at its verb that is most like an aspectual one."""

    def get_priority(match: re.Match[str]) -> tuple[bool, bool]:
        lemma, _ = verbs[match[0].lower()]
        return lemma in DEFAULT_LEMMAS, lemma in SIMILAR_LEMMAS

    for sentence in sentences:
        matches = [word for word in re.finditer(r"\w+", sentence) if word[0].lower() in verbs]
        if matches:
            match = max(matches, key=get_priority)
            before, after = sentence[: match.start()], sentence[match.end() :]
            yield _Split(before, *verbs[match[0].lower()], match[0][0].isupper(), after)


def _iter_variants(
    split: _Split, endings: list[str], rng: random.Random
) -> Iterator[tuple[str, str]]:
    """Yield (lemma, the text after it). `endings` follow the same form in other sentences."""
    if split.lemma in DEFAULT_LEMMAS:
        others = [lemma for lemma in DEFAULT_LEMMAS if lemma != split.lemma]
        for lemma in (split.lemma, *rng.sample(others, 2), rng.choice(SIMILAR_LEMMAS)):
            yield lemma, split.after
        for _ in range(3):
            yield split.lemma, rng.choice(endings)
    elif split.lemma in SIMILAR_LEMMAS:
        yield rng.choice(_REPLACEMENTS), split.after
        yield rng.choice((split.lemma, *_REPLACEMENTS)), rng.choice(endings)
    elif rng.random() < 0.7:
        yield rng.choice(_REPLACEMENTS), split.after


def _truncate(ending: str, rng: random.Random) -> str:
    commas = [match.start() for match in re.finditer("[,;]", ending)]
    return ending[: rng.choice(commas)] + "." if commas and rng.random() < 0.2 else ending


def _vary_typography(sentence: str, rng: random.Random) -> str:
    draw = rng.random()
    if draw < 0.06:
        return sentence.lower()
    if draw < 0.14:  # pre-tokenized, as in BookCorpus or WikiText
        spaced = re.sub(r"([,.;:!?()\"]|n't\b|'(?:s|re|ll|d|m|ve)\b)", r" \1 ", sentence)
        spaced = spaced.lower() if draw < 0.09 else re.sub(r"(?<=\w)-(?=\w)", " @-@ ", spaced)
        return " ".join(spaced.split())
    if draw < 0.17:
        return sentence.rstrip(".!? ")
    if draw < 0.32:
        opened = re.sub(r'"(?=\w)', "“", sentence)
        return opened.replace('"', "”").replace("'", "’").replace("--", "—")
    if draw < 0.47:
        return re.sub("[“”]", '"', re.sub("[‘’]", "'", sentence)).replace("—", "--")
    return sentence
