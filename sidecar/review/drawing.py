"""A proposal's diff as a person reads it.

A retirement is drawn as one. Shown as a plain diff, it looks like a file replaced by nothing, and gets rejected.
"""

from sidecar import text
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.notes.bundles import Bundle
from sidecar.review import diff, filing
from sidecar.review.queue import short
from sidecar.state.proposals import StoredProposal

RETIREMENT_NOTE = "Accepting archives the file inside its bundle, and reverting restores it byte for byte."


def drawn(bundle: Bundle, proposal: StoredProposal, before: bytes | None, after: bytes | None) -> str:
    head = [f"proposal {short(proposal)} ({proposal.kind}: {bundle.ref(proposal.path)})"]
    old, new = "/dev/null" if before is None else f"a/{proposal.path}", f"b/{proposal.path}"
    if filing.is_filing(proposal):
        head.append("note: The note is read-only, so this changes its entry in the workspace's cue file.")
        old, new = f"a/{CUE_FILE_NAME}", f"b/{CUE_FILE_NAME}"
    if retiring := proposal.retirement:
        successor = bundle.ref(retiring.successor_path)
        cosine = "" if retiring.cosine is None else f" (cosine {retiring.cosine:.2f})"
        head.append(f"verdict: {retiring.judge_label or 'not judged'}{cosine}")
        new = f"/dev/null (retired: archived; successor {successor})"
    if proposal.reason:
        head.append(f"reason: {' '.join(proposal.reason.split())}")  # on one line, so it cannot pose as a hunk
    if retiring and retiring.continuity_risk:
        head.append(f"continuity risk: past prompts that got this note would not find {successor}")
    if retiring:
        head.append(f"note: {RETIREMENT_NOTE}")
    return text.visible("\n".join([*head, f"--- {old}", f"+++ {new}", ""])) + diff.readable(before, after)
