"""What the archive keeps of a conversation: prompts, prose, commands, names of files and failures."""

import re

from msgspec.structs import replace

from sidecar.history.records import Exchange, Failure
from sidecar.history.transcripts import streams
from sidecar.history.transcripts.conversation import Conversation, Prompt
from sidecar.history.transcripts.items import MOST_CHARS, Call, Said

_COMMAND_CHARS = 2_000
_HERE_DOCUMENT = re.compile(
    r"""(?<!<)(<<-?[ \t]*\\?(?:['"]|'"'"')*([A-Za-z_][\w.-]*)[^\n]*)\n.*?(?:^[ \t]*\2(?=['")]*[ \t\r]*$)|\Z)""",
    re.DOTALL | re.MULTILINE,
)
_PATCH = re.compile(r"\*\*\* Begin Patch.*?(?:\*\*\* End Patch|\Z)", re.DOTALL)
_ECHOED_INTO_FILE = re.compile(r"""\b(echo|printf)((?: -\w+)*)(?: +(?:'[^']*'|"(?:\\.|[^"\\])*"))+(?= *>>? *[^& ])""")

_Response = Said | Call | Failure


def exchanges_of(conversation: Conversation) -> tuple[Exchange, ...]:
    """Return an exchange for each prompt, and one for anything that the agent did before the first."""
    exchanges = []
    prompt = None
    responses: list[_Response] = []
    for event in conversation:
        if isinstance(event, Prompt):
            if prompt:
                exchanges.append(_exchange(prompt, responses))
            elif responses:
                opening = replace(event, number=0, id=f"{event.id}-0", text="")
                exchanges.append(_exchange(opening, responses))
            prompt = event
            responses = []
        elif isinstance(event, Said):
            responses.append(event)
        else:
            responses.append(replace(event, command=_without_contents(event.command)))
    if prompt:
        exchanges.append(_exchange(prompt, responses))
    return tuple(exchanges)


def _exchange(prompt: Prompt, responses: list[_Response]) -> Exchange:
    prose = (f"{response.text}\n\n" for response in responses if isinstance(response, Said))
    calls = [response for response in responses if isinstance(response, Call)]
    return Exchange(
        number=prompt.number,
        at=prompt.at,
        typed=prompt.text,
        said=streams.joined(prose)[:MOST_CHARS].strip(),
        commands=tuple(dict.fromkeys(call.command for call in calls if call.command)),
        files=tuple(dict.fromkeys(file for call in calls for file in call.files)),
        failures=tuple(dict.fromkeys(response for response in responses if isinstance(response, Failure))),
        id=prompt.id,
    )


def _without_contents(command: str) -> str:
    """Return a command without the text that it writes: here-documents, patches, and what it echoes into a file."""
    bare = _HERE_DOCUMENT.sub(r"\1", command[:MOST_CHARS])
    bare = _PATCH.sub("…", bare)
    bare = _ECHOED_INTO_FILE.sub(r"\1\2 …", bare).strip()
    if len(bare) <= _COMMAND_CHARS:
        return bare
    return bare[:_COMMAND_CHARS].rpartition(" ")[0] + " …"  # between words, so that no credential is cut in two
