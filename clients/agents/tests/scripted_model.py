"""A model on loopback that asks for one shell command, if it was given one, and then says that it is done."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.command, self.reply = None, "Done."
        self.requests = []
        """Those that offer tools. The others ask for a title or the like."""
        self.all_requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def next_command(self):
        """Return the command to ask for in answer to the latest request, or None to finish."""
        command = self.command
        self.command = None
        return command


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request, command = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), None
        self.server.all_requests.append(request)
        if request.get("tools"):
            self.server.requests.append(request)
            command = self.server.next_command()
        speak = responses if "/responses" in self.path else chat if "/chat/" in self.path else gemini
        if "/messages" in self.path:
            speak = messages
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in speak(command, self.server.reply):
            if speak is messages:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def new_id():
    return uuid.uuid4().hex


def responses(command, reply):
    """OpenAI's Responses API, for Codex."""
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    if command:
        arguments = json.dumps({"cmd": command, "login": False})
        item = {"type": "function_call", "call_id": new_id(), "name": "exec_command", "arguments": arguments}
    yield {"type": "response.created", "response": {"id": "reply"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "reply"}}


def messages(command, reply):
    """Anthropic's Messages API, for Claude Code. A command may also be another tool's `name` and `input`."""
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": reply}
    if command:
        call = command if isinstance(command, dict) else {"name": "Bash", "input": {"command": command}}
        block = {"type": "tool_use", "id": new_id(), "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": new_id(), "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def chat(command, reply):
    """Chat completions, for opencode and Copilot CLI."""
    delta = {"content": reply}
    if command:
        function = {"name": "bash", "arguments": json.dumps({"command": command, "description": "Run it"})}
        delta = {"tool_calls": [{"index": 0, "id": new_id(), "type": "function", "function": function}]}
    yield {"id": "reply", "choices": [{"index": 0, "delta": delta}]}
    yield {"id": "reply", "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if command else "stop"}]}


def gemini(command, reply):
    part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}} if command else {"text": reply}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
