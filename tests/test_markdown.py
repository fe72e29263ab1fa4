"""One parser decides what is code, a heading or a link, for sections, titles and lint alike."""

import pytest

from sidecar.notes import note
from sidecar.notes.markdown import Markdown, split_sections

PROSE = "The pelican gateway listens on port 7411 in staging.\n\n"
FENCES = {
    "on a list item's line": "- ```sh\n  # comment\n  [[gone]]\n  ```\n",
    "in a quote": "> ```\n> # comment\n> [[gone]]\n> ```\n",
    "holding another": "````md\n```\n# comment\n[[gone]]\n```\n````\n",
}
NOT_BROKEN = {
    **FENCES,
    "comment": "<!-- [[gone]] and [a](gone.md) -->",
    "inline comment": "Text <!-- [[gone]] --> more.",
    "maths": "$$\nA[[i]] = B[[j]]\n$$",
    "inline maths": "So $$x[[i]]$$ and $y[[j]]$ hold.",
    "citation": "[[1]](https://example.org)",
    "escaped": r"\[[gone]] and \[a](gone.md)",
    "table of contents": "[[_TOC_]]",
    "attachment": "![[budget.xlsx]]",
    "spaces": "[a](<my note.md>)",
    "reference": "[a][r]\n\n[r]: <my note.md>",
}
BROKEN = {
    "after a fence in a list": (FENCES["on a list item's line"] + "\n[[lost]]", "lost"),
    "reference": ("See [a][r] and [r].\n\n[r]: lost.md", "lost.md"),
    "spaces": ("[a](<lost note.md>)", "lost note.md"),
    "attachment": ("![[lost.xlsx]]", "lost.xlsx"),
    "after the same in code": ("> `[[lost]]` then\n> [[lost]]", "lost"),
    "between prices": ("It costs $5, as [[lost]] says, and not $6.", "lost"),
}


def broken_links(home, text):
    home.write("my note.md", "The canteen closes early on Fridays.")
    home.write("files/budget.xlsx", b"PK")
    home.write("a.md", PROSE + text)
    return [each for each in home.serve().call("knowledge/lint")["problems"] if each["code"] == "broken-link"]


@pytest.mark.parametrize("kind", NOT_BROKEN)
def test_what_only_looks_like_a_broken_link_is_not_reported(home, kind):
    assert broken_links(home, NOT_BROKEN[kind]) == []


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_link_is_reported_once_at_its_target(home, kind):
    text, target = BROKEN[kind]
    (problem,) = broken_links(home, text)
    lines = (PROSE + text).split("\n")
    assert (problem["line"], lines[-1][problem["column"] - 1 :][: len(target)]) == (len(lines), target)


@pytest.mark.parametrize("kind", FENCES)
def test_a_comment_in_code_is_neither_a_title_nor_a_section(kind):
    body = f"{FENCES[kind]}\n# Real\n\n{PROSE * 30}## Later\n\n{PROSE * 30}"
    assert note.parse("a.md", body.encode()).title == "Real"
    assert [each.heading for each in split_sections(Markdown(body))] == ["", "Real", "Later"]


@pytest.mark.parametrize("first", ["# A  b", "## C# #", "#\ta", "# a #", "#tag", "Title\n===", "####### a", "# a\\"])
def test_the_short_cut_to_a_title_agrees_with_the_parser(first):
    markdown = Markdown(f"{first}\n\nText.\n\n## Second\n")
    assert markdown.first_heading == markdown.headings[0]


def test_a_file_that_is_not_utf_8_is_named_as_information(home):
    home.write("russian.md", "Перед выкладкой запустите миграции базы данных.".encode("cp1251"))
    home.write("sound.md", "Перед выкладкой очистите кэш сервера.")
    problems = [each for each in home.json("lint")["problems"] if each["code"] == "windows-1252"]
    assert [(each["path"], each["severity"]) for each in problems] == [(str(home.bundle / "russian.md"), "information")]
    (finding,) = [each for each in home.json("doctor")["findings"] if each["check"] == "encoding"]
    assert "russian.md" in finding["message"]
