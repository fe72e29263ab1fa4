"""The hook with no server to ask. It catches up for as long as it may, and answers from what is indexed by then."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidecar import files, locks
from sidecar.agents import known
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.config.workspace import NOT_TRUSTED
from sidecar.errors import Refusal
from sidecar.notes.prescan import start_prescan

if TYPE_CHECKING:
    from sidecar.recall.library import Library

# Each step ends this many seconds before the answer is due.
_WAIT_FOR_MODEL_TURN = 2.5
_INDEX = 1.6
_WAIT_FOR_MODEL = 1.2
_WAIT_FOR_COMMIT = 0.7


def answer_here(
    raw: dict[str, Any], expires: float, set_notice: Callable[[str], None]
) -> tuple[str, Callable[[], None] | None]:
    """Return what to print, and what to do before exiting.

    `set_notice` takes what the person is to be told should time run out.
    """
    config = load.load(Path(raw["event"]["cwd"]), os.environ)
    if raw["event"]["kind"] == "start" and config.workspace and not config.trusted:
        notice = f"Knowledge Sidecar: {NOT_TRUSTED}."
        set_notice(notice)
        if _has_nothing_else_to_say(config):
            reply = known.by_dialect(raw["event"]["agent"]).reply(raw["event"]["name"], "", None, "", notice)
            return json.dumps(reply) if reply else "", None
    return _answer_with_the_core(config, raw, expires)


def _answer_with_the_core(config: Config, raw: dict[str, Any], expires: float) -> tuple[str, Callable[[], None]]:
    kind = raw["event"]["kind"]
    needs_fresh_index = kind in ("start", "subagent", "prompt")
    turn = ExitStack()
    is_first = needs_fresh_index and _take_turn(config, turn, 0)
    if is_first:
        start_prescan(config)
    # These imports run beside the scan.
    from sidecar.agents import answer
    from sidecar.api.service import Service

    request = answer.decode(json.dumps(raw | {"expires": expires}).encode())
    service = Service(config)
    due = time.monotonic() + expires - time.time()
    indexing = None
    if needs_fresh_index:
        indexing = _catch_up(service.library, due, turn, is_first, with_model=kind == "prompt")
    if raw.get("isListed"):
        for index in service.library.indexes.values():
            index.adopt()  # the list of triggers is current, and so the index is

    def finish() -> None:
        if kind in ("start", "forget"):
            from sidecar.history import upkeep

            upkeep.start_detached(config)
        if indexing:
            indexing.join(due - time.monotonic())  # a commit that is cut off would be lost
            service.publish_actions()
        if kind == "start" and time.monotonic() < due - _WAIT_FOR_MODEL_TURN:
            from sidecar import pruning

            _start(lambda: pruning.prune_if_due(config, service.state)).join(1)
        for index in service.library.indexes.values():
            index.close()
        service.state.close()

    return answer.answer(service, request), finish


def _has_nothing_else_to_say(config: Config) -> bool:
    """Whether an untrusted workspace's start needs no more work: there is no other note, state, plugin or problem."""
    bundles = config.settings.bundles
    trusted_folders = [Path(bundles[name].path) for name in bundles.keys() - config.untrusted_bundles]
    has_notes = any(any(folder.glob("*")) for folder in trusted_folders)
    has_state = any((config.places.data / name).exists() for name in ("state.db", "history"))
    has_problems = any(not problem.awaits_trust for problem in config.problems)
    may_have_plugins = config.settings.hooks.allowlist is not None
    return not (has_notes or has_state or has_problems or may_have_plugins or config.settings.queue.ids)


def _catch_up(library: "Library", due: float, turn: ExitStack, is_first: bool, with_model: bool) -> threading.Thread:
    """Start indexing, load what ranking needs meanwhile, and return the indexing thread, which may still run."""
    for index in library.indexes.values():
        index.expect_scan(by=due - _WAIT_FOR_COMMIT)
    indexing = _start(lambda: _index_all(library, due, turn, is_first))
    model = None
    if with_model and library.semantic.has_model():
        model = _start(lambda: _load_model(library, due))
    library.load_weights()
    if model:
        model.join(due - _WAIT_FOR_MODEL - time.monotonic())
        if model.is_alive():
            library.semantic.switch_off()
    return indexing


def _index_all(library: "Library", due: float, turn: ExitStack, is_first: bool) -> None:
    """Refresh every index, unless another hook has just scanned and its result can be taken over."""
    with turn:
        was_scanned = not is_first and _take_turn(library.config, turn, due - _INDEX - time.monotonic())
        for index in library.indexes.values():
            try:
                is_adopted = not is_first and index.adopt()
                if not (is_adopted and was_scanned):
                    index.refresh(until=due - _INDEX)
            except (OSError, Refusal) as error:
                index.fail(str(error))


def _load_model(library: "Library", due: float) -> None:
    """Load the embedding model, and embed the few notes that lack vectors.

    Loading takes a core for half a second, so of many hooks at once only a few do, and the rest go by words.
    """
    most_at_once = max((os.cpu_count() or 1) // 2, 1)
    lock_file = library.config.places.cache / f"model-{os.getpid() % most_at_once}.lock"
    with ExitStack() as held:
        try:
            held.enter_context(locks.lock(lock_file, due - _WAIT_FOR_MODEL_TURN - time.monotonic()))
        except Refusal:
            library.semantic.switch_off()
        except OSError:
            pass  # in a read-only cache nobody takes turns
        library.semantic.embeddings()
    with suppress(Exception):  # the request will meet the fault and report it
        library.semantic.embed(library.snapshots(), only_few=True)


def _take_turn(config: Config, turn: ExitStack, timeout: float) -> bool:
    """Take the turn to scan, and return False if another hook still has it.

    Of many hooks at once, one scans and the rest use its result.
    """
    folders = repr([(bundle.path, bundle.exclude) for bundle in config.settings.bundles.values()])
    try:
        turn.enter_context(locks.lock(config.places.cache / "scans" / files.folder_name(folders), timeout))
    except Refusal:
        return False
    except OSError:
        pass  # in a read-only cache nobody takes turns
    return True


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
