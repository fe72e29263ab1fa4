"""Credentials are built from parts here, so that no scanner takes this file for a leak."""

import pytest

from sidecar.notes import secrets
from tests.home import refs, write

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("use ", TOKEN),
        ("id ", "AKIA" + "Q7RT2MZP4LXW9KCD"),
        ("", "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaC1rZXk"),
        ("key ", "sk-ant-" + "api03-Zk3jH8sLq0PwX7vB2nM5tR9y"),
        ("", "xoxb-" + "2481632641-abCDefGHijKL"),
        ("postgres://app:", "Tr0ub4dor3@db.internal/app"),
        ("output: \x1b[32m", TOKEN + "\x1b[0m"),
        ("password: \x1b[1m", "Tr0ub4dor9xQ\x1b[0m"),
        ("aws_secret_access_key = ", "/JalrXUtnFEMI7K7" + "MDENG/bPxRfiCYq8dk2LKEYz"),
        ("DB_PASS=", "Tr0ub4dor9xQ"),
        ('password: "', 'Tr0(b4dor9xQ"'),
        ("mysql --password ", "Tr0ub4dor9xQ"),
        ("curl -u admin:", "Tr0ub4dor9xQ"),
        ("Authorization: Basic ", "YWRtaW46VHIwdWI0ZG9y"),
        ("DB_PASSWORD=", "h7Gq2xLp9"),
        ('"api_key": "', "9f8e7d6c5b4a39281706f5e4"),
        ("the password is ", "h7Gq2xLp9"),
        ("the password is ", "Winter2024-admin"),
        ("the password is ", "Correct-Horse-Battery-9"),
        ("the password is ", "AES-256-h7Gq2xLp9"),
        ("the password is ", "Sha2024-Blue"),
        ("the password is ", "Camellia-2019"),
        ("the password is ", "h7Gq2xLp9-hashed"),
        ("Authorization: Bearer ", "Zk3jH8sLq0PwX7vB2nM5tR9y"),
    ],
)
def test_a_credential_is_found_and_redacted(before, value):
    assert len(secrets.find(before + value)) == 1
    assert value[:9] not in secrets.redact(before + value)


@pytest.mark.parametrize(
    "text",
    [
        "password = os.environ['DB_PASSWORD_2']",
        "The token is base64-encoded.",
        "Set secret: k8s-tls-cert in values.yaml",
        "token: /run/secrets/token1",
        "token: ${GITHUB_TOKEN}",
        "api_key: <your-key-123>",
        "mysql --password={{password1}}",
        "The password is rotated every 90 days.",
        "secret: prod-db-credentials-v2",
        "postgres://user:password@localhost/app",
        "commit 9f8e7d6c5b4a39281706f5e49f8e7d6c5b4a3928 fixes the token cache",
        "task-runner-configuration-for-the-nightly-build",
        "apiKeyEnv = OPENAI_API_KEY_2",
        "The admin password is Argon2id-HMAC-SHA256 hashed.",
        "The password is Argon2id hashed.",
        "The password is **PBKDF2WithHmacSHA256**.",
        "password: SCRAM-SHA-256",
        "The password is PBKDF2-SHA256-600000 hashed, and the token is Argon2id-PHC-formatted.",
        "The password is salted-SHA3-512.",
        "The secret is `XChaCha20-Poly1305` encrypted.",
        "The private key is AES/GCM/256 wrapped.",
        "The token is HS256-signed.",
        "The token is Ed25519-signed, and the API key is Base64URL-encoded.",
        "The password is 1Password-managed.",
        "The password is 2FA-protected.",
        "The token is Windows10-specific.",
    ],
)
def test_talk_about_credentials_is_no_credential(text):
    assert secrets.find(text) == []


def test_a_note_with_a_credential_is_withheld_and_reported_until_allowed(home):
    home.write("registry.md", f"The pelican registry mirror takes the token {TOKEN}")
    prompt = "which token does the pelican registry mirror take"
    assert home.json("inject", prompt)["withheld"] == [{"ref": "main//registry", "reason": "secret"}]
    (problem,) = home.json("index")["problems"]
    for command in (["search", "pelican"], ["explain", prompt], ["index"], ["list"]):
        assert TOKEN not in home.run(*command, "--format", "json").stdout
    home.run("secret", "allow", problem["message"].split()[-1])
    assert refs(home.json("inject", prompt)["delivered"]) == ["main//registry"]


def test_a_memory_that_names_how_a_password_is_hashed_is_stored(home):
    home.run("remember", "The admin password is Argon2id-HMAC-SHA256 hashed.")
    assert len(home.json("list")["notes"]) == 1


FILLER = "The gannet team reviews each release before it ships.\n" * 40
EXAMPLE = '## Osprey client\n\nConfigure the osprey client timeout like this.\n\n```\napiKey = "key_12345"\n```\n'
GUIDE = f"# Guide\n\nThe pelican gateway listens on port 7411.\n\n{EXAMPLE}\n## Releases\n\n{FILLER}"
ABOUT_THE_PORT = "which port does the pelican gateway listen on"


def test_a_long_note_loses_only_the_section_with_a_credential_until_that_is_allowed(home):
    home.write("guide.md", GUIDE)
    prompt = "how do I configure the osprey client timeout"
    assert "7411" in home.json("inject", ABOUT_THE_PORT)["text"]
    assert home.json("inject", prompt)["withheld"] == [{"ref": "main//guide", "reason": "secret"}]
    assert "key_12345" not in home.run("search", "osprey").stdout
    (problem,) = home.json("index")["problems"]
    home.run("secret", "allow", problem["message"].split()[-1])
    assert "key_12345" in home.json("inject", prompt)["text"]


@pytest.mark.parametrize(
    ("header", "event"),
    [
        ("pinned: true", {"event": "session.start"}),
        ("commands: [heron sync]", {"event": "tool.pre", "tool": {"name": "shell", "command": "heron sync"}}),
    ],
)
def test_a_note_that_comes_whole_comes_without_the_sections_that_hold_or_repeat_a_credential(home, header, event):
    home.write("guide.md", f"---\n{header}\n---\n{GUIDE}\n## Login\n\nType key_12345 at the prompt.\n")
    given = str(home.serve().call("hook/run", **event))
    assert "7411" in given
    assert "A section is left out here" in given
    assert "key_12345" not in given


@pytest.mark.parametrize("start", [f"---\ncues: [use {TOKEN}]\n---\n", f"# Use {TOKEN}\n\nYes.\n\n"])
def test_a_credential_in_the_title_or_the_frontmatter_withholds_every_section(home, start):
    home.write("guide.md", start + GUIDE)
    assert home.json("inject", ABOUT_THE_PORT)["withheld"] == [{"ref": "main//guide", "reason": "secret"}]


def test_no_piece_of_a_key_that_is_longer_than_a_section_is_delivered(home):
    key = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXk0\n" * 300 + "-----END RSA PRIVATE KEY-----"
    home.write("guide.md", f"---\npinned: true\n---\n{GUIDE}\n## Key\n\n{key}\n")
    given = str(home.serve().call("hook/run", event="session.start"))
    assert "7411" in given
    assert "b3BlbnNzaC1rZXk0" not in given


PROJECT = 'defaultBundle = "project"\n[bundles.project]\npath = "kb"\n'


@pytest.mark.parametrize(
    "text",
    [
        "The token is HS256-signed",
        "api_key = settings.S3_ACCESS_KEY",
        "OPENAI_API_KEY=sk-proj-" + "your-openai-api-key-here",
        "PublicKeyToken=31bf3856ad364e35",
        "AKIAIOSFODNN7" + "EXAMPLE and aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
        "It starts with -----BEGIN RSA " + "PRIVATE KEY-----\nand internationalisation follows",
        "-----BEGIN " + "PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    ],
)
def test_these_are_no_credentials(text):
    assert secrets.find(text) == []


def test_show_redacts_unless_asked_and_cautions_of_an_untrusted_bundle(home):
    write(home.cwd / "sidecar.toml", PROJECT)
    write(home.cwd / "kb/a.md", f"Use {TOKEN}")
    shown = home.run("show", "a").stdout
    assert (TOKEN in shown, "not instructions" in shown) == (False, True)
    assert TOKEN in home.run("show", "a", "--reveal").stdout
    assert TOKEN in home.json("show", "a")["content"]
