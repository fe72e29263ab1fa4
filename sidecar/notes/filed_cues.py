"""Where a workspace files the cues of notes in read-only bundles.

Each note has a file of its own in the folder `sidecar.cues`, so that git merges changes to different notes without
help. An entry may also stand in `sidecar.cues.toml`, which is called the common file, and is then changed there.
"""

import os
import re
from pathlib import Path

from sidecar import files
from sidecar.config.workspace import CUE_FILE_NAME, CUE_FOLDER_NAME
from sidecar.notes import cue_file
from sidecar.notes.cue_file import CueEntry
from sidecar.record import Record

_MOST_READABLE_CHARS = 120


class FiledCues(Record):
    """What all the cue files of a workspace say."""

    entries: dict[str, CueEntry]
    """By ref."""
    problems: list[str]


def load(common_file: Path | None) -> FiledCues:
    """Return the entries of a workspace. It never fails: whatever does not count is among the `problems`."""
    if not common_file:
        return FiledCues(entries={}, problems=[])
    common = cue_file.load(common_file)
    found = FiledCues(entries=dict(common.entries), problems=list(common.problems))
    folder = common_file.with_name(CUE_FOLDER_NAME)
    try:
        names = _names_in(folder)
    except OSError as error:
        found.problems.append(f"{folder} cannot be read: {error.strerror}.")
        return found
    for name in names:
        file = folder / name
        own = cue_file.load(file)
        found.problems.extend(own.problems)
        for ref, entry in own.entries.items():
            if name != _file_name(ref):
                found.problems.append(f"{file}: the entry for {ref} is ignored. It belongs in {_file_name(ref)}.")
                continue
            if ref in common.entries:
                found.problems.append(f"{common_file}: the entry for {ref} is ignored, since {file} has one.")
            found.entries[ref] = entry
    return found


def all_files(common_file: Path) -> list[Path]:
    """Return the common file, which may not exist, and the notes' own files."""
    folder = common_file.with_name(CUE_FOLDER_NAME)
    try:
        return [common_file, *(folder / name for name in _names_in(folder))]
    except OSError:  # `load` names the cause
        return [common_file]


def is_cue_file(path: str) -> bool:
    """Whether a path or a URI, with forward slashes, ends as that of a cue file does."""
    folder, _, name = path.rpartition("/")
    is_in_cue_folder = folder.rpartition("/")[2] == CUE_FOLDER_NAME
    return name == CUE_FILE_NAME or (is_in_cue_folder and name.endswith(".toml"))


def file_for(common_file: Path, ref: str) -> Path:
    """Return the file that holds a note's entry, or that is to hold its first."""
    own_file = common_file.with_name(CUE_FOLDER_NAME) / _file_name(ref)
    if ref in cue_file.load(common_file).entries and ref not in cue_file.load(own_file).entries:
        return common_file
    return own_file


def _file_name(ref: str) -> str:
    """Return the name of a note's own file, such as `docs+ops+deploy.toml` for docs//ops/deploy.

    There are no subfolders, which a project's .gitignore could match. A ref that not every disk could spell gets a
    hash. The names are committed, so the method must never change.
    """
    path = ref.replace("//", "/", 1)
    readable = re.sub(r"[^A-Za-z0-9_./-]", "_", path)[:_MOST_READABLE_CHARS]
    mark = "" if readable == path else f"={files.digest(ref.encode())[:12]}"
    return f"{readable.replace('/', '+')}{mark}.toml"


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(".toml"))
    except FileNotFoundError:
        return []
