"""Finds a folder's place in git by reading git's files, which is much quicker than running git."""

import os
from pathlib import Path


def checkout_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def common_directory(checkout: Path) -> Path:
    """The git directory that all worktrees of a repository share."""
    marker = checkout / ".git"
    try:
        own = (checkout / _read(marker).removeprefix("gitdir:").strip()).resolve()
        # A `.git` file can be planted, so it counts only where the repository points back at it.
        if (own / _read(own / "gitdir")).resolve() == marker:
            return (own / _read(own / "commondir")).resolve()
    except (OSError, ValueError):
        pass
    return marker


def identity(folder: Path) -> str:
    """Names a real folder, alike in every worktree of one repository."""
    if checkout := checkout_of(folder):
        return f"{common_directory(checkout)}:{folder.relative_to(checkout).as_posix()}"
    return str(folder)


def home_of(folder: Path) -> Path:
    """Where a folder lies in its repository's main checkout, if it is in a worktree."""
    checkout = checkout_of(folder)
    return common_directory(checkout).parent / folder.relative_to(checkout) if checkout else folder


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip()


def worktrees_of(folder: Path) -> list[Path]:
    """The folder, and its like in each other checkout of its repository."""
    found = [folder, home_of(folder)]
    if checkout := checkout_of(folder):
        for mark in common_directory(checkout).glob("worktrees/*/gitdir"):
            found.append((mark.parent / _read(mark)).resolve().parent / folder.relative_to(checkout))
    return list(dict.fromkeys(found))
