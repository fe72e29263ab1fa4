"""A proposal as text for a person: a few lines that say what it is, and then its diff."""

from sidecar import text
from sidecar.review import diff
from sidecar.review.kinds import CueEntryUpdate, NoteRetirement, ProposalKind
from sidecar.review.queue import short


def describe(kind: ProposalKind) -> str:
    """Return a proposal's diff as a person reads it."""
    proposal = kind.proposal
    before = kind.before()
    lines = [f"proposal {short(proposal)} ({proposal.kind}: {kind.ref})"]
    match kind:
        case CueEntryUpdate():
            lines.append("note: The note is read-only, so this changes its entry in the workspace's cue files.")
            lines += _reason_lines(kind)
            lines += [f"--- a/{kind.path_in_workspace}", f"+++ b/{kind.path_in_workspace}"]
        case NoteRetirement():
            lines += _retirement_lines(kind)
        case _:
            old_name = "/dev/null" if before is None else f"a/{proposal.path}"
            lines += _reason_lines(kind)
            lines += [f"--- {old_name}", f"+++ b/{proposal.path}"]
    return text.visible("\n".join(lines) + "\n") + diff.readable(before, kind.after())


def _retirement_lines(kind: NoteRetirement) -> list[str]:
    """Return the lines that say that it is a retirement. As a plain diff it would look like a file being emptied."""
    retiring = kind.retiring
    lines = []
    successor = "none"
    if retiring.successor_path:
        successor = kind.bundle.ref(retiring.successor_path)
        cosine = "" if retiring.cosine is None else f" (cosine {retiring.cosine:.2f})"
        lines.append(f"verdict: {retiring.judge_label or 'not judged'}{cosine}")
    lines += _reason_lines(kind)
    if retiring.continuity_risk:
        lines.append(f"continuity risk: past prompts that got this note would not find {successor}")
    lines.append(f"note: {diff.RETIREMENT_NOTE}")
    lines.append(f"--- a/{kind.proposal.path}")
    lines.append(f"+++ /dev/null (retired: archived; successor {successor})")
    return lines


def _reason_lines(kind: ProposalKind) -> list[str]:
    """Return the reason, if there is one, on a single line so that it cannot pose as a hunk."""
    reason = kind.proposal.reason
    return [f"reason: {' '.join(reason.split())}"] if reason else []
