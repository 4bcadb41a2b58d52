"""Markdown, and the text that the console and pytest show."""

import pandas as pd
import pytest
from fitting import fit
from markdown_it import MarkdownIt

from scalegate import BatchRejected, Finding, Report
from scalegate.render import markdown


def inline_tokens(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    return [child for token in tokens for child in token.children or ()]


def test_markdown_shows_names_as_text(awkward):
    tokens = inline_tokens(markdown.document([awkward[1]] * 2))
    assert {token.type for token in tokens} == {"text", "strong_open", "strong_close"}
    assert {"<img src=x>", "a|b", "$x^$ *y* [z](u) @me", "<i>batch</i>.csv"} < {token.content for token in tokens}


def test_markdown_puts_the_worst_batch_first_and_fits_a_comment(awkward):
    failed = Report(source="bad.csv").adding(Finding(check="schema", kind="empty", severity="fail", message="no rows"))
    text = markdown.document([*[awkward[1]] * 300, failed])
    assert "# Rejected: 301 batches" in text
    assert text.index("## Rejected") < text.index("## Passed with warnings")
    assert len(text) < 65_536
    assert text.endswith("more batches\n")


def test_markdown_says_why_a_strict_check_failed(awkward):
    assert "Passed" not in markdown.document([awkward[1]] * 2, strict=True)
    assert "## Failed the strict check" in markdown.document([awkward[1]], strict=True)
    assert "Failed" not in markdown.document([awkward[1]])


def test_console_text_has_one_line_a_finding_and_no_control_character(awkward):
    lines = str(awkward[1]).split("\n")
    assert len(lines) == 1 + len(awkward[1].findings)
    assert all(line.isprintable() for line in lines)


def test_raise_for_status_names_the_column_the_row_and_the_next_step():
    report = fit({"x": [1.0, 2, 3]}).check(pd.DataFrame({"x": ["1", "oops", "3"]}))
    with pytest.raises(BatchRejected, match=r"(?s)FAIL DataFrame.*fail: x .*row 2.*Correct the rows"):
        report.raise_for_status()


def test_raise_for_status_lets_a_warning_pass_unless_strict(awkward):
    awkward[1].raise_for_status()
    with pytest.raises(BatchRejected, match="about 100 times"):
        awkward[1].raise_for_status(strict=True)
