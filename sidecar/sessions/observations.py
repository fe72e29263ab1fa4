"""What a tool saw, and how it differs from what the session saw last. Nothing here touches the disk."""

import hashlib
import threading
from collections import OrderedDict
from typing import Any

import msgspec

from sidecar.record import Record

_MOST_SESSIONS = 256
_MOST_BYTES = 16 * 1024 * 1024
_BYTES_A_NODE = 150  # beside its ref

Baseline = dict[str | int, bytes]
"""A digest of each ref's nodes."""


class NodeDiff(Record):
    added: list[str | int]
    removed: list[str | int]
    unchanged: int


class Observation(Record):
    """Each node has a `ref`. With a `diff`, `nodes` holds only those that are new or changed."""

    nodes: list[dict[str, Any]]
    state: Any = None
    diff: NodeDiff | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(node.get("ref"), str | int) for node in self.nodes):
            raise ValueError("Every node needs a `ref`")


def empty_observation() -> Observation:
    """Return an observation with no nodes."""
    return Observation(nodes=[])


class Baselines:
    """Each session's last observation. The least recently used go first, and their sessions get a whole one next."""

    def __init__(self) -> None:
        self._by_session: OrderedDict[str, tuple[Baseline, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def advance(self, session: str, observation: Observation) -> Observation:
        """Make `observation` the session's baseline, and return it as it differs from the last."""
        baseline = _baseline(observation)
        last = self.forget(session)
        self._remember(session, baseline)
        changed = [node for node in observation.nodes if last.get(node["ref"]) != baseline[node["ref"]]]
        if len(changed) == len(observation.nodes):
            return Observation(nodes=observation.nodes, state=observation.state)
        diff = NodeDiff(
            added=[ref for ref in baseline if ref not in last],
            removed=[ref for ref in last if ref not in baseline],
            unchanged=len(observation.nodes) - len(changed),
        )
        return Observation(nodes=changed, state=observation.state, diff=diff)

    def forget(self, session: str) -> Baseline:
        """Drop the session's baseline and return it. It is empty if the session had none."""
        with self._lock:
            last, size = self._by_session.pop(session, ({}, 0))
            self._bytes -= size
            return last

    def _remember(self, session: str, baseline: Baseline) -> None:
        """Keep a baseline unless it alone is too large, and drop the oldest ones until all fit."""
        size = len(session) + sum(_BYTES_A_NODE + len(str(ref)) for ref in baseline)
        with self._lock:
            if size <= _MOST_BYTES:
                self._by_session[session] = (baseline, size)
                self._bytes += size
            while len(self._by_session) > _MOST_SESSIONS or self._bytes > _MOST_BYTES:
                _, (_, oldest_size) = self._by_session.popitem(last=False)
                self._bytes -= oldest_size


def _baseline(observation: Observation) -> Baseline:
    digests: Baseline = {}
    for node in observation.nodes:  # nodes that share a ref change together
        encoded = digests.get(node["ref"], b"") + msgspec.json.encode(node, order="sorted")
        digests[node["ref"]] = hashlib.blake2b(encoded, digest_size=12).digest()
    return digests
