"""Finds credentials in text. A match is known by its fingerprint, so that it need never be repeated."""

import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from sidecar.errors import Refusal
from sidecar.files import digest
from sidecar.patterns import lazy_pattern
from sidecar.record import Record
from sidecar.text import UNSEEN

STAND_IN = "[credential]"


class Secret(Record):
    """A credential's place in a text, with its kind and its fingerprint."""

    kind: str
    start: int
    end: int
    fingerprint: str


_VALUE = r"""[^\s"'`<>{}()\[\],;]"""
_CREDENTIAL_WORDS = ("passw", "passph", "_pass", "secret", "token", "key")
_ASSIGNED = (
    r"(?i:passw(?:or)?d|passphrase|_pass|secret(?:_key_base)?|(?<!publickey)(?<!public key )(?<!\.svg\?)token"
    r"|(?:api|access|secret|private|account)[ _-]?key)"
    r"""["'*]{0,2}(?: {0,3}[:=][ *]{0,3}| is )"""
)

# Kind, words of which one must be in the text before the pattern is worth running, and the pattern.
# In a pattern with a group `guess`, that group counts only if it does not look like a placeholder.
_RULES = (
    (
        "private key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"""(?=(?:[\s"'>#+,]|\\[nr]|[\w-]++: [^\n\\]*+){0,40}+(?=[A-Za-z+/]*+\d|[\w+/]{32})[A-Za-z0-9+/]{14})"""
        r"(?:[\s\w+/=:,\\]|-(?!--))*+",
    ),
    ("AWS access key", ("akia", "asia"), r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b(?<!EXAMPLE)(?<!XXXX)"),
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"\bgh[pousr]_[A-Za-z0-9]{30,}"),
    ("GitHub token", ("github_pat_",), r"\bgithub_pat_\w{30,}"),
    ("GitLab token", ("glpat-",), r"\bglpat-[\w-]{20,}"),
    ("Slack token", ("xox", "xapp-"), r"\b(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}"),
    ("Slack webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/T\w+/B\w+/\w{16,}"),
    ("API key", ("sk-",), r"(?<![\w-])sk-(?:(?:ant|proj)-[\w-]{20,}|(?:[a-z0-9]+-){0,2}[A-Za-z0-9]{24,})"),
    ("Stripe key", ("k_live_", "k_test_"), r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("Google API key", ("aiza",), r"\bAIza[\w-]{35}"),
    ("registry token", ("npm_", "hf_", "pypi-ag"), r"\b(?:(?:npm|hf)_[A-Za-z0-9]{34,}|pypi-Ag[\w-]{40,})"),
    ("JSON web token", ("eyj",), r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}"),
    ("password in a URL", ("@",), rf"://[\w.%+-]{{0,64}}:(?P<guess>(?:(?![@/]){_VALUE}){{6,200}})@"),
    ("authorization header", ("bearer ", "basic "), r"(?i:\bbearer|: ?basic) +(?P<guess>[\w.~+/=-]{16,})"),
    ("password in a command", ("--passw",), rf"--passw(?:or)?d +[\"']?(?P<guess>{_VALUE}{{8,200}}+)"),
    ("password in a command", ("curl ",), rf" (?:-u|--user) [\"']?[\w.@-]{{1,64}}:(?P<guess>{_VALUE}{{8,200}}+)"),
    ("password or key", _CREDENTIAL_WORDS, rf"""{_ASSIGNED}(["'`])(?P<guess>[^\s"'`<{{]{{8,200}}+)\1"""),
    ("password or key", _CREDENTIAL_WORDS, rf"""{_ASSIGNED}["'`]?(?P<guess>{_VALUE}{{8,200}}+)(?![(\[])"""),
)
_EXAMPLE_MARK = lazy_pattern(r"(?i)[_-](?:your|example|placeholder|redacted|fake|dummy)[_-]|x{12}|0{16}")
"""What shows that a token of a well-known form is only an example."""
_PLACEHOLDER = (
    r"^(?:[$%~.]|/[a-z]+/|\w+\(.*\)$)|://|(?i:your|example|placeholder|redacted|changeme|x{4})|\*{3}|\.{3}"
    r"|^[A-Z]+\d*(?:_[A-Z0-9]+)+$"  # the name of a variable
    r"|^(?:[a-z_]\w*\.)+(?:[A-Z][A-Z0-9]*|[a-z][a-z0-9]*)(?:_[A-Za-z0-9]+)+$"  # or of an attribute
    r"|^(?:[a-z]++(?:\d{1,3}+[a-z]?)?+(?:[-_./]|$)|\d{1,2}+(?:[-_./]|$)){2,}+$"  # words, as in k8s-tls-cert
)
_SIZE = r"(?:25519|1305|1024|2048|3072|4096|128|160|192|224|256|384|448|509|512|521|768|12|16|20|32|58|64|96|\d)"
_ALGORITHM = (
    r"(?i:argon2(?:id|i|d)?|[bs]crypt|yescrypt|crypt|pbkdf|hkdf|kdf|hmac|[ck]mac|scram|shake|sha|md|ripemd|keccak"
    r"|blake\d[bs]?|whirlpool|streebog|sm(?=[234])|crc|aes|3?des|rc|x?chacha|x?salsa|poly|(?:blow|two)fish|camellia"
    r"|fernet|rsa(?:ssa)?|dsa|kem|ecdsa|eddsa|ecdhe?|ed|curve|secp\d{3}[kr]|[aehprs]s?(?=\d{3})|x(?=25519|448|509)"
    r"|gcm|cbc|ctr|ccm|ecb|xts|siv|kw|oaep|pss|pkcs#?|mgf|ntlm|base64url|base|utf|oauth|tls|uuid|with)"
    rf"(?:v?{_SIZE}(?:\.\d)?)?+"
)
_DETAIL = rf"(?:(?:{_ALGORITHM})+|{_SIZE}|\d{{2,4}}000|v\d\d?|[A-Z]{{2,4}}|[a-z]+)(?![^-_/+])"
_NAME_OF_A_METHOD = rf"(?:[a-z]++-|[A-Z]{{2,4}}-)*(?:{_ALGORITHM})+(?:[-_/+]{_DETAIL})*+"
"""Algorithms with their sizes and modes, as in Argon2id-HMAC-SHA256 or AES-256-GCM-encrypted."""
_ADJECTIVE = (
    r"(?:\d{0,4}+[A-Z]{0,5}+[a-z]*+\d{0,4}+-)+"
    r"(?:[a-z]{3,}ed|only|specific|compatible|compliant|style|safe|long|bound|bits?|bytes?|digits?|char(?:acter)?s?)"
)
"""Hyphenated prose, as in Auth0-managed or 2FA-protected."""


def find(text: str) -> list[Secret]:
    """Return the credentials in order of position. Where two rules match one, the more specific names it."""
    has_unseen_characters = not text.replace("\n", "").isprintable() and UNSEEN.search(text)
    matches = _matches_as_delivered(text) if has_unseen_characters else _matches(text)
    found: list[Secret] = []
    for secret in sorted(matches, key=lambda secret: secret.start):
        if not found or secret.start >= found[-1].end:
            found.append(secret)
    return found


def _matches_as_delivered(text: str) -> Iterator[Secret]:
    """Yield the matches in a text without its unseen characters, at their positions in the whole text.

    Delivery drops colour codes and the like, so they must not hide anything.
    """
    masked = UNSEEN.sub(lambda run: "\0" * len(run[0]), text)
    positions = [at for at, character in enumerate(masked) if character != "\0"]
    for secret in _matches(UNSEEN.sub("", text)):
        yield replace(secret, start=positions[secret.start], end=positions[secret.end - 1] + 1)


def without_suspects(text: str) -> str:
    """Return a text without its credentials, or anything that could be one of a kind that is not recognised.

    It is for text that is stored without anyone having asked for that.
    """
    return re.sub(rf"{_ASSIGNED}\S+|(?<!\S)(?=\S*?\d)(?=\S*?[A-Za-z])\S{{16,}}", " ", redact(text, " "))


def redact(text: str, stand_in: str = STAND_IN, allowed: Collection[str] = ()) -> str:
    """Return a text with `stand_in` for each credential whose fingerprint is not `allowed`."""
    pieces = []
    at = 0
    for secret in find(text):
        if secret.fingerprint not in allowed:
            pieces += [text[at : secret.start], stand_in]
            at = secret.end
    return "".join(pieces) + text[at:]


def describe(kind: str, fingerprint: str) -> str:
    """Return a warning about a credential, in words that can follow a note's name."""
    return f"holds a credential ({kind}). If that is a false match, run: sidecar secret allow {fingerprint}"


def refuse_any(text: str, allowed: Collection[str], what: str = "The text") -> None:
    """Refuse a text that holds a credential whose fingerprint is not `allowed`."""
    for secret in find(text):
        if secret.fingerprint not in allowed:
            line = text.count("\n", 0, secret.start) + 1
            raise Refusal(
                "secret",
                f"{what} holds a credential ({secret.kind}) on line {line}.",
                f"Take it out or, if that is a false match, run: sidecar secret allow {secret.fingerprint}",
            )


def _matches(text: str) -> Iterator[Secret]:
    lowered = text.lower()
    for kind, words, pattern in _RULES:
        for word in words:  # a plain loop is faster than any(), and this runs on every note
            if word in lowered:
                break
        else:
            continue
        for match in re.finditer(pattern, text):
            group = match.lastgroup or 0
            is_real = _looks_real(match[group]) if group else not _EXAMPLE_MARK.search(match[0])
            if is_real:
                value = "".join(match[group].split()).encode(errors="replace")
                yield Secret(kind=kind, start=match.start(group), end=match.end(group), fingerprint=digest(value)[:12])


def _looks_real(value: str) -> bool:
    """Return whether a value looks like a credential, and not like a word, a name or a placeholder."""
    value = value[:200].rstrip(".")
    has_digits_and_letters = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    case_changes = len(re.findall(r"[a-z][A-Z]", value))
    is_scrambled = len(value) >= 20 and case_changes * 6 >= len(value)
    if not has_digits_and_letters and not is_scrambled:
        return False
    return not re.search(_PLACEHOLDER, value) and not _describes_one(value)


def _describes_one(value: str) -> bool:
    """Return whether a value says how a credential is made or kept, and is not the credential."""
    words = value.strip("*_.:").replace("\u2011", "-").replace("\u2013", "-")
    return bool(re.fullmatch(_NAME_OF_A_METHOD, words) or re.fullmatch(_ADJECTIVE, words))
