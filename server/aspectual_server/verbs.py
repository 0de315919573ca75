"""The anchor verbs of a request, and their inflection."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from aspectual.errors import InputError
from aspectual_server.limits import LIMITS

# A verb, or a phrase such as "give up" or "get on with".
_LEMMA = re.compile(r"[a-z]{2,30}(?: [a-z]{2,12}){0,2}")
_PARTICLES = frozenset(
    "about across after ahead along around at away back by down for forward from in into of off on"  # noqa: SIM905
    " onto out over round through to together up upon with".split()
)


class Verbs(NamedTuple):
    """A set of anchor verbs."""

    lemmas: tuple[str, ...]
    forms: dict[str, str]
    """The verb of each lower-case form. A phrase has its first word's forms: "gave" is "give"."""

    def get_lemmas(self, form: str) -> list[str]:
        """Return the lemmas that can start with `form`, the longest phrase first."""
        lemmas = [lemma for lemma in self.lemmas if lemma.split()[0] == self.forms[form]]
        return sorted(lemmas, key=len, reverse=True)


# Listed here so that a server with default verbs never loads LemmInflect's tables.
_DEFAULT_FORMS = {
    "begin": ("began", "begin", "beginning", "begins", "begun"),
    "continue": ("continue", "continued", "continues", "continuing"),
    "finish": ("finish", "finished", "finishes", "finishing"),
    "start": ("start", "started", "starting", "starts"),
}
DEFAULT_LEMMAS = tuple(_DEFAULT_FORMS)
DEFAULT_VERBS = Verbs(
    DEFAULT_LEMMAS, {form: lemma for lemma, forms in _DEFAULT_FORMS.items() for form in forms}
)


def normalize_lemmas(lemmas: Sequence[str]) -> tuple[str, ...]:
    """Return a request's lemmas in lower case and sorted, or raise `InputError`."""
    if len(lemmas) > LIMITS.verbs:
        raise InputError(f"{len(lemmas)} verbs are too many; ask for {LIMITS.verbs} at most")
    normalized = sorted({" ".join(lemma.lower().split()) for lemma in lemmas})
    for lemma in normalized:
        if not _LEMMA.fullmatch(lemma) or not _PARTICLES.issuperset(lemma.split()[1:]):
            raise InputError(
                f"{lemma[:40]!r} is not a verb, or a verb and its particle;"
                ' put commas between verbs, as in "enjoy,try,give up"'
            )
    return tuple(normalized) or DEFAULT_LEMMAS


@lru_cache(maxsize=64)
def inflect_lemmas(lemmas: tuple[str, ...]) -> Verbs:
    """Return every form of `lemmas`, or raise `InputError` if one is itself inflected."""
    if lemmas == DEFAULT_LEMMAS:
        return DEFAULT_VERBS
    import lemminflect  # slow to import, so only a worker does

    forms: dict[str, str] = {}
    first_words = [lemma.split()[0] for lemma in lemmas]
    for lemma in first_words:
        table = lemminflect.getAllInflections(lemma, upos="VERB")
        if not table and (base := lemminflect.getAllLemmas(lemma, upos="VERB").get("VERB")):
            raise InputError(f"{lemma!r} is an inflected form; give its lemma, {base[0]!r}")
        table = table or lemminflect.getAllInflectionsOOV(lemma, upos="VERB")
        forms |= {form: lemma for spellings in table.values() for form in spellings}
    forms |= {lemma: lemma for lemma in first_words}
    return Verbs(lemmas, dict(sorted(forms.items())))
