"""Checks on a set-up. Each finding says how to mend it."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from sidecar import clock, pruning
from sidecar.caller import Caller
from sidecar.config import git, load
from sidecar.config.load import Config
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.engines.engine import Engine
from sidecar.errors import Refusal
from sidecar.health.problems import file_problems
from sidecar.improve.cues import is_rule, lacking
from sidecar.legacy.store import Store
from sidecar.notes import cue_file, refs
from sidecar.notes.bundles import Bundle, Bundles
from sidecar.notes.discovery import Folder, discover
from sidecar.notes.scan import Admission, scan
from sidecar.problems import Problem, as_warnings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.state.stores import State
from sidecar.state.tasks import Task

_MOST_LISTED = 10
_TEXT_SUFFIXES = (".txt", ".rst", ".adoc", ".org", ".mdown", ".mkd")


class Diagnosis(Record):
    check: str
    level: Literal["ok", "advice", "problem"]
    message: str
    remedy: str | None = None


def examine(library: Library, state: State, problems: list[Problem], caller: Caller) -> list[Diagnosis]:
    config = library.config
    found = list(_settings(config, problems))
    checks = {
        "bundles": _bundles(library, caller),
        "queue": _queue(config, state),
        "disputes": _disputes(library),
        "cues": _cues(library),
        "model": _model(library),
        "engines": _engines(config, caller),
        "tasks": _tasks(library, state),
        "disk": _disk(config),
        "other stores": _other_stores(library),
    }
    for name, check in () if config.error else checks.items():
        try:
            found += check
        except (Refusal, OSError) as error:
            found.append(Diagnosis(name, "problem", str(error), "Mend what it names, or move that file aside."))
    return found


def _settings(config: Config, problems: list[Problem]) -> Iterator[Diagnosis]:
    to_mend = [problem for problem in problems if not problem.awaits_trust]
    for problem in to_mend:
        yield Diagnosis("settings", "problem", problem.text, "Edit the settings that it names.")
    if not to_mend:
        yield Diagnosis("settings", "ok", "The settings are in order.")
    if missing := missing_action_hook(config):
        yield Diagnosis("settings", "advice", *missing)
    if config.trust_problem:
        yield Diagnosis("trust", "problem", config.trust_problem.message, "Run: sidecar trust")
    elif config.workspace:
        yield Diagnosis("trust", "ok", f"{config.workspace.file} is trusted.")


def missing_action_hook(config: Config) -> tuple[str, str] | None:
    """The cause and its remedy."""
    if (listed := config.settings.hooks.allowlist) is None or "action_inject" in map(str.strip, listed):
        return None
    cause = "Your hook allowlist leaves out action_inject, so no note arrives at a tool call and no guard holds."
    return cause, "Run: sidecar hook enable action_inject"


def unused_folders(library: Library) -> list[Folder]:
    """The repository's folders of rules and docs that no bundle reads."""
    root, bundles = library.config.root, list(library.bundles)

    def is_read(folder: Folder) -> bool:
        real = (root / folder.path).resolve()
        return any(each.root == real for each in bundles) or bool(library.bundles.holding(str(real / "note.md")))

    return (
        [folder for folder in discover(root) if not is_read(folder)]
        if git.checkout_of(root) or library.config.workspace
        else []
    )


def _unread(bundle: Bundle) -> str:
    """What a bundle's folder holds besides notes that looks like text, counted by kind."""
    admission, kinds = Admission(bundle.root, bundle.exclude), Counter[str]()
    for folder, folders, names in os.walk(bundle.root):
        folders[:] = [each for each in folders if each not in (".git", ".archive", "node_modules")]
        for path in (Path(folder, name).relative_to(bundle.root) for name in names):
            if path.suffix.lower() in _TEXT_SUFFIXES and admission.admits(f"{path.as_posix()}.md"):
                kinds[f"ending in {path.suffix}"] += 1
            elif refs.is_markdown(path.name) and any(part.startswith(".") for part in path.parent.parts):
                kinds[f"under {next(part for part in path.parent.parts if part.startswith('.'))}/"] += 1
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(5))


def _queue(config: Config, state: State) -> Iterator[Diagnosis]:
    if not state.queue.shared_ids:
        if config.settings.queue.url:
            yield Diagnosis(
                "queue", "advice", "No trusted bundle here has an `id` in `queue.ids`.", "Add one to share it."
            )
        return
    for warning in (warnings := as_warnings(state.sync())):
        yield Diagnosis("queue", "problem", warning, "Check `queue.url`, the database and your role.")
    if not warnings:
        yield Diagnosis("queue", "ok", f"The team's queue answers, for {', '.join(state.queue.shared_ids.values())}.")
    if left := state.queue.count_unmoved():
        yield Diagnosis("queue", "advice", f"{left:,} earlier proposal(s) are only here.", "Run: sidecar queue move in")


def _disputes(library: Library) -> Iterator[Diagnosis]:
    for snapshot in library.snapshots():
        for path, reasons in library.ratings.of(snapshot).disputed.items():
            ref = snapshot.bundle.ref(path)
            remedy = f"Run `sidecar edit`, `sidecar forget` or `sidecar settle` on {ref}, or: sidecar review"
            yield Diagnosis("disputes", "problem", f"{ref} is disputed: {reasons[-1][:200]}", remedy)


def _bundles(library: Library, caller: Caller) -> Iterator[Diagnosis]:
    if not library.indexes and not library.config.trust_warning:
        yield Diagnosis("bundles", "problem", "No bundle is set up.", "Run: sidecar init")
    for name in filter(None, {library.bundles.default_name, library.bundles.write_target_name} - {*library.indexes}):
        yield Diagnosis(
            "bundles", "problem", f"The default bundle or write target `{name}` does not exist.", "Correct its name."
        )
    library.refresh(caller)
    for snapshot in library.snapshots():
        bundle = snapshot.bundle
        if not os.path.isdir(bundle.root):
            yield Diagnosis(
                "bundles", "problem", f"{bundle.name} has no folder at {bundle.root}.", "Make it, or correct `path`."
            )
        elif bundle.writable and not os.access(bundle.root, os.W_OK):
            yield Diagnosis(
                "bundles", "problem", f"{bundle.root} cannot be written.", "Set `writable = false`, or allow it."
            )
        elif unread := _unread(bundle):
            message = f"{bundle.name}: {len(snapshot.notes):,} indexed. Other files are not read: {unread}."
            remedy = "A note ends in .md, .markdown, .mdc or .mdx. Give a dot folder to: sidecar bundle add"
            yield Diagnosis("index", "advice" if snapshot.notes else "problem", message, remedy)
        elif not snapshot.notes and next(filter(refs.is_markdown, os.listdir(bundle.root)), "MEMORY.md") != "MEMORY.md":
            message = f"{bundle.name}: none of its Markdown files is indexed."
            yield Diagnosis("index", "problem", message, "Look at its `exclude`, and at .gitignore.")
        else:
            yield Diagnosis("index", "ok", f"{bundle.name}: {len(snapshot.notes):,} indexed, in step with the disk.")
        if cause := library.indexes[bundle.name].private_because:
            yield Diagnosis(
                "index", "advice", cause, "Until that ends, each process indexes for itself, which is slower."
            )
        for path in [path for path in snapshot.paths if snapshot.notes[path].is_windows_1252]:
            message = f"{bundle.root / path} is not UTF-8, so it is read as Windows-1252."
            yield Diagnosis("encoding", "advice", message, "If `sidecar show` garbles it, save it as UTF-8.")
    for problem in file_problems(library)[:_MOST_LISTED]:
        yield Diagnosis(
            "index", "problem", f"{problem.path}: {problem.message}", "Mend the file. `sidecar index` lists all."
        )


def _cues(library: Library) -> Iterator[Diagnosis]:
    unused = set(cue_file.load(library.bundles.cue_file).entries)
    for snapshot in library.snapshots():
        bundle = snapshot.bundle
        if bundle.cue_file:
            unused -= set(map(bundle.ref, snapshot.paths))
        if not bundle.trusted or bundle.explicit or not snapshot.notes:
            continue
        paths = [path for path in lacking(library, snapshot) if is_rule(snapshot, path)]
        if not paths:
            yield Diagnosis("cues", "ok", f"{bundle.name}: no rule or short note is without cues.")
            continue
        message = f"{bundle.name}: {len(paths):,} of {len(snapshot.notes):,} notes lack cues and are rules or short."
        if lapsed := sum(snapshot.notes[path].lapsed for path in paths):
            message += f" For {lapsed:,} of them the cues have lapsed, since the note changed much."
        first = "" if bundle.writable or bundle.cue_file else "Make a trusted workspace to keep them in. "
        yield Diagnosis("cues", "advice", message, f"{first}Run: sidecar cues --bundle {bundle.name}")
    if unused:
        listed = ", ".join(sorted(unused)[:_MOST_LISTED])
        message = f"{CUE_FILE_NAME} has entries for no note of a read-only bundle ({len(unused):,}): {listed}."
        yield Diagnosis("cues", "advice", message, "Correct their refs, or remove them.")


def _model(library: Library) -> Iterator[Diagnosis]:
    if not library.config.settings.semantic.enabled:
        yield Diagnosis("model", "ok", "Semantic search is switched off.")
    elif not library.semantic.embeddings():
        message = library.semantic.fault or "The model is not there, so search is by words alone."
        yield Diagnosis("model", "advice", message, "Run `sidecar model pull`, or correct semantic.model.")
    elif waiting := library.semantic.unembedded(library.snapshots()):
        yield Diagnosis("model", "advice", f"{waiting:,} sections have no vectors yet.", "Run: sidecar index")
    else:
        yield Diagnosis("model", "ok", "The model loads, and every note has its vectors.")


def _engines(config: Config, caller: Caller) -> Iterator[Diagnosis]:
    if not config.settings.engines:
        yield Diagnosis(
            "engines", "advice", "No engine is set up, so improve neither revises nor distills.", "Add [engines.NAME]."
        )
    for name in [*config.settings.engines, None]:
        try:
            if name is None:
                Engine.chosen(config.settings, config.environ)
            else:
                Engine(name, config.settings.engines[name], config.environ).rehearse(caller)
                yield Diagnosis("engines", "ok", f"The engine {name} answers.")
        except Refusal as refusal:
            yield Diagnosis("engines", "problem", refusal.message, "Start it, or correct its settings.")


def _tasks(library: Library, state: State) -> Iterator[Diagnosis]:
    stored = state.tasks.find()
    last_runs = [run for task in stored for run in state.tasks.runs(task.name, 1)]
    improved = {_target(task, library.config) for task in stored if task.method == "improve/run"}
    for bundle in library.bundles:
        if bundle.writable and bundle.key not in improved:
            command = f"--preset improve --bundle {bundle.name}"
            yield Diagnosis(
                "tasks", "advice", f"No task improves {bundle.name}.", f"Run: sidecar task add NAME {command}"
            )
    yesterday = clock.timestamp(library.clock() - clock.DAY)
    for task in stored:
        if task.next_run < yesterday:
            yield Diagnosis(
                "tasks", "problem", f"{task.name} has been due since {task.next_run}.", "Run: sidecar task install"
            )
    for run in last_runs:
        if run.outcome == "failed":
            yield Diagnosis(
                "tasks", "problem", f"{run.name} failed: {run.summary}", f"Mend that, then: sidecar task run {run.name}"
            )


def _target(task: Task, config: Config) -> str | None:
    """The key of the bundle that a task improves, by the settings of its own workspace."""
    bundles = Bundles(load.load(Path(task.workspace), config.environ))
    try:
        return bundles.write_target(task.params.get("bundle")).key
    except Refusal:
        return None


def _disk(config: Config) -> Iterator[Diagnosis]:
    used = ", ".join(f"{name} {size / 1e6:,.1f} MB" for name, size in pruning.disk_use(config.places).items())
    yield Diagnosis("disk", "ok", f"In use: {used}.")


def _other_stores(library: Library) -> Iterator[Diagnosis]:
    config = library.config
    home, root = config.places.home, config.root
    claude = Path(config.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    gptme = config.places.config.parent.parent / "gptme"
    folders = {
        "Claude Code's memory": sorted(claude.glob("projects/*/memory"), key=lambda each: root.name not in str(each)),
        "Agent Skills": [claude / "skills", home / ".agents/skills", root / ".claude/skills", root / ".agents/skills"],
        "gptme's memory and lessons": [gptme / "memory", gptme / "lessons", root / "memory", root / "lessons"],
        "An akm bundle": [home / "akm", root / ".akm"],
    }
    for what, candidates in folders.items():
        unknown = [
            each for each in candidates if not any(each.resolve().is_relative_to(b.root) for b in library.bundles)
        ]
        for folder in [each for each in unknown if each.is_dir() and scan(each).stamps][:_MOST_LISTED]:
            remedy = f"Run: sidecar bundle add {shlex.quote(str(folder))}"
            yield Diagnosis("other stores", "advice", f"{what} in {folder} could be a bundle.", remedy)
    for unused in [] if config.trust_warning else unused_folders(library)[:_MOST_LISTED]:
        remedy = f"Run: sidecar bundle add {shlex.quote(str(root / unused.path))} --read-only"
        yield Diagnosis("other stores", "advice", f"{unused.description} could be a bundle.", remedy)
    if (legacy := Store(config)).read().strip():
        yield Diagnosis(
            "other stores", "advice", f"{legacy.path} is a deprecated store.", "Run: sidecar legacy migrate --dry-run"
        )
