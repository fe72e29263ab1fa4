"""A long note that matches as a whole gives its opening and the names of its other sections."""

from tests.test_secrets import TOKEN

PROMPT = "follow heron-release.md"
FILLER = "The pelican team reviews each heron release before it ships.\n" * 20
REST = f"## Tagging\n\n{FILLER}\n## Rolling back\n\n{FILLER}\n## Reference\n\nFollow the wiki.\nIt has more.\n"
HOW = "Open with the sidecar's show tool, or: sidecar show main//heron-release)"


def test_a_named_note_gives_its_opening_and_names_its_other_sections(home):
    home.write(
        "heron-release.md", f"# Heron release\n\nFreeze the branch first.\nThen follow the heron release.\n\n{REST}"
    )
    text = home.json("inject", PROMPT)["text"]
    assert "Freeze the branch first." in text
    assert f"\n(The note's other sections: Tagging; Rolling back; Reference. {HOW}\n" in text
    assert "pelican" not in text


def test_an_opening_of_one_line_goes_on_into_the_next_section_which_then_counts_as_given(home):
    tagging = REST.replace("## Tagging\n\n", "## Tagging\n\nSign the osprey tag with the quartz keyring.\n")
    home.write("heron-release.md", f"# Heron release\n\nFollow this heron release.\n\n{tagging}")
    server = home.serve()
    text = server.call("context/inject", prompt=PROMPT, sessionId="s")["text"]
    assert "quartz keyring" in text
    assert "other sections: Rolling back; Reference." in text
    question = "which quartz keyring signs the osprey tag"
    assert server.call("context/inject", prompt=question, sessionId="s")["delivered"] == []
    assert server.call("context/inject", prompt=question, sessionId="other")["delivered"]


def test_an_opening_neither_names_nor_goes_on_into_a_section_with_a_credential(home):
    home.write("heron-release.md", f"# Heron release\n\nFollow this heron release.\n\n## Use {TOKEN}\n\nYes.\n\n{REST}")
    text = home.json("inject", PROMPT)["text"]
    assert "other sections: Rolling back; Reference." in text
    assert "ghp_" not in text
