"""Text as people save it: any BOM, any line ends, and the encodings of Windows."""

import codecs
import re
import sys
import unicodedata
from typing import Literal

from sidecar.errors import Refusal
from sidecar.patterns import lazy_pattern

CHARS_A_TOKEN = 4
"""Roughly, in English prose."""
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose BOM it begins with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Windows reads the five bytes that its code page leaves undefined as control characters.
_WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
# Terminal controls, bidirectional overrides and tag characters: a model reads them and a person does not see them.
UNSEEN = lazy_pattern(
    "\x1b\\[[0-9;]{0,20}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)
# Whatever could open or close our block, gptme's, or the wrapper that an agent puts around a hook's output.
_MARKUP = lazy_pattern(r"<(?=\s{0,9}/?\s{0,9}(?:note|system-reminder)\b|!--\s{0,9}/?(?:sidecar|gptme)-)", re.IGNORECASE)
_NOT_PLAIN = lazy_pattern(r"[^\n\t -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"
_STRAY_BYTES = {0xDC00 + byte: _WINDOWS_1252[byte] for byte in range(128, 256)}


def decode(data: bytes) -> str:
    """Return the text of a file without its BOM. Bytes that are not UTF-8 are read as Windows-1252."""
    bom, encoding = _bom_and_encoding(data)
    if encoding != "utf-8":
        return data[len(bom) :].decode(encoding, "replace")
    try:
        return data[len(bom) :].decode()
    except UnicodeDecodeError:
        return data[len(bom) :].decode("utf-8", "surrogateescape").translate(_STRAY_BYTES)


def is_windows_1252(data: bytes) -> bool:
    """Whether `decode` reads any of `data` as Windows-1252, which garbles a file in GBK or another code page."""
    if data.isascii():
        return False
    _, encoding = _bom_and_encoding(data)
    return encoding == "utf-8" and data.decode(errors="ignore").encode() != data


def encode_like(original: bytes, text: str) -> bytes:
    """Return `text` saved as `original` was: with its BOM, its encoding and its line ends."""
    bom, encoding = _bom_and_encoding(original)
    if text.startswith("\ufeff"):
        bom = bom or "\ufeff".encode(encoding)
        text = text[1:]
    before = decode(original)
    if "\r\n" in before and "\r" not in text:
        text = _restore_line_ends(before, text)
    has_stray_bytes = encoding == "utf-8" and before.encode() != original.removeprefix(bom)
    if not has_stray_bytes:
        return bom + text.encode(encoding)
    # The file may mix two encodings, so an unchanged line keeps its very bytes.
    kept = {decode(line): line for line in original.removeprefix(bom).split(b"\n")}
    return bom + b"\n".join(kept.get(line) or _encode_windows(line) for line in text.split("\n"))


def fold(text: str) -> str:
    """Return `text` without differences of letter case or Unicode form."""
    return text.lower() if text.isascii() else _normalized("NFKC", text).casefold()


def essence(text: str) -> str:
    """Return what two texts share when one is a copy of the other: all but spacing and Unicode form.

    Letter case stays, since `-r` and `-R` are different flags.
    """
    return _normalized("NFC", " ".join(text.split()))


def whole(text: str) -> str:
    """Return `text` without the halves of characters that JSON can hold and UTF-8 cannot."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def visible(text: str) -> str:
    """Return `text` with control and invisible characters spelled out, as in `<U+202E>`."""

    return _NOT_PLAIN.sub(_spelled_out, text)


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 note" and "2 notes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def escape_markup(text: str) -> str:
    """Return `text` with `&lt;` for each `<` that could pass for a sentinel or for the tag around a note."""
    return _MARKUP.sub("&lt;", text)


def split_lines(text: str) -> list[str]:
    """Return the lines with their ends, cut at LF alone as git cuts them."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _spelled_out(match: re.Match[str]) -> str:
    """Return the matched character as it is if a person can see it, or else its code point."""
    character = match[0]
    before = match.string[match.start() - 1 : match.start()]
    can_shape = character in "\u200c\u200d\ufe0f"
    shapes_an_emoji_or_word = can_shape and before > "\xff" and before not in (character, "\u200c", "\u200d")
    if shapes_an_emoji_or_word:
        return character
    is_variation_selector = "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef"
    is_control = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    if is_variation_selector or is_control or character in _BLANK_LETTERS:
        return f"<U+{ord(character):04X}>"
    return character


def _normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Return `text` in a Unicode normal form, piece by piece: a long run of combining marks takes quadratic time."""
    if text.isascii() or len(text) <= 256:
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in re.findall(r"(?s).{1,255}\s|.{1,256}", text))


def _bom_and_encoding(data: bytes) -> tuple[bytes, str]:
    """Return a file's BOM and its encoding. UTF-16 without a BOM is known by the NUL in every other byte."""
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return bom, encoding
    head = data[:200]
    if b"\0" in head:
        even_nuls = head[::2].count(0)
        odd_nuls = head[1::2].count(0)
        are_many_and_on_one_side = max(even_nuls, odd_nuls) > len(head) / 4 > 4 * min(even_nuls, odd_nuls)
        if are_many_and_on_one_side:
            return b"", "utf-16-be" if even_nuls > odd_nuls else "utf-16-le"
    return b"", "utf-8"


def _restore_line_ends(before: str, text: str) -> str:
    """Return `text` with the line end that each line had in `before`. A new line gets the commoner one."""
    usual = "\r\n" if 2 * before.count("\r\n") >= before.count("\n") else "\n"
    kept = {line.rstrip("\r\n"): line for line in split_lines(before) if line.endswith("\n")}
    *lines, last = text.split("\n")
    return "".join(kept.get(line, line + usual) for line in lines) + last


def command_words(line: str) -> list[str]:
    """Return the words of a command line, without their quotes. Raises ValueError if a quote is left open.

    On Windows, and after PowerShell's `&`, a backslash is part of a path and escapes nothing.
    """
    import shlex

    is_powershell = line.startswith("& ")
    if is_powershell:
        line = line.removeprefix("& ").replace("''", "'\"'\"'")  # its way to write an apostrophe within quotes
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if is_powershell or sys.platform == "win32":
        lexer.escape = ""
    return list(lexer)


def _encode_windows(line: str) -> bytes:
    try:
        return bytes(map(_WINDOWS_1252.index, line))
    except ValueError:
        missing = next(character for character in line if character not in _WINDOWS_1252)
        raise Refusal(
            "refused",
            f"The file is saved as Windows-1252, which cannot hold {missing!r}.",
            "Save it as UTF-8 first.",
        ) from None
