"""The LaTeX tables, compiled by pdfLaTeX and read back from the PDF."""

import html
import re
import string
import subprocess

import pypdfium2

from aspectual.agreement import analyse, label_judgments, render_report
from aspectual.reporting.estimate import Estimate, NumberFormat
from aspectual.reporting.latex import render_latex
from aspectual.reporting.table import ResultTable
from tests.agreement.simulation import simulate_rows
from tests.support import find_tool

PREAMBLE = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs}"


def compile_latex(body, directory):
    """Return the text of the PDF, without white space."""
    source = directory / "table.tex"
    source.write_text(f"{PREAMBLE}\n\\begin{{document}}\n{body}\n\\end{{document}}\n", "utf-8")
    command = [find_tool("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", source.name]
    result = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout[-2_000:]
    pages = pypdfium2.PdfDocument(source.with_suffix(".pdf").read_bytes())
    return "".join("".join(page.get_textpage().get_text_range() for page in pages).split())


def test_cells_are_escaped_and_estimates_are_math():
    rows = [("50%_&", Estimate(-0.5, -0.75, 0.25)), ("[a]", Estimate(None, reason="no data"))]
    latex = render_latex(
        ResultTable("T", ("", "value"), rows, number_format=NumberFormat(".0%", ".2f"))
    )
    assert r"50\%\_\& & $-50\%\ [-0.75, 0.25]$ \\" in latex
    assert r"{[}a{]} & undefined \\" in latex


def test_agreement_report_table_compiles(tmp_path):
    groups = ["≥2", "<2", "κ ≠ 0"]
    rows = [
        {**row, "size": groups[index // 45]} for index, row in enumerate(simulate_rows(0.4, 45))
    ]
    analysis = analyse(label_judgments(rows), by=["size"], resamples=200)
    [latex] = re.findall(r'<pre id="latex"[^>]*>(.*?)</pre>', render_report(analysis), re.DOTALL)
    text = compile_latex(html.unescape(latex), tmp_path)
    assert f"size:≥215{analysis.breakdowns['size']['≥2'].fleiss_kappa.value:.2f}[" in text
    assert "size:<215" in text


def test_any_text_compiles_literally(tmp_path):
    names = [
        string.punctuation,
        r"\input{absent}",
        "*a",
        "[1ex]",
        "Dvořák, Wałęsa, Þór",
        "a\nb\x1b",
    ]
    names += [
        "Al · “café” … – €5 → x",
        "Ω ∅ φ −1 ≤ ∞",
        "Толстой",
        "中文",
        "😀",
        "ŋ ə ʃ",
        "x\u0301 \ufffd",
    ]
    rows = [(name, number) for number, name in enumerate(names)]
    text = compile_latex(render_latex(ResultTable("≥2 & more", ("#", "%"), rows, "100%")), tmp_path)
    assert r"\input{absent}" in text
    assert "U+4E2D" in text
