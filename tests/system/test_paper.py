"""A two-column paper, compiled with exported figures and tables."""

import csv
import re
import shutil

import pytest

from tests.needs import need, need_chromium, run_program

pytestmark = pytest.mark.system

PAPER = r"""
\documentclass[twocolumn]{article}
\usepackage[letterpaper, textwidth=7.2in, textheight=9.25in, columnsep=0.2in]{geometry}
\usepackage{booktabs, graphicx}
\begin{document}
\section{Results}
Figure~\ref{fronts} shows the fronts.
\begin{figure}[ht]\includegraphics{fronts}\caption{The fronts.}\label{fronts}\end{figure}
\input{best}\input{trials}\input{odd}\input{parameters}
\end{document}
"""
# Each is special to TeX, or is printed as another character.
ODD_NAMES = [r"[50%] R&D #1 $x$ {y}", r"*a\input{b} <c> | d--e", "é ß µ α ≤ ×"]


def test_exports_compile_and_stay_in_their_columns(jouletrace, demo_store, tmp_path):
    tools = all(map(shutil.which, ("pdflatex", "pdftotext")))
    need(tools, "TeX: apt install texlive-latex-recommended poppler-utils")
    need_chromium()
    with (tmp_path / "odd.csv").open("w", newline="") as file:
        rows = [[name, 10, 100 + at, 50] for at, name in enumerate(ODD_NAMES)]
        csv.writer(file).writerows([["system", "time_s", "energy_j", "p99_us"], *rows])
    assert jouletrace("import", tmp_path / "odd.csv", "--store", tmp_path / "odd").exit_code == 0
    names = "--name", "linux_default=Stock Linux", "--name", "linux_tuned=Linux, tuned"
    figure = "--size", "column", "--panel-labels", "--shared-axes"
    for link, file_name, *flags in (
        ("/?workload=memcached", "fronts.pdf", *names, *figure),
        ("/?workload=memcached", "best.tex", *names),
        ("/tune?workload=memcached", "trials.tex"),
        ("/model?workload=memcached&where=load=50000", "parameters.tex"),
        ("/", "odd.tex"),
    ):
        store = tmp_path / "odd" if file_name == "odd.tex" else demo_store
        done = jouletrace("export", link, "-o", tmp_path / file_name, "--store", store, *flags)
        assert (done.exit_code, done.stderr) == (0, "")
    (tmp_path / "paper.tex").write_text(PAPER)
    run_program("pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex", cwd=tmp_path)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert [words for words in ("Overfull", "too large", "Missing char") if words in log] == []
    text = " ".join(run_program("pdftotext", "-raw", tmp_path / "paper.pdf", "-").split())
    for words in ("Baseline: Stock Linux", "Linux, tuned", "(b)", "Simulated data", ODD_NAMES[0]):
        assert words in text
    assert "| d--e" in text


def test_a_low_pdf_fills_its_page_and_keeps_its_foot(jouletrace, demo_store, tmp_path):
    need(shutil.which("pdftotext"), "pdftotext: apt install poppler-utils")
    need_chromium()
    path = tmp_path / "low.pdf"
    assert (
        jouletrace("export", "/?workload=memcached", "-o", path, "--store", demo_store).exit_code
        == 0
    )
    boxes = run_program("pdftotext", "-bbox", path, "-")
    height_pt = float(re.search(r'<page .* height="(.*?)"', boxes)[1])
    words = re.findall(r'xMin="(.*?)".* yMax="(.*?)">(.*?)<', boxes)
    assert min(float(left) for left, _, _ in words) < 4
    assert 0 < height_pt - max(float(foot) for _, foot, word in words if word == "over") < 8
