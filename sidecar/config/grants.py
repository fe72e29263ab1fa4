"""How much of what a workspace's file asks for the user has already trusted.

Trust is bound to what the file grants, and not to its text. What was trusted goes on, a narrowing holds at once,
and only a new or wider grant waits.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from sidecar.config.settings import Eagerness, Injection, Settings
from sidecar.record import Record

Layer = dict[str, Any]
"""One source of settings as plain data, with its paths made absolute."""

_NEVER_SCANNED = re.compile(r"(?i)(?:^|/)(?:\.|(?:node_modules|env|secrets)(?:/|$))")


class Granted(Record):
    layer: Layer
    """What takes effect."""
    untrusted_bundles: set[str]
    """Those of `layer` that may only be searched."""
    waiting: list[str]
    """Each grant that awaits trust, in words."""


def granted(asked: Layer, trusted: Sequence[Layer], root: Path) -> Granted:
    """`trusted` holds the versions of the file that the user has trusted, the newest first."""
    found = Granted({"bundles": {}}, set(), [])
    for name, bundle in asked["bundles"].items():
        cuts = (_cut_to(bundle, version, asked) for version in trusted)
        covered = [each for each in cuts if each is not None]
        if covered:
            kept = found.layer["bundles"][name] = bundle if bundle in covered else covered[0]
            changed = [key for key in kept | bundle if kept.get(key) != bundle.get(key)]
            found.waiting.extend(f"a {'new' if key == 'id' else 'wider'} `bundles.{name}.{key}`" for key in changed)
        elif last := _earlier_commit(name, bundle, trusted):
            found.layer["bundles"][name] = last
            found.waiting.append(f"another commit of `{name}`")
        else:
            found.waiting.append(f"the bundle `{name}`")
            if Path(bundle["path"]).is_relative_to(root) and "git" not in bundle:
                found.layer["bundles"][name] = {key: value for key, value in bundle.items() if key != "id"}
                found.untrusted_bundles.add(name)
    for key, value in asked.items():
        if key != "bundles":
            earlier = [version.get(key) for version in trusted]
            kept = value if any(_is_within(key, value, each) for each in earlier) else _fallback(key, value, earlier)
            if kept != value:
                found.waiting.append(f"`{key}`")
            if kept is not None:
                found.layer[key] = kept
    return found


def in_words(asked: Settings) -> Iterator[str]:
    """What a workspace's file grants once it is trusted."""
    for name, each in asked.bundles.items():
        where = f"{each.git} at {(each.rev or '')[:12]}" if each.git else each.path
        may = (
            "can be searched" if each.delivery == "explicit" else "reach your agents' prompts and can stop their calls"
        )
        yield f"The notes in {where} ({name}) {may}.{' Accepted proposals are written there.' if each.writable else ''}"
        if each.id:
            yield f"{name} joins your team's queue if you list {each.id}."
    if target := asked.default_write_target or asked.default_bundle:
        yield f"New notes go to {target}."
    if asked.secrets.allow:
        yield f"{len(asked.secrets.allow)} text(s) that look like credentials are let through."
    if asked.injection.eagerness != "normal":
        yield f"Eagerness is {asked.injection.eagerness}."
    if asked.injection.leads != Injection().leads:
        yield f"A prompt gets at most {asked.injection.leads} lead(s)."


def _earlier_commit(name: str, bundle: Layer, trusted: Sequence[Layer]) -> Layer | None:
    """A bundle from git as it was last trusted, which serves while its new commit waits."""
    olds = (version["bundles"].get(name, {}) for version in trusted)
    return next((old for old in olds if "git" in bundle and old.get("git") == bundle["git"]), None)


def _cut_to(bundle: Layer, version: Layer, asked: Layer) -> Layer | None:
    """The bundle with no more rights than one trusted version gave its folder. None if that gave it none."""
    path = Path(bundle["path"])
    holders = [each for each in version["bundles"].values() if path.is_relative_to(each["path"])]
    if not (old := max(holders, key=lambda each: len(each["path"]), default=None)):
        return None
    inside = path.relative_to(old["path"]).as_posix()
    if inside != "." and (old.get("exclude") or _NEVER_SCANNED.search(inside)):
        return None
    cut = dict(bundle)
    if "id" in bundle and (bundle["id"] != old.get("id") or inside != "."):  # it would join a team's queue
        del cut["id"]
        cut |= {"id": old["id"]} if "id" in old and inside == "." else {}
    if not old.get("writable", True) and bundle.get("writable", True):
        cut["writable"] = False
    if old.get("delivery") == "explicit":
        cut["delivery"] = "explicit"
    # A restricted bundle inside this one kept its notes from this one's rights.
    gone = (
        each
        for each in version["bundles"].values()
        if not any(each["path"] == b["path"] for b in asked["bundles"].values())
    )
    inner = [Path(each["path"]) for each in gone if each is not old and _restricts(each, bundle)]
    needed = [
        *old.get("exclude", ()),
        *(f"/{e.relative_to(path).as_posix()}/" for e in inner if e.is_relative_to(path)),
    ]
    own = bundle.get("exclude", [])
    if not set(needed) <= set(own) or (own != needed and needed and any(each.startswith("!") for each in own)):
        cut["exclude"] = [*own, *needed]
    return cut


def _restricts(inner: Layer, outer: Layer) -> bool:
    is_read_only = not inner.get("writable", True) and outer.get("writable", True)
    return bool(inner.get("delivery") == "explicit" or inner.get("exclude") or is_read_only)


def _is_within(key: str, value: Any, old: Any) -> bool:
    if key == "secrets":
        return set(value.get("allow", ())) <= set((old or {}).get("allow", ()))
    if key == "injection":
        usual_leads = Injection().leads
        if value.get("leads", usual_leads) > (old or {}).get("leads", usual_leads):
            return False
        levels = get_args(Eagerness)
        return levels.index(value.get("eagerness", "normal")) <= levels.index((old or {}).get("eagerness", "normal"))
    return bool(value == old or (key == "semantic" and not value.get("enabled", False)))


def _fallback(key: str, value: Any, earlier: list[Any]) -> Any:
    """What holds while a key's new value waits."""
    if key == "secrets" and earlier:
        allowed = {each for old in earlier for each in (old or {}).get("allow", ())}
        return {"allow": [each for each in value["allow"] if each in allowed]}
    return earlier[0] if earlier and key in ("injection", "semantic") else None
