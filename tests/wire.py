"""A raw JSON-RPC client for `sidecar serve`. It renames nothing and can send anything."""

import json
import os
import queue
import subprocess
import sys
import threading

SIDECAR = [sys.executable, "-m", "sidecar"]


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]
        self.message = error["message"]
        self.data = error.get("data") or {}


class Server:
    def __init__(self, cwd, env, command=(*SIDECAR, "serve", "--stdio")):
        self.cwd = cwd
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, cwd=cwd)
        self.notifications = []
        self.answer = lambda request: None  # gives the result for a request that the server makes
        self._messages = queue.SimpleQueue()
        self._replies = {}
        self._last_id = 0
        threading.Thread(target=self._read, daemon=True).start()

    def initialize(self, options=None, capabilities=None):
        result = self.call(
            "initialize",
            processId=os.getpid(),
            rootUri=self.cwd.as_uri(),
            capabilities=capabilities or {},
            initializationOptions=options,
        )
        self.notify("initialized")
        return result

    def call(self, method, /, wait=60, **params):
        reply = self.reply(self.request(method, **params), wait)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def refusal(self, method, /, **params):
        """The error that a call ends in."""
        reply = self.reply(self.request(method, **params))
        assert "error" in reply, reply
        return RpcError(reply["error"])

    def request(self, method, /, **params):
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params})
        return self._last_id

    def notify(self, method, /, **params):
        self.send({"method": method, "params": params})

    def reply(self, request_id, wait=60):
        while request_id not in self._replies:
            self._take(wait)
        return self._replies.pop(request_id)

    def notification(self, method, wait=20):
        """The params of the oldest unread notification of this method."""
        while not (found := [each for each in self.notifications if each["method"] == method]):
            self._take(wait)
        self.notifications.remove(found[0])
        return found[0].get("params")

    def send(self, message):
        self.send_body(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send_body(self, body):
        self.send_bytes(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def send_bytes(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def close(self):
        try:
            self.process.stdin.close()
            self.process.wait(5)
        except (OSError, subprocess.TimeoutExpired):
            self.process.kill()
            self.process.wait()

    def _take(self, wait):
        try:
            message = self._messages.get(timeout=wait)
        except queue.Empty:
            raise TimeoutError(f"the server said nothing for {wait} s") from None
        if message is None:
            self._messages.put(None)
            raise EOFError("the server closed its output")
        if "method" not in message:
            self._replies[message["id"]] = message
        elif "id" in message:
            self.send({"id": message["id"], "result": self.answer(message)})
        else:
            self.notifications.append(message)

    def _read(self):
        length = 0
        with self.process.stdout as stream:
            while line := stream.readline():
                if line.lower().startswith(b"content-length:"):
                    length = int(line.split(b":")[1])
                elif not line.strip():
                    body = stream.read(length)
                    if len(body) < length:
                        break
                    self._messages.put(json.loads(body))
        self._messages.put(None)
