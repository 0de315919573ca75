"""A result table as LaTeX, for the booktabs package."""

import re
import unicodedata

from aspectual.reporting.estimate import Estimate, NumberFormat
from aspectual.reporting.table import Cell, ResultTable, format_cell

# pdfLaTeX stops at these characters, and other engines' default fonts lack them.
_MATH_SYMBOLS = {
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "≡": r"\equiv",
    "∼": r"\sim",
    "−": "-",
    "∞": r"\infty",
    "∅": r"\emptyset",
    "∈": r"\in",
    "′": r"{}^\prime",
    "↔": r"\leftrightarrow",
    "⇒": r"\Rightarrow",
    "⇐": r"\Leftarrow",
    "ο": "o",
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"\\{name}"
        for name in (
            *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota"),
            *("kappa", "lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon"),
            *("phi", "chi", "psi", "omega"),
        )
    },
    "Γ": r"\Gamma",
    "Δ": r"\Delta",
    "Θ": r"\Theta",
    "Λ": r"\Lambda",
    "Ξ": r"\Xi",
    "Π": r"\Pi",
    "Σ": r"\Sigma",
    "Φ": r"\Phi",
    "Ψ": r"\Psi",
    "Ω": r"\Omega",
}
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # else arguments of `\\`
        **{character: f"${command}$" for character, command in _MATH_SYMBOLS.items()},
        **dict.fromkeys(map(chr, [*range(0x20), *range(0x7F, 0xA0)]), ""),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
# All but the Latin letters and the punctuation that the T1 and TS1 font encodings have.
_UNSUPPORTED_BY_PDFLATEX = re.compile(r"(?:[^ -ž‐-—‘’‚“”„†‡•…‰‹›€™←↑→↓]|[ĦħĸĿŀŉŦŧ])+")


def render_latex(table: ResultTable) -> str:
    """Return `table` as a `table*` environment, with its title and caption underneath."""
    column_indices = range(len(table.columns))
    alignment = "".join(
        "r" if table.is_numeric(index) or table.has_estimates(index) else "l"
        for index in column_indices
    )
    rows = (
        [_render_cell(row[index], table.get_format(index)) for index in column_indices]
        for row in table.rows
    )
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\small",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(escape_latex, table.columns)) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{escape_latex(f'{table.title}. {table.caption}')}}}",
            r"\end{table*}",
        ]
    )


def escape_latex(text: str) -> str:
    """Return `text` on one line, escaped so that LaTeX typesets it literally."""
    escaped = " ".join(unicodedata.normalize("NFC", text).split()).translate(_ESCAPES)
    return _UNSUPPORTED_BY_PDFLATEX.sub(_add_fallback, escaped)


def _add_fallback(match: re.Match[str]) -> str:
    """Return LaTeX that shows the text under XeLaTeX and LuaLaTeX, and else its code points."""
    code_points = " ".join(f"U+{ord(character):04X}" for character in match[0])
    return rf"\ifdefined\Umathchar{{{match[0]}}}\else{{({code_points})}}\fi{{}}"


def _render_cell(cell: Cell, number_format: NumberFormat) -> str:
    if not isinstance(cell, Estimate):
        return escape_latex(format_cell(cell, number_format))
    text = cell.format(number_format, show_reason=False)
    if cell.value is None or not text:
        return text
    # Math mode gives a true minus sign.
    return "$" + text.replace(" [", r"\ [").replace("%", r"\%") + "$"
