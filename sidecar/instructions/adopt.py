"""Turning the prohibitions in instruction files into proposed guards. The files themselves are only read."""

from collections.abc import Iterable, Iterator, Sequence

from sidecar import text
from sidecar.actions import new_triggers
from sidecar.actions.matching import Action
from sidecar.actions.new_triggers import NewTriggers
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.errors import InvalidParams, Refusal
from sidecar.history.transcripts.reading import SkippedInput, Turn
from sidecar.instructions import adopt_rules
from sidecar.instructions.files import InstructionFile
from sidecar.instructions.findings import line_at
from sidecar.learn import findings
from sidecar.learn.findings import Finding, Findings
from sidecar.notes import frontmatter, globs, note, scopes
from sidecar.notes.bundles import Bundle
from sidecar.notes.note import Guard
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import memories, submissions
from sidecar.review.guard_cases import GENERATOR
from sidecar.review.queue import Queue, short
from sidecar.review.submissions import Submission
from sidecar.state import origins
from sidecar.state.lessons import Lesson

_MOST_CHARS_A_CALL = 12_000


class AdoptedGuard(Record):
    """A guard that was proposed, or that a dry run would propose, with the words that it came from."""

    ref: str
    path: str
    line: int
    quote: str
    guard: Guard
    commands: tuple[str, ...]
    paths: tuple[str, ...]


class _Rule(Record):
    """A lesson that can be enforced, with the place of its quote."""

    lesson: Lesson
    file: InstructionFile
    line: int


class _Known(Record):
    """Commands and globs that need no new proposal, and why."""

    why: str
    commands: Sequence[str]
    paths: Sequence[str]
    will_guard: bool
    """Whether they are in force or may soon be. Only then do they also settle what is narrower."""

    def has_command(self, command: str) -> bool:
        action = Action(command, files=(), writes=False, cwd="", root="")
        return command in self.commands or (self.will_guard and bool(action.match(self.commands, paths=())))

    def has_path(self, glob: str) -> bool:
        # The glob is matched as if it were a path, in which `**` would pass for a single folder.
        samples = (glob, glob.replace("**", "*/*"))
        return glob in self.paths or (self.will_guard and all(globs.matches(self.paths, path) for path in samples))


def passages(file: InstructionFile) -> Iterator[str]:
    """Yield a file's text in parts that a small model can read at once, cut between paragraphs where that can be."""
    rest = file.text
    while rest.strip():
        end = _MOST_CHARS_A_CALL
        if len(rest) > end:
            breaks = (rest.rfind(gap, end // 2, end) for gap in ("\n#", "\n\n", "\n"))
            end = next((at for at in breaks if at > 0), end)
        yield rest[:end]
        rest = rest[end:]


class Adoption:
    """One run: it gathers rules from their readers, and then proposes those that are new."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, files: Sequence[InstructionFile]) -> None:
        self._library = library
        self._queue = queue
        self._bundle = bundle
        self._files = {file.path: file for file in files}
        self._rules: list[_Rule] = []
        self.guards: list[AdoptedGuard] = []
        self.proposals: list[str] = []
        self.skipped: list[SkippedInput] = []
        self.warnings: list[str] = []

    def use_rules(self, file: InstructionFile) -> None:
        """Take a file's plain prohibitions of commands."""
        for found in adopt_rules.prohibitions(file.text):
            self._take(found, [file], quoted_from=found.paragraph_start)

    def use_engine(self, engine: CachedEngine, file: InstructionFile) -> None:
        """Have the engine read a file. If it cannot read all of it, the rules read the file too."""
        for passage in passages(file):
            shown = {"id": 0, "path": file.path, "folder": file.folder, "text": findings.without_credentials(passage)}
            try:
                reply = engine.ask("adopt", file.path, {"files": [shown]}, Findings)
            except Skip as skip:
                cause = skip.detail or skip.reason.replace("_", " ")
                self.warnings.append(f"The engine did not read all of {file.path}, so the rules read it: {cause}")
                self.use_rules(file)
                return
            for found in reply.lessons:
                self._take(found, [file])

    def use_lessons(self, lessons: Iterable[object]) -> None:
        """Take what an agent found in the files."""
        for given in lessons:
            try:
                self._take(findings.finding_from(given), list(self._files.values()))
            except Refusal as refusal:
                self.skipped.append(SkippedInput(refusal.message))

    def propose(self, *, is_dry: bool) -> None:
        """Queue a guard for each rule that names something new. A dry run makes the same checks, and stores nothing."""
        with self._queue.locked([] if is_dry else [self._bundle]):
            known = [*self._guards_in_force(), *self._earlier_proposals()]
            taken = {proposal.path for proposal in self._queue.find([self._bundle], statuses=["pending"])}
            for rule in self._rules:
                path = memories.free_path(self._bundle, rule.lesson.text, taken)
                guard = self._new_guard(rule, path, known)
                if guard and self._submit(rule.lesson, guard, is_dry):
                    taken.add(path)
                    why = f"is in the guard from {guard.path}:{guard.line}"
                    known.append(_Known(why=why, commands=guard.commands, paths=guard.paths, will_guard=True))

    def _take(self, found: Finding, files: Sequence[InstructionFile], quoted_from: int = 0) -> None:
        """Keep a finding that passes the validator and can be enforced. Name whatever is left out.

        Its quote is looked for from the offset `quoted_from` on.
        """
        turns = [_as_turn(file) for file in files]
        try:
            lesson = findings.validated(found, turns, if_unquoted="its quotes are not in the file")
        except Refusal as refusal:
            path = files[0].path if len(files) == 1 else None
            self.skipped.append(SkippedInput(findings.why_dropped(refusal, found, turns), path))
            return
        quote = lesson.evidence[0]
        file = self._files[quote.source]
        if not lesson.guard:
            reason = f"It forbids no command or file that a guard could match: {' '.join(lesson.text.split())}"
            self.skipped.append(SkippedInput(reason, file.path))
            return
        for entry in (*found.commands, *found.paths):
            if entry not in (*lesson.commands, *lesson.paths):
                reason = f"{entry!r} is left out: it is too broad, no fit for a guard, or one too many for its rule."
                self.skipped.append(SkippedInput(reason, file.path))
        line = line_at(file.text, file.text.find(quote.quote, quoted_from))
        self._rules.append(_Rule(lesson=lesson, file=file, line=line))

    def _new_guard(self, rule: _Rule, path: str, known: Sequence[_Known]) -> AdoptedGuard | None:
        """Return the guard for what is new in a rule, if anything is. The rest is named as skipped."""
        lesson = rule.lesson
        file = rule.file
        commands = []
        for command in lesson.commands:
            if settled := next((entry for entry in known if entry.has_command(command)), None):
                self.skipped.append(SkippedInput(f"`{command}` {settled.why}.", file.path))
            else:
                commands.append(command)
        paths = []
        for glob in lesson.paths:
            if settled := next((entry for entry in known if entry.has_path(glob)), None):
                self.skipped.append(SkippedInput(f"`{glob}` {settled.why}.", file.path))
            else:
                paths.append(glob)
        if not commands and not paths:
            return None
        return AdoptedGuard(
            ref=self._bundle.ref(path),
            path=file.path,
            line=rule.line,
            quote=" ".join(lesson.evidence[0].quote.split()),
            # A command is guarded in the whole repository, so a rule for a part of it only asks.
            guard="ask" if commands and _is_for_a_part(file) else "deny",
            commands=tuple(commands),
            paths=tuple(paths),
        )

    def _submit(self, lesson: Lesson, guard: AdoptedGuard, is_dry: bool) -> bool:
        """Propose a guard, and return whether that could be done."""
        origin = origins.AdoptedOrigin(commands=guard.commands, paths=guard.paths)
        try:
            submission = Submission(
                kind="create",
                ref=guard.ref,
                content=self._content(lesson, guard),
                reason=f"{guard.path}:{guard.line} says: {guard.quote}",
                generator=GENERATOR,
                origin=origins.to_stored(origin),
            )
            if is_dry:
                submissions.prepare(self._queue, submission)
            else:
                self.proposals.append(submissions.propose(self._queue, submission).id)
        except (InvalidParams, Refusal) as error:
            self.skipped.append(SkippedInput(f"Line {guard.line} gives no guard. {error}", guard.path))
            return False
        self.guards.append(guard)
        return True

    def _content(self, lesson: Lesson, guard: AdoptedGuard) -> str:
        """Return a guard's note. It has no cues, since the agent has the rule from its own file."""
        # The header comes first, so that a rule which starts like one stays text.
        content = f"---\ngenre: rule\n---\n{lesson.text}\n"
        triggers = NewTriggers(commands=guard.commands, paths=guard.paths, guard=guard.guard)
        content = new_triggers.added(content, triggers, self._queue.config.root, self._queue.settings.secrets.allow)
        content = frontmatter.with_key(content, "sources", [guard.path])
        content = frontmatter.with_key(content, "sourceQuotes", {guard.path: guard.quote})
        return memories.with_provenance(content, self._queue.timestamp(), GENERATOR, None)

    def _guards_in_force(self) -> Iterator[_Known]:
        for snapshot in self._library.snapshots():
            for path, facts in snapshot.facts.items():
                if facts.guard and not self._library.eligibility.delivery_reason(snapshot, path, facts):
                    why = f"is already guarded by {snapshot.bundle.ref(path)}"
                    yield _Known(why=why, commands=facts.commands, paths=facts.paths, will_guard=True)

    def _earlier_proposals(self) -> Iterator[_Known]:
        """Yield what earlier runs proposed, and any other guard that waits for review. What expired may come again."""
        for proposal in self._queue.find(self._queue.bundles, statuses=["pending", "accepted", "rejected", "reverted"]):
            is_pending = proposal.status == "pending"
            why = f"is in proposal {short(proposal)}, which {'is' if is_pending else 'was'} {proposal.status}"
            origin = origins.parse(proposal.origin)
            if isinstance(origin, origins.AdoptedOrigin):
                yield _Known(why=why, commands=origin.commands, paths=origin.paths, will_guard=is_pending)
            elif is_pending:
                header = frontmatter.parse(text.decode(self._queue.blob(proposal.content_hash) or b""))
                if header.text("guard"):
                    yield _Known(why=why, commands=note.commands(header), paths=scopes.paths(header), will_guard=True)


def _is_for_a_part(file: InstructionFile) -> bool:
    """Whether a file's rules hold only in its own folder, or only at the times when an agent loads it."""
    is_always_loaded = not file.loads or any(load.always for load in file.loads)
    return bool(file.folder) or not is_always_loaded


def _as_turn(file: InstructionFile) -> Turn:
    """Return a file as the validator takes a person's words."""
    return Turn(source=file.path, number=1, text=file.text, at=0, previous="", reply="", calls=(), interrupts=False)
