"""Credentials are built from parts here, so that no scanner takes this file for a leak."""

import pytest

from sidecar.notes import secrets
from tests.home import refs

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
