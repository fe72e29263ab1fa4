"""An OpenAI-compatible server on loopback that answers from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish="stop"):
    content = content if isinstance(content, str) else json.dumps(content)
    message = {"role": "assistant", "content": content}
    return 200, {}, {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}


class ScriptedEngine(ThreadingHTTPServer):
    """`script` maps a request's body to a status, headers and a JSON body."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys = [], []
        self.script = lambda request: completion("?")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, **by_prompt):
        self.script = lambda request: completion(by_prompt.get(request["response_format"]["json_schema"]["name"], "?"))

    def data(self):
        return [json.loads(request["messages"][1]["content"]) for request in self.requests]

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {}, {"data": []})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        self.reply(*self.server.script(request))

    def reply(self, status, headers, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Type": "application/json", "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
