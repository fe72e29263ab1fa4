"""Finds a folder's place in git by reading git's files, which is much quicker than running git."""

import os
import re
from pathlib import Path


def checkout_of(folder: Path) -> Path | None:
    """Return the top of the git checkout that holds `folder`, if there is one."""
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)


def common_directory(checkout: Path) -> Path:
    """Return the git directory that all worktrees of a repository share."""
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
    """Return a name for a real folder that is the same in every worktree of one repository."""
    if checkout := checkout_of(folder):
        return f"{common_directory(checkout)}:{folder.relative_to(checkout).as_posix()}"
    return str(folder)


def home_of(folder: Path) -> Path:
    """Return where a folder lies in its repository's main checkout, if it is in a worktree."""
    checkout = checkout_of(folder)
    return common_directory(checkout).parent / folder.relative_to(checkout) if checkout else folder


def worktrees_of(folder: Path) -> list[Path]:
    """Return the folder, and the same folder in each other checkout of its repository."""
    found = [folder]
    if checkout := checkout_of(folder):
        has_main_checkout = common_directory(checkout).name == ".git"  # a bare repository has none
        if has_main_checkout:
            found.append(home_of(folder))
        for pointer in common_directory(checkout).glob("worktrees/*/gitdir"):
            worktree = (pointer.parent / _read(pointer)).resolve().parent
            found.append(worktree / folder.relative_to(checkout))
    return list(dict.fromkeys(found))


def remotes_of(checkout: Path) -> list[str]:
    """Return the plain address of a checkout's `origin`, if it has one. Any other folder has none."""
    try:
        settings = _read(common_directory(checkout) / "config")
    except OSError:
        return []
    addresses = re.findall(r'(?m)^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S.*)', settings)
    return [plain_address(address) for address in addresses]


def plain_address(address: str) -> str:
    """Return a remote's host and path, which are the same whether it is reached by SSH or by HTTPS."""
    bare = re.sub(r"^(?:\w+://)?(?:[^@/]+@)?", "", address.strip().strip('"'))
    return bare.replace(":", "/").rstrip("/").removesuffix(".git").lower()


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip()
