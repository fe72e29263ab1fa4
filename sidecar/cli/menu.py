"""The list of commands that `sidecar --help` prints: the everyday ones in sections, and the others last."""

import click

Sections = dict[str, dict[str, str]]
"""Each command's summary by its name, under the heading of its section."""

EVERYDAY: Sections = {
    "Set up": {
        "init": "Set up this repository, with the rules and docs that it has.",
        "trust": "Let the notes of a repository that you cloned reach prompts.",
        "install": "Connect an agent, such as claude-code or codex.",
        "engine": "Let your own agent do the reading for learn and cues.",
        "bundle": "Add a folder or a git repository of notes.",
        "instructions": "Check AGENTS.md for rot, and turn its rules into guards.",
    },
    "Teach": {
        "learn": "Propose notes from the corrections in your past sessions.",
        "propose": "Propose a note or a change to one, for review.",
        "review": "Accept, edit or reject the proposals that wait.",
        "share": "Commit what you accepted, so that your team gets it.",
        "remember": "Write a note or a guard at once.",
        "edit": "Change a note in your editor.",
        "forget": "Take a note out, in a way that can be undone.",
        "exclude": "Keep a read-only note out of searches and prompts.",
    },
    "Look up": {
        "search": "Find notes by words or by meaning.",
        "show": "Print a note.",
        "explain": "Show what a prompt or a command would get, and why.",
        "history": "Search past sessions and commits.",
    },
    "Keep notes true": {
        "feedback": "Say that a note helped, is wrong, or was beside the point.",
        "doubts": "List the notes that are disputed or may be out of date.",
        "report": "Write a page of what the notes did and what they cost.",
        "doctor": "Check the whole set-up, and say how to mend each fault.",
    },
}

OTHERS: Sections = {
    "Notes": {
        "list": "List the notes.",
        "move": "Rename a note, and mend the links to it.",
        "settle": "End a note's dispute, and keep the note as it is.",
        "cues": "Have the engine propose cues for the notes that lack them.",
        "improve": "Turn use and feedback into proposals.",
        "proposal": "Read, decide, undo or export proposals, one by one or in bulk.",
        "lint": "Check the notes for broken links, credentials and typos.",
        "test": "Check that the cases in sidecar.tests.toml get their notes.",
    },
    "Records": {
        "status": "Show the bundles, and what is amiss.",
        "stats": "Count what was delivered, and the context that it cost.",
        "receipts": "List each delivery and lead, newest first.",
        "log": "List each proposal, decision and piece of feedback.",
        "readers": "Show which hooks and stores can reach a prompt.",
        "census": "Count the deliveries in an agent's message logs.",
    },
    "Upkeep": {
        "index": "Bring the index up to date, and list the files with problems.",
        "model": "Fetch the embedding model.",
        "task": "Run improve, learn, drain or index on a schedule.",
        "secret": "Allow text that was mistaken for a credential.",
        "consent": "Withdraw the consent to read past sessions.",
        "queue": "Move proposals into a team's database, or out of it.",
        "legacy": "Use, migrate or quarantine gptme's old store.",
        "uninstall": "Disconnect an agent.",
        "completion": "Print the script that completes commands in your shell.",
        "help": "Print a command's help, this list, or a guide for agents.",
    },
    "For programs": {
        "inject": "Print the notes that bear on a prompt, and record that.",
        "hook": "List, run and switch the hooks that give agents context.",
        "session": "Write a session's metadata, or hand an agent past turns.",
        "mcp": "Serve an agent over the Model Context Protocol.",
        "serve": "Serve an editor or a script over JSON-RPC.",
        "schema": "Print the JSON Schema of every method.",
    },
}

SUMMARIES = {name: summary for section in (EVERYDAY | OTHERS).values() for name, summary in section.items()}


def write_sections(formatter: click.HelpFormatter, sections: Sections) -> None:
    """Write each section's commands with their summaries, all in one pair of columns."""
    width = max(map(len, SUMMARIES))
    for heading, summaries in sections.items():
        with formatter.section(heading):
            formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


def write_overview(formatter: click.HelpFormatter) -> None:
    """Write the everyday commands, and then only the names of the others."""
    write_sections(formatter, EVERYDAY)
    with formatter.section("More, which `sidecar help all` describes"):
        formatter.write_dl([(heading, ", ".join(summaries)) for heading, summaries in OTHERS.items()])
