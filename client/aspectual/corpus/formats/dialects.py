"""The roles of the elements of each markup language. Names are in lower case, without a prefix."""

from collections.abc import Mapping
from dataclasses import dataclass

LINE_BREAK = "\0"
"""Represents an explicit line break while white space is collapsed."""


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Sets of element names, by role."""

    paragraphs: frozenset[str]
    """No sentence continues into or out of these."""
    excluded: frozenset[str]
    """Their content is not text."""
    replacements: Mapping[str, str]
    """These stand for the given text."""
    void: frozenset[str] = frozenset()
    """These need no end tag."""
    sentence: str | None = None
    documents: frozenset[str] = frozenset()
    """These are the records of a file that has several."""
    asides: frozenset[str] = frozenset()
    """These are excluded where they would interrupt a paragraph."""
    boilerplate: frozenset[str] = frozenset()
    """These are excluded if they have an end tag. Without one, their extent is unknown."""
    articles: frozenset[str] = frozenset()
    """A `header` inside these is text."""
    mark_classes: frozenset[str] = frozenset()
    """The classes, roles and EPUB types of note and page marks, as `class` or `element.class`."""
    original_forms: frozenset[str] = frozenset()
    """Inside a `choice`, these are excluded in favor of the edited form."""
    infers_blocks: bool = False
    """Any other element starts a paragraph, unless it is `inline` or inside running text."""
    inline: frozenset[str] = frozenset()
    headings: frozenset[str] = frozenset()
    """If one of these starts a paragraph, it also ends it."""


HTML = Dialect(
    paragraphs=_split_names(
        "address article aside blockquote body caption center dd details div dl dt fieldset"
        " figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre"
        " section summary table td th tr ul"
    ),
    excluded=_split_names(
        "button iframe noscript rp rt script select style svg template textarea title"
    ),
    replacements={"br": LINE_BREAK},
    void=_split_names("area base br col embed head hr img input link meta source track wbr"),
    boilerplate=_split_names("footer header nav"),
    articles=_split_names("article main section"),
    mark_classes=_split_names(
        "noteref doc-noteref doc-backlink fnanchor footnote-ref footnote-reference sup.reference"
        " sup.noprint mw-cite-backlink mw-editsection"
        " a.pagebreak span.pagebreak doc-pagebreak a.pagenum span.pagenum span.pageno"
    ),
    headings=_split_names("pre"),
)

XML = Dialect(
    paragraphs=_split_names("ab cell item lg li p para paragraph s sent sentence sp speech u"),
    excluded=_split_names(
        "bncheader cesheader teiheader header meta metadata script style"
        " del desc figdesc fw rdg speaker"
    ),
    replacements={
        **dict.fromkeys(("cb", "l", "lb", "line", "pb"), " "),
        "br": LINE_BREAK,
        # The words around omitted text are not adjacent, so a blank line separates them.
        "gap": f"[…]{LINE_BREAK}{LINE_BREAK}",
    },
    void=_split_names("br cb gap lb pb"),
    sentence="s",
    documents=_split_names("article bncdoc doc document stext tei text wtext"),
    asides=_split_names("footnote note stage stagedir"),
    original_forms=_split_names("abbr am orig sic"),
    infers_blocks=True,
    inline=_split_names(
        "a abbr b choice corr em emph expan foreign hi i mw name orig persname placename q ref reg"
        " sic span strong"
    ),
    headings=_split_names("head headline title"),
)

DOCX = Dialect(
    paragraphs=_split_names("p"),
    # Deleted and moved text, field codes, a picture's position and a text box's second copy.
    excluded=_split_names(
        "align del deltext fallback instrtext movefrom pctheight pctwidth posoffset ppr"
    ),
    replacements={"br": LINE_BREAK, "cr": LINE_BREAK, "nobreakhyphen": "-", "tab": " "},
)
