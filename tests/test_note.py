"""Reading one file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar import text
from sidecar.errors import Refusal
from sidecar.notes import frontmatter, note
from sidecar.notes.markdown import MAX_SECTION_CHARS, Markdown, split_sections
from tests.home import SAMPLES

CLEAN = "---\ntitle: Café déjà\ntags: [ops, cache]\nstatus: superseded\n---\nRestart the gecko.\n\nThen wait.\n"


def parse(content, path="a.md"):
    return note.parse(path, content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("---\n", "---  \n"),
        "\n\n" + CLEAN,
        CLEAN.replace("gecko.", "gecko.\0"),
        CLEAN.replace("title", "Title").replace("status: superseded", "STATUS: Superseded  # for now"),
        CLEAN.replace("[ops, cache]", "\n- ops\n# and\n-  'cache'"),
        CLEAN.replace("[ops, cache]", "ops, cache"),
    ],
)
def test_a_note_reads_the_same_however_it_was_saved(saved):
    parsed = parse(saved)
    assert (parsed.title, parsed.tags, parsed.facts.reason) == ("Café déjà", ["ops", "cache"], "superseded")
    assert (parsed.body, parsed.problem) == ("Restart the gecko.\n\nThen wait.", None)


def test_one_stray_byte_does_not_garble_the_rest():
    assert text.decode("naïve ".encode() + b"caf\xe9") == "naïve café"


def test_scalars_are_text_as_typed():
    assert parse((SAMPLES / "awkward/typed.md").read_bytes()).tags == ["1.10", "true"]
    assert parse((SAMPLES / "awkward/hash.md").read_bytes()).header.fields == {
        "description": "workaround for #42 in parser",
        "version": "1.10",
        "country": "NO",
    }


@pytest.mark.parametrize(
    "content",
    [
        "---\nThe ibis skips leap days.\n---\nMore.",
        "---\nWarning: the ibis skips leap days.\n---\nMore.",
        "---\n# The ibis skips leap days.\n---\nMore.",
        "---\n- the ibis skips leap days.\n---\nMore.",
        "---\ntags: a\nThe ibis skips leap days.\n---\nMore.",
        "---\ntags: a\n\n- The ibis skips leap days.\n\n---\nMore.",
        "---\nStatus: the ibis skips leap days.\n---\nMore.",
        "---\nOrigin: ibis skips, leap days.\nStatus: ibis skips leap days.\n---\nMore.",
        "---\ntitle: x\nThe ibis skips leap days.",
    ],
)
def test_no_text_is_lost_to_a_header_that_only_looks_like_one(content):
    assert "ibis skips leap days." in parse(content).prose


def test_bookkeeping_stays_out_of_the_prose():
    assert parse((SAMPLES / "akm/memories/bun.md").read_bytes()).prose == "Use bun in the web repo"


@pytest.mark.parametrize(
    ("header", "mark"),
    [
        ("status: living", None),
        ("status: accepted", None),
        ("superseded_by:", None),
        ("superseded_by: none", None),
        ("superseded_by: [[new]]", "superseded"),
        ("status: historical", "superseded"),
        ("status: Superseded by ADR-7", "superseded"),
        ("supersededBy: [memories/b]", "superseded"),
        ("beliefState: contradicted", "superseded"),
        ("match:\n  keywords: [a]\nstatus: draft", "superseded"),
        ("match:\n  keywords: [a]\nstatus: active", None),
        ("title: [broken\nstatus: deprecated", "superseded"),
        ("Some stray words\nstatus: deprecated", "superseded"),
    ],
)
def test_each_tool_s_way_of_retiring_a_note_is_honoured(header, mark):
    assert parse(f"---\n{header}\n---\nText.").facts.reason == mark


def test_an_expiry_that_cannot_be_read_counts_as_past_and_is_reported():
    parsed = parse("---\nexpires: 01/02/2099\n---\nText.")
    assert parsed.facts.expires == 0
    assert "01/02/2099" in parsed.problem


def test_a_heading_s_underline_is_no_merge_conflict():
    assert parse("Heading\n=======\n\nText.").facts.reason is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\na: " + "[" * 5000 + "]" * 5000 + "\n---\n", "nested"),
        (
            "---\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)) + "---\n",
            "expands",
        ),
        ("---\na: " + "x" * 70_000 + "\n---\n", "64 KiB"),
        ("x" * (note.MAX_BYTES + 1), "4 MiB"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a text file"),
    ],
    ids=["depth", "aliases", "header", "size", "binary"],
)
def test_a_file_past_a_limit_is_refused_with_the_cause(content, cause):
    with pytest.raises(Refusal, match=cause):
        parse(content)


@pytest.mark.parametrize("name", ["hash.md", "bom-crlf.md", "colon.md", "typed.md"])
def test_setting_a_key_keeps_every_other_byte(name):
    before = (SAMPLES / "awkward" / name).read_bytes()
    after = text.encode_like(before, frontmatter.with_key(text.decode(before), "added", "yes: no"))
    line = b'added: "yes: no"' + (b"\r\n" if b"\r" in before else b"\n")
    assert line in after
    assert after.replace(line, b"") == before


HEADERISH = st.lists(
    st.sampled_from(
        ["---", "\n", "\r\n", "a", "title", ": ", ":", "- ", "  ", "[", "]", "{", "}", "&x ", "*x", "#", '"', "|"]
    )
    | st.text(max_size=3)
).map(lambda parts: "---\n" + "".join(parts))


@given(HEADERISH, st.lists(st.text(min_size=1)))
def test_any_value_reads_back_as_it_was_set(content, items):
    assert frontmatter.parse(frontmatter.with_key(content, "tags", items)).fields["tags"] == items


@given(st.lists(st.sampled_from(["\n# One\n", "\n## Two\n", "\n```\n", "\n\n", "word " * 150, "x" * 900]), max_size=30))
def test_sections_are_bounded_and_lose_nothing(parts):
    body = "".join(parts)
    pieces = [section.text for section in split_sections(Markdown(body))]
    assert "".join("".join(pieces).split()) == "".join(body.split())
    assert max(map(len, pieces)) <= MAX_SECTION_CHARS


def test_a_comment_in_fenced_code_is_no_heading():
    assert [each.text for each in Markdown("# A\n```sh\n# b\n```\n\nC#\n---\n## D ##").headings] == ["A", "C#", "D"]


def test_setting_a_repeated_key_changes_the_one_that_counts():
    changed = frontmatter.with_key("---\ntags: a\ntitle: T\ntags: b\n---\nText.", "tags", "c")
    assert changed == "---\ntags: a\ntitle: T\ntags: c\n---\nText."


def test_setting_a_key_closes_a_header_that_was_left_open():
    changed = frontmatter.with_key("---\nstatus: superseded\nThe old way.\n", "tags", "a")
    assert changed == "---\nstatus: superseded\ntags: a\n---\nThe old way.\n"


def test_a_comment_below_a_value_is_no_part_of_it():
    assert parse("---\npinned: true\n  # until the move\n---\nText.").facts.pinned
    assert parse("---\ntitle: See\n  #42\n---\nText.").title == "See #42"


def test_brackets_in_a_text_are_not_nesting():
    assert parse(f'---\ntitle: "{"e[0m " * 39}"\n---\nText.').title.count("[") == 39


@pytest.mark.parametrize(
    ("header", "cues"),
    [
        ('genre: rule\ncues: ["add a dependency", "why is there a lock file"]', 2),
        ("Genre: Rule\nCues:\n  - add a dependency\n  - yes, add it to the list", 2),
        ("genre: rule\ncues: yes, add a dependency to the list", 1),
    ],
)
def test_cues_and_genre_are_read_and_are_no_part_of_the_prose(header, cues):
    parsed = note.parse("a.md", f"---\n{header}\n---\nUse bun.".encode())
    assert (parsed.prose, parsed.genre, len(parsed.cues)) == ("Use bun.", "rule", cues)


@pytest.mark.parametrize("closing", ["---\r", ""])
def test_a_key_joins_the_header_of_a_file_whose_lines_end_in_cr(closing):
    changed = frontmatter.with_key(f"---\rpinned: true\r{closing}\rText\r", "genre", "rule")
    assert changed == "---\rpinned: true\rgenre: rule\r---\r\rText\r"


def test_a_toml_header_takes_a_key():
    edited = frontmatter.with_key('+++\r\ntitle = "T"\r\n[extra]\r\na = 1\r\n+++\r\nText', "cues", ["x"])
    parsed = note.parse("a.md", edited.encode())
    assert (parsed.title, parsed.cues, edited.count("\n") - edited.count("\r\n")) == ("T", ("x",), 0)
