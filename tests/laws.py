"""What must hold of each parser, whatever bytes it is given. The suite and the fuzzer try the same laws."""

import contextlib
import io
import json
import posixpath

from msgspec import UNSET

from sidecar import text
from sidecar.agents.install import json_edit
from sidecar.errors import Refusal
from sidecar.legacy import store
from sidecar.lsp import messages
from sidecar.lsp.messages import RpcError
from sidecar.lsp.transport import LostFraming, Oversized, frame, read_frames
from sidecar.notes import frontmatter, note, refs
from sidecar.notes.markdown import MAX_SECTION_CHARS, Markdown, split_sections


def framing(data):
    """How the input is cut into pieces makes no difference."""

    def bodies(data, piece):
        found = []
        try:
            for body in read_frames(io.BufferedReader(io.BytesIO(data), piece)):
                found.append(body.length if isinstance(body, Oversized) else body)
        except LostFraming:
            found.append(None)
        return found

    assert bodies(data, 1) == bodies(data, 7) == bodies(data, 8192)
    assert all(body in data for body in bodies(data, 8192) if isinstance(body, bytes))
    assert bodies(frame(data) * 2, 7) == [data, data]


def message(data):
    """A body is read as the standard library reads it, or the client gets an error."""
    skimmed = messages.skim_id([data])
    try:
        opened = messages.open_envelope(data)
    except (RpcError, Refusal):
        return
    expected = _whole(json.loads(data.decode()))
    assert opened.method == expected.get("method", UNSET)
    assert opened.reply_id == (expected["id"] if type(expected.get("id")) in (int, str) else None)
    if skimmed is not None and data.count(b'"id"') == 1 and b"\\" not in data:
        assert skimmed == opened.reply_id


def any_note(data):
    """A file is a note or a refusal, and its sections lose nothing."""
    try:
        parsed = note.parse("a.md", data)
    except Refusal as refusal:
        assert refusal.message.startswith("it")
        return
    assert parsed.path == "a.md"
    pieces = [section.text for section in split_sections(Markdown(parsed.prose))]
    assert "".join("".join(pieces).split()) == "".join(parsed.prose.split())
    assert max(map(len, pieces), default=0) <= MAX_SECTION_CHARS
    json.dumps(
        [parsed.title, parsed.labels, [each.target for each in parsed.markdown.links], parsed.header.fields],
        ensure_ascii=False,
    ).encode()


def saved_note(data):
    """A note says the same however it is saved."""
    content = data.decode(errors="replace").translate(dict.fromkeys(map(ord, "\r\0\ufeff")))
    with contextlib.suppress(Refusal):
        meanings = [
            (each.title, each.tags, each.prose, each.facts, each.problem)
            for saved in (content.encode(), content.replace("\n", "\r\n").encode("utf-8-sig"), content.encode("utf-16"))
            if (each := note.parse("a.md", saved))
        ]
        assert meanings[0] == meanings[1] == meanings[2]


def header_edit(data):
    """Setting a key changes that key, and no other, and not the body."""
    content, _, value = data.decode(errors="replace").partition("\0")
    try:
        before = frontmatter.parse(content)
        after = frontmatter.parse(changed := frontmatter.with_key(content, "tags", [value]))
    except Refusal as refusal:
        assert refusal.kind == "too_large"
        return
    assert after.fields == {**before.fields, "tags": [value]}
    assert content.endswith(changed[after.end :])
    assert not before.end or changed[after.end :] == content[before.end :]


def ref(data):
    """A ref is refused, or every file it may name is below the bundle's root."""
    try:
        name = refs.parse(data.decode(errors="surrogateescape")).name
    except Refusal as refusal:
        assert refusal.kind == "invalid_ref"
        return
    assert not name.startswith("/")
    assert ".." not in name.split("/")
    for each, _ in refs.readings(name):
        for path in (*refs.spellings(each), refs.path_for(each)):
            assert posixpath.normpath(posixpath.join("/root", path)).startswith("/root/")


def jsonl(data):
    """The rows hold all of the text, and each entry can be shown."""
    rows = store.parse(data)
    assert "".join(row.line for row in rows) == text.decode(data)
    for entry in store.entries(data):
        json.dumps([store.markdown(entry), store.tags_of(entry), entry], ensure_ascii=False).encode()


def json_splice(data):
    """Adding or removing a member of an agent's settings changes no other."""

    def parsed(source):
        return json.loads(json_edit.without_comments(source), object_pairs_hook=list, parse_constant=str)

    try:
        before = parsed(source := data.decode())
    except (ValueError, RecursionError):
        return
    if not json_edit.without_comments(source).lstrip().startswith("{") or "new" in (keys := [key for key, _ in before]):
        return
    added = json_edit.put(source, ["new"], [1])
    assert parsed(added) == [*before, ("new", [1])]
    assert parsed(json_edit.remove(added, ["new"])) == before
    for key in keys:
        last = len(keys) - 1 - keys[::-1].index(key)
        assert parsed(json_edit.remove(source, [key])) == before[:last] + before[last + 1 :]


def _whole(value):
    return json.loads(text.whole(json.dumps(value, ensure_ascii=False)))


_JSON = ["{", "}", "[", "]", '"', ":", ",", " ", "\n", "\\", "1", "null", "\\ud83e", "\\udd8e", '"a":', '"a"']
_NOTE = ["---\n", "---", "...\n", "\n", "\r\n", "\r", "\0", "\ufeff", " ", "  ", "\t", "a", "é", ":", ": ", "- "]
_NOTE += ["? ", ",", "title: ", "tags:", "expires: ", "sources: ", "match:\n  keywords:", "2030-12-31"]
_NOTE += ["[", "]", "{", "}", "[[", "]]", "&x ", "*x", "!a ", "#", "# ", '"', "'", "\\", "|", ">"]
_NOTE += ["```", "===", "](", ")", "<!--", "-->"]
_ENTRY = '{"id":"a","problem":"p","resolution":"r","tags":["t"]}'

LAWS = {
    framing: ("", ["Content-Length:", "Content-Type: a", "\r\n", "\n", " ", "2", "99999999", "-", "{}"]),
    message: ('{"jsonrpc":"2.0",', [*_JSON, '"id":', '"method":', '"params":', "[" * 60]),
    any_note: ("---\n", _NOTE),
    saved_note: ("---\n", _NOTE),
    header_edit: ("---\n", _NOTE),
    ref: ("", ["..", ".", "/", "//", "a", "#", "\\", "C:", "skills/", ".md", "e\u0301"]),
    jsonl: (_ENTRY[:-1], [*_JSON, _ENTRY, "\r\n", "[" * 9_999]),
    json_splice: ('{"a":', [*_JSON, "//", "/*", "*/", "\r\n"]),
}
"""Each law, with a promising start for its input and the words of its language."""
