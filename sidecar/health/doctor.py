"""The checks of `sidecar doctor` on a set-up. Each diagnosis of a problem says how to mend it."""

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
from sidecar.engines.engine import Engine
from sidecar.errors import Refusal
from sidecar.health.moved import left_behind
from sidecar.health.problems import file_problems
from sidecar.history import index as history_index
from sidecar.history.archive import Archive
from sidecar.improve.cues import is_rule, lacking
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Damaged
from sidecar.legacy.store import Store
from sidecar.notes import filed_cues, refs
from sidecar.notes.bundles import Bundle, Bundles
from sidecar.notes.discovery import CandidateFolder, discover
from sidecar.notes.scan import Admission, scan
from sidecar.problems import Problem, as_warnings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import unshared
from sidecar.state.stores import State
from sidecar.state.tasks import Task

_MOST_LISTED = 10
_INCIDENT_LISTED = 14 * clock.DAY
_TEXT_SUFFIXES = (".txt", ".rst", ".adoc", ".org", ".mdown", ".mkd")


class Diagnosis(Record):
    """One line of the doctor's report: what was checked, how it stands, and what to do about it."""

    check: str
    level: Literal["ok", "advice", "problem"]
    message: str
    remedy: str | None = None


def examine(library: Library, state: State, problems: list[Problem], caller: Caller) -> list[Diagnosis]:
    """Return the diagnoses of every check. If the settings cannot be read, only they are checked."""
    config = library.config
    found = list(_settings(config, problems))
    if config.error:
        return found
    checks = {
        "bundles": _bundles(library, caller),
        "moved": _moved(library, state),
        "queue": _queue(config, state),
        "disputes": _disputes(library),
        "share": _unshared(library, state),
        "cues": _cues(library),
        "model": _model(library),
        "engines": _engines(config, caller),
        "tasks": _tasks(library, state),
        "history": _history(config),
        "disk": _disk(config),
        "other stores": _other_stores(library),
    }
    for name, check in checks.items():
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
    if _lacks_history_hook(config):
        cause = "History is on, but your hook allowlist leaves out history_leads, so no agent is led to it."
        yield Diagnosis("settings", "advice", cause, "Run: sidecar hook enable history_leads")
    if config.is_workspace_broken:  # it has to be mended before it can be trusted
        return
    if config.trust_problem:
        yield Diagnosis("trust", "problem", config.trust_problem.message, "Run: sidecar trust")
    elif config.workspace:
        yield Diagnosis("trust", "ok", f"{config.workspace.file} is trusted.")


def _lacks_history_hook(config: Config) -> bool:
    allowlist = config.settings.hooks.allowlist
    is_left_out = allowlist is not None and "history_leads" not in map(str.strip, allowlist)
    return is_left_out and Archive.of(config).exists()


def missing_action_hook(config: Config) -> tuple[str, str] | None:
    """Return a message and its remedy if the hook allowlist leaves out `action_inject`."""
    allowlist = config.settings.hooks.allowlist
    if allowlist is None or "action_inject" in map(str.strip, allowlist):
        return None
    cause = "Your hook allowlist leaves out action_inject, so no note arrives at a tool call and no guard holds."
    return cause, "Run: sidecar hook enable action_inject"


def unused_folders(library: Library) -> list[CandidateFolder]:
    """Return the repository's rule files, and its folders of rules and docs, that no bundle reads."""
    root = library.config.root
    if not git.checkout_of(root) and not library.config.workspace:
        return []

    def is_read(folder: CandidateFolder) -> bool:
        real = (root / folder.path).resolve()
        is_a_bundle = any(bundle.location == real for bundle in library.bundles)
        return is_a_bundle or bool(library.bundles.holding(str(real / "note.md")))

    return [folder for folder in discover(root) if not is_read(folder)]


def _unread_files(bundle: Bundle) -> str:
    """Return, in words, how many files of each kind in a bundle's folder look like text and are not read."""
    admission = Admission(bundle.root, bundle.exclude)
    kinds = Counter[str]()
    for folder, subfolders, names in os.walk(bundle.root):
        subfolders[:] = [name for name in subfolders if name not in (".git", ".archive", "node_modules")]
        for name in names:
            path = Path(folder, name).relative_to(bundle.root)
            dot_folders = [part for part in path.parent.parts if part.startswith(".")]
            if path.suffix.lower() in _TEXT_SUFFIXES and admission.admits(f"{path.as_posix()}.md"):
                kinds[f"ending in {path.suffix}"] += 1
            elif refs.is_markdown(name) and dot_folders:
                kinds[f"under {dot_folders[0]}/"] += 1
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(5))


def _queue(config: Config, state: State) -> Iterator[Diagnosis]:
    if not state.queue.shared_ids:
        if config.settings.queue.url:
            yield Diagnosis(
                "queue", "advice", "No trusted bundle here has an `id` in `queue.ids`.", "Add one to share it."
            )
        return
    team = state.require_team()
    warnings = as_warnings(state.sync())
    incidents = team.sent.incidents(within=_INCIDENT_LISTED)
    faults = [warning for warning in warnings if warning not in incidents]
    for fault in faults:
        yield Diagnosis("queue", "problem", fault, "Check `queue.url`, the database and your role.")
    for incident, at in incidents.items():
        yield Diagnosis("queue", "advice", f"{at[:10]}: {incident}", "See: sidecar proposal list --status all")
    location = team.location
    if location and not team.fault:
        ids = ", ".join(team.shared_ids.values())
        yield Diagnosis("queue", "ok", f"The team's queue answers, for {ids}, in the schema {location.schema}.")
    if location and location.encoding not in ("UTF8", "SQL_ASCII"):
        message = (
            f"The database's encoding is {location.encoding}, and it refuses a note's or author's name outside that."
        )
        yield Diagnosis("queue", "advice", message, "A database in UTF8 takes any name.")
    if left := state.queue.count_unmoved():
        yield Diagnosis("queue", "advice", f"{left:,} earlier proposal(s) are only here.", "Run: sidecar queue move in")


def _moved(library: Library, state: State) -> Iterator[Diagnosis]:
    for problem in left_behind(library.config, library.bundles, state):
        yield Diagnosis("moved", "advice", problem.message, problem.remedy)


def _disputes(library: Library) -> Iterator[Diagnosis]:
    for snapshot in library.snapshots():
        for path, reasons in library.ratings.of(snapshot).disputed.items():
            ref = snapshot.bundle.ref(path)
            remedy = f"Run `sidecar edit`, `sidecar forget` or `sidecar settle` on {ref}, or: sidecar review"
            yield Diagnosis("disputes", "problem", f"{ref} is disputed: {reasons[-1][:200]}", remedy)


def _unshared(library: Library, state: State) -> Iterator[Diagnosis]:
    if reminder := unshared.reminder(library, state):
        yield Diagnosis("share", "advice", f"{reminder}.", "Run: sidecar share")


def _bundles(library: Library, caller: Caller) -> Iterator[Diagnosis]:
    is_explained_elsewhere = library.config.trust_warning or library.config.is_workspace_broken
    if not library.indexes and not is_explained_elsewhere:
        yield Diagnosis("bundles", "problem", "No bundle is set up.", "Run: sidecar init")
    for name in {library.bundles.default_name, library.bundles.write_target_name}:
        if name and name not in library.indexes:
            message = f"The default bundle or write target `{name}` does not exist."
            yield Diagnosis("bundles", "problem", message, "Correct its name.")
    library.refresh(caller)
    for snapshot in library.snapshots():
        yield _bundle_folder(snapshot)
        if cause := library.indexes[snapshot.bundle.name].private_because:
            remedy = "Until that ends, each process indexes for itself, which is slower."
            yield Diagnosis("index", "advice", cause, remedy)
        yield from _encodings(snapshot)
    for problem in file_problems(library)[:_MOST_LISTED]:
        message = f"{problem.path}: {problem.message}"
        yield Diagnosis("index", "problem", message, "Mend the file. `sidecar index` lists all.")


def _bundle_folder(snapshot: Snapshot) -> Diagnosis:
    """Return the first thing that is wrong with a bundle's folder, or else that all is well."""
    bundle = snapshot.bundle
    all_is_well = Diagnosis("index", "ok", f"{bundle.name}: {len(snapshot.notes):,} indexed, in step with the disk.")
    if not bundle.exists():
        message = f"{bundle.name} has no {bundle.form} at {bundle.location}."
        remedy = "Check it out with: sidecar trust" if bundle.upstream else "Make it, or correct `path`."
        return Diagnosis("bundles", "problem", message, remedy)
    if bundle.only_file:
        return all_is_well
    if bundle.writable and not os.access(bundle.root, os.W_OK):
        message = f"{bundle.root} cannot be written."
        return Diagnosis("bundles", "problem", message, "Set `writable = false`, or allow it.")
    if unread := _unread_files(bundle):
        message = f"{bundle.name}: {len(snapshot.notes):,} indexed. Other files are not read: {unread}."
        remedy = "A note ends in .md, .markdown, .mdc or .mdx. Give a dot folder to: sidecar bundle add"
        return Diagnosis("index", "advice" if snapshot.notes else "problem", message, remedy)
    if not snapshot.notes and _has_markdown_to_index(bundle):
        message = f"{bundle.name}: none of its Markdown files is indexed."
        return Diagnosis("index", "problem", message, "Look at its `exclude`, and at .gitignore.")
    return all_is_well


def _has_markdown_to_index(bundle: Bundle) -> bool:
    """Whether the top of the bundle's folder has a Markdown file besides MEMORY.md, which is no note."""
    return any(refs.is_markdown(name) and name != "MEMORY.md" for name in os.listdir(bundle.root))


def _encodings(snapshot: Snapshot) -> Iterator[Diagnosis]:
    for path in snapshot.paths:
        if snapshot.notes[path].is_windows_1252:
            message = f"{snapshot.bundle.root / path} is not UTF-8, so it is read as Windows-1252."
            yield Diagnosis("encoding", "advice", message, "If `sidecar show` garbles it, save it as UTF-8.")


def _cues(library: Library) -> Iterator[Diagnosis]:
    unused = set(filed_cues.load(library.bundles.cue_file).entries)
    for snapshot in library.snapshots():
        bundle = snapshot.bundle
        if bundle.cue_file:
            unused -= set(map(bundle.ref, snapshot.paths))
        if not bundle.trusted or bundle.explicit or not snapshot.notes:
            continue
        rules = {path for path in lacking(library, snapshot) if is_rule(snapshot, path)}
        paths = rules.difference(snapshot.pinned_paths())
        if not paths:
            exception = ", apart from pinned ones" if rules else ""
            yield Diagnosis("cues", "ok", f"{bundle.name}: no rule or short note is without cues{exception}.")
            continue
        message = f"{bundle.name}: {len(paths):,} of {len(snapshot.notes):,} notes lack cues and are rules or short."
        if lapsed := sum(snapshot.notes[path].lapsed for path in paths):
            message += f" For {lapsed:,} of them the cues have lapsed, since the note changed much."
        first_step = "" if bundle.writable or bundle.cue_file else "Make a trusted workspace to keep them in. "
        yield Diagnosis("cues", "advice", message, f"{first_step}Run: sidecar cues --bundle {bundle.name}")
    if unused:
        listed = ", ".join(sorted(unused)[:_MOST_LISTED])
        message = f"The cue files have entries for no note of a read-only bundle ({len(unused):,}): {listed}."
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
        message = "No engine is set up, so learn finds only plain orders in English, and improve revises nothing."
        yield Diagnosis("engines", "advice", message, "Let your agent be one, as with: sidecar engine add claude-code")
    remedy = "Start it, or correct its settings."
    for name, settings in config.settings.engines.items():
        try:
            Engine(name, settings, config.environ).rehearse(caller)
        except Refusal as refusal:
            yield Diagnosis("engines", "problem", refusal.message, remedy)
        else:
            yield Diagnosis("engines", "ok", f"The engine {name} answers.")
    try:
        Engine.chosen(config.settings, config.environ)
    except Refusal as refusal:
        yield Diagnosis("engines", "problem", refusal.message, remedy)


def _tasks(library: Library, state: State) -> Iterator[Diagnosis]:
    tasks = state.tasks.find()
    last_runs = [run for task in tasks for run in state.tasks.runs(task.name, 1)]
    improved = {_target(task, library.config) for task in tasks if task.method == "improve/run"}
    for bundle in library.bundles:
        if bundle.writable and bundle.key not in improved:
            remedy = f"Run: sidecar task add NAME --preset improve --bundle {bundle.name}"
            yield Diagnosis("tasks", "advice", f"No task improves {bundle.name}.", remedy)
    yesterday = clock.timestamp(library.clock() - clock.DAY)
    for task in tasks:
        if task.next_run < yesterday:
            message = f"{task.name} has been due since {task.next_run}."
            yield Diagnosis("tasks", "problem", message, "Run: sidecar task install")
    for run in last_runs:
        if run.outcome == "failed":
            remedy = f"Mend that, then: sidecar task run {run.name}"
            yield Diagnosis("tasks", "problem", f"{run.name} failed: {run.summary}", remedy)


def _target(task: Task, config: Config) -> str | None:
    """Return the key of the bundle that a task improves, by the settings of its own workspace."""
    bundles = Bundles(load.load(Path(task.workspace), config.environ))
    try:
        return bundles.write_target(task.params.get("bundle")).key
    except Refusal:
        return None


def _history(config: Config) -> Iterator[Diagnosis]:
    archive = Archive.of(config)
    if not archive.exists():
        return
    try:
        is_searchable = history_index.view_of(archive).is_whole
    except Damaged:
        is_searchable = False
    if not is_searchable:
        message = f"The index in {archive.folder} is unfinished or damaged."
        yield Diagnosis("history", "advice", message, "Unless a sync is running, run: sidecar history sync")
        return
    catalog = archive.catalog()
    counts = f"{len(catalog.counted_exchanges()):,} session(s) and {catalog.commit_count:,} commit(s)"
    yield Diagnosis("history", "ok", f"{counts} are kept in {archive.folder}.")


def _disk(config: Config) -> Iterator[Diagnosis]:
    used = ", ".join(f"{name} {size / 1e6:,.1f} MB" for name, size in pruning.disk_use(config.places).items())
    yield Diagnosis("disk", "ok", f"In use: {used}.")


def _other_stores(library: Library) -> Iterator[Diagnosis]:
    config = library.config
    for description, folders in _folders_of_other_tools(config).items():
        addable = [folder for folder in folders if _could_be_a_bundle(library, folder)]
        for folder in addable[:_MOST_LISTED]:
            remedy = f"Run: sidecar bundle add {shlex.quote(str(folder))}"
            yield Diagnosis("other stores", "advice", f"{description} in {folder} could be a bundle.", remedy)
    if not config.trust_warning:
        for unused in unused_folders(library)[:_MOST_LISTED]:
            remedy = f"Run: sidecar bundle add {shlex.quote(str(config.root / unused.path))} --read-only"
            yield Diagnosis("other stores", "advice", f"{unused.description} could be a bundle.", remedy)
    legacy = Store(config)
    if legacy.read().strip():
        message = f"{legacy.path} is a deprecated store."
        yield Diagnosis("other stores", "advice", message, "Run: sidecar legacy migrate --dry-run")


def _folders_of_other_tools(config: Config) -> dict[str, list[Path]]:
    """Return the folders where other tools keep notes, under a description of each kind."""
    home = config.places.home
    root = config.root
    claude = Path(config.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    gptme = config.places.config.parent.parent / "gptme"
    this_project_first = sorted(claude.glob("projects/*/memory"), key=lambda folder: root.name not in str(folder))
    return {
        "Claude Code's memory": this_project_first,
        "Agent Skills": [claude / "skills", home / ".agents/skills", root / ".claude/skills", root / ".agents/skills"],
        "gptme's memory and lessons": [gptme / "memory", gptme / "lessons", root / "memory", root / "lessons"],
        "An akm bundle": [home / "akm", root / ".akm"],
    }


def _could_be_a_bundle(library: Library, folder: Path) -> bool:
    """Whether the folder holds notes, and lies in no bundle."""
    if any(folder.resolve().is_relative_to(bundle.location) for bundle in library.bundles):
        return False
    return folder.is_dir() and bool(scan(folder).stamps)
