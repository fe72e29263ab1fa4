"""Write the past sessions that the manual's examples read, where Claude Code keeps those of the current folder."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path


def prompt(text):
    return {"type": "user", "message": {"role": "user", "content": text}}


def reply(text):
    return {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": text}]}}


def call(tool, **arguments):
    block = {"type": "tool_use", "id": "call", "name": tool, "input": arguments}
    return {"type": "assistant", "message": {"role": "assistant", "content": [block]}}


SESSIONS = {
    "webhook": [
        prompt("The payment webhook fires twice."),
        call("Edit", file_path=str(Path.cwd() / "shop/webhook.py")),
        call("Bash", command="pytest tests/test_webhook.py"),
        reply("The handler is idempotent now. Shall I raise the retries?"),
        prompt("Keep retries at three, since the provider bans us after five."),
        reply("Retries stay at three."),
    ],
    "signup": [
        prompt("Add validation to the signup form."),
        call("Bash", command="npm install zod"),
        prompt("Never run `npm install` in this repo, use pnpm."),
        prompt("Show the error under each field."),
        prompt("Make the button blue."),
    ],
    "orders": [
        prompt("Format the dates on the orders page."),
        call("Bash", command="npm install dayjs"),
        prompt("Never run `npm install` in this repo, use pnpm."),
        prompt("Sort the orders by date."),
        prompt("Put the total in bold."),
    ],
}


def write_sessions():
    """Write one session a day, up to yesterday, so that none is ever too old for history to keep."""
    folder = Path.home() / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(Path.cwd()))
    folder.mkdir(parents=True)
    first_day = datetime.now(UTC) - timedelta(days=len(SESSIONS))
    for day, (name, entries) in enumerate(SESSIONS.items()):
        with (folder / f"{name}.jsonl").open("w", encoding="utf-8") as transcript:
            for minute, entry in enumerate(entries):
                at = first_day + timedelta(days=day, minutes=minute)
                setting = {"sessionId": name, "cwd": str(Path.cwd()), "timestamp": at.isoformat()}
                print(json.dumps(entry | setting), file=transcript)


if __name__ == "__main__":
    write_sessions()
