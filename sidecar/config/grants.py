"""How much of what a workspace's file asks for the user has already trusted.

Trust is bound to what the file grants, and not to its text. What was trusted goes on, a narrowing holds at once,
and only a new or wider grant waits.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import msgspec

from sidecar.config.settings import BundleSettings, Eagerness, InjectionSettings, Settings
from sidecar.patterns import lazy_pattern
from sidecar.record import Record

Layer = dict[str, Any]
"""One source of settings as plain data, with its paths made absolute."""

_NEVER_SCANNED = lazy_pattern(r"(?i)(?:^|/)(?:\.|(?:node_modules|env|secrets)(?:/|$))")


class Granted(Record):
    """The part of a workspace's file that takes effect, and the part that waits for trust."""

    layer: Layer
    """What takes effect."""
    untrusted_bundles: set[str]
    """Those of `layer` that may only be searched."""
    waiting: list[str]
    """Each grant that awaits trust, in words."""


def granted(asked: Layer, trusted: Sequence[Layer], root: Path) -> Granted:
    """Return how much of `asked` takes effect. `trusted` holds the trusted versions of the file, the newest first."""
    result = Granted(layer={"bundles": {}}, untrusted_bundles=set(), waiting=[])
    for name in asked["bundles"]:
        _grant_bundle(result, name, asked, trusted, root)
    for key, value in asked.items():
        if key != "bundles":
            _grant_key(result, key, value, trusted)
    return result


def _grant_bundle(result: Granted, name: str, asked: Layer, trusted: Sequence[Layer], root: Path) -> None:
    """Add to `result` as much of one bundle as has been trusted, and name the rest as waiting."""
    bundle = asked["bundles"][name]
    by_version = [_narrowed(bundle, version, asked) for version in trusted]
    allowed = [narrowed for narrowed in by_version if narrowed is not None]
    if allowed:
        kept = bundle if bundle in allowed else allowed[0]
        result.layer["bundles"][name] = kept
        for key in kept | bundle:
            if kept.get(key) != bundle.get(key):
                change = "new" if key == "id" else "wider"
                result.waiting.append(f"a {change} `bundles.{name}.{key}`")
    elif last_trusted := _earlier_commit(name, bundle, trusted):
        result.layer["bundles"][name] = last_trusted
        result.waiting.append(f"another commit of `{name}`")
    else:
        result.waiting.append(f"the bundle `{name}`")
        may_be_searched = Path(bundle["path"]).is_relative_to(root) and "git" not in bundle
        if may_be_searched:
            result.layer["bundles"][name] = {key: value for key, value in bundle.items() if key != "id"}
            result.untrusted_bundles.add(name)


def _grant_key(result: Granted, key: str, value: Any, trusted: Sequence[Layer]) -> None:
    """Add to `result` as much of one top-level key as has been trusted, and name it if more waits."""
    trusted_values = [version.get(key) for version in trusted]
    if any(_is_within(key, value, trusted_value) for trusted_value in trusted_values):
        kept = value
    else:
        kept = _value_while_waiting(key, value, trusted_values)
    if kept != value:
        result.waiting.append(f"`{key}`")
    if kept is not None:
        result.layer[key] = kept


def in_words(asked: Settings) -> Iterator[str]:
    """Yield a sentence for each thing that a workspace's file grants once it is trusted."""
    for name, bundle in asked.bundles.items():
        yield _bundle_in_words(name, bundle)
        if bundle.id:
            yield f"{name} joins your team's queue if you list {bundle.id}."
    if target := asked.default_write_target or asked.default_bundle:
        yield f"New notes go to {target}."
    if asked.secrets.allow:
        yield f"{len(asked.secrets.allow)} text(s) that look like credentials are let through."
    if asked.injection.eagerness != "normal":
        yield f"Eagerness is {asked.injection.eagerness}."
    if asked.injection.leads != InjectionSettings().leads:
        yield f"A prompt gets at most {asked.injection.leads} lead(s)."


def _bundle_in_words(name: str, bundle: BundleSettings) -> str:
    commit = (bundle.rev or "")[:12]
    where = f"{bundle.git} at {commit}" if bundle.git else bundle.path
    if bundle.delivery == "explicit":
        words = f"The notes in {where} ({name}) can be searched."
    else:
        words = f"The notes in {where} ({name}) reach your agents' prompts and can stop their calls."
    if bundle.writable:
        words += " Accepted proposals are written there."
    return words


def _earlier_commit(name: str, bundle: Layer, trusted: Sequence[Layer]) -> Layer | None:
    """Return a bundle from git as it was last trusted, which serves while its new commit waits."""
    if "git" not in bundle:
        return None
    for version in trusted:
        old: Layer = version["bundles"].get(name, {})
        if old.get("git") == bundle["git"]:
            return old
    return None


def _narrowed(bundle: Layer, version: Layer, asked: Layer) -> Layer | None:
    """Return the bundle with no more rights than one trusted version gave its folder, or None if that gave none."""
    path = Path(bundle["path"])
    holders = [holder for holder in version["bundles"].values() if path.is_relative_to(holder["path"])]
    if not holders:
        return None
    old = max(holders, key=lambda holder: len(holder["path"]))
    subfolder = path.relative_to(old["path"]).as_posix()
    is_same_folder = subfolder == "."
    may_have_been_left_out = old.get("exclude") or _NEVER_SCANNED.search(subfolder)
    if not is_same_folder and may_have_been_left_out:
        return None

    narrowed = dict(bundle)
    trusted_id = old.get("id") if is_same_folder else None
    if "id" in bundle and bundle["id"] != trusted_id:  # it would join a team's queue
        del narrowed["id"]
        if trusted_id:
            narrowed["id"] = trusted_id
    if _is_writable(bundle) and not _is_writable(old):
        narrowed["writable"] = False
    if old.get("delivery") == "explicit":
        narrowed["delivery"] = "explicit"
    own = bundle.get("exclude", [])
    needed = _needed_excludes(bundle, old, version, asked)
    if not _still_excludes(own, needed):
        narrowed["exclude"] = [*own, *needed]
    return narrowed


def _needed_excludes(bundle: Layer, old: Layer, version: Layer, asked: Layer) -> list[str]:
    """Return the patterns that `bundle` must exclude to reach no more notes than `old` did in the trusted version.

    A restricted bundle inside it kept its notes from the outer one's rights. If it is gone, its folder is excluded.
    """
    path = Path(bundle["path"])
    asked_paths = {other["path"] for other in asked["bundles"].values()}
    patterns = list(old.get("exclude", ()))
    for inner in version["bundles"].values():
        inner_path = Path(inner["path"])
        is_gone = inner is not old and inner["path"] not in asked_paths
        if is_gone and inner_path.is_relative_to(path) and _restricts(inner, bundle):
            patterns.append(f"/{inner_path.relative_to(path).as_posix()}/")
    return patterns


def _still_excludes(own: list[str], needed: list[str]) -> bool:
    """Whether the patterns `own` leave out all that `needed` does. A `!` pattern could take some of it back."""
    if not needed or own == needed:
        return True
    return set(needed) <= set(own) and not any(pattern.startswith("!") for pattern in own)


def _restricts(inner: Layer, outer: Layer) -> bool:
    """Whether a bundle holds its notes back in a way that the bundle around it may not."""
    is_read_only = _is_writable(outer) and not _is_writable(inner)
    return bool(inner.get("delivery") == "explicit" or inner.get("exclude") or is_read_only)


def _is_writable(bundle: Layer) -> bool:
    return bool(bundle.get("writable", True))


def _is_within(key: str, value: Any, trusted_value: Any) -> bool:
    """Whether a key's value grants no more than a value that was trusted, which is None if the key was absent."""
    if key == "secrets":
        return _allowed_secrets(value) <= _allowed_secrets(trusted_value)
    if key == "injection":
        asked = msgspec.convert(value, InjectionSettings)
        trusted = msgspec.convert(trusted_value or {}, InjectionSettings)
        levels = get_args(Eagerness)
        return asked.leads <= trusted.leads and levels.index(asked.eagerness) <= levels.index(trusted.eagerness)
    leaves_the_model_off = key == "semantic" and not value.get("enabled", False)
    return bool(value == trusted_value or leaves_the_model_off)


def _value_while_waiting(key: str, value: Any, trusted_values: list[Any]) -> Any:
    """Return what holds while a key's new value waits for trust, or None if the key is left out."""
    if not trusted_values:
        return None
    if key == "secrets":
        allowed = {secret for table in trusted_values for secret in _allowed_secrets(table)}
        return {"allow": [secret for secret in value["allow"] if secret in allowed]}
    if key in ("injection", "semantic"):
        return trusted_values[0]
    return None


def _allowed_secrets(table: Layer | None) -> set[str]:
    return set(table.get("allow", ())) if table else set()
