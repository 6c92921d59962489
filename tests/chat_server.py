"""A scripted chat server on loopback, for the real clients of every harness."""

import gzip
import json
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test/0123456789"
SETTING = {"time_min": 30}
ANSWER = {"rate_constant_per_min": 0.03, "half_life_min": 23, "next_measurement_min": 33, "predicted_absorbance": 0.5}


def says(content, ending="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **more}, "finish_reason": ending}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return 200, {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def calls(name, arguments, ending="tool_calls"):
    function = {"name": name, "arguments": arguments}
    return says(None, ending, tool_calls=[{"id": "call", "type": "function", "function": function}])


def plays(request):
    measured = any("Readings left" in str(message.get("content")) for message in request["messages"][1:])
    name, arguments = ("submit", ANSWER) if measured else ("measure", SETTING)
    return calls(name, json.dumps(arguments)) if "tools" in request else says(json.dumps({name: arguments}))


def responds(text, status="completed", **more):
    """The same through the Responses API."""
    part = {"type": "output_text", "text": text, "annotations": []}
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}]
    return 200, {"id": "r", "object": "response", "model": "m", "status": status, "output": output, **more}


def ollama(context, model):
    """It drops the oldest messages until the rest fit, as Ollama's server/prompt.go does, and counts what is left."""

    def tokens(messages):
        return sum(4 + len(json.dumps(message)) * 2 // 7 for message in messages)

    def serve(request):
        messages = request.get("messages") or request["input"]
        while len(messages) > 1 and tokens(messages) > context:
            messages = messages[1:]
        count = tokens(messages) if tokens(messages) <= context else context // 2  # it cuts a lone message short
        status, body = model(request)
        if "input" in request:
            details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
            return status, body | {"usage": {"input_tokens": count, "output_tokens": 9, "total_tokens": 0, **details}}
        cached = {"cached_tokens": count - 20 if len(messages) > 1 else 0}
        return status, body | {"usage": body["usage"] | {"prompt_tokens": count, "prompt_tokens_details": cached}}

    return serve


MUSING = "The absorbance should fall by half in one half-life, so let me think about when to read it next. " * 30


def muses(request):
    """It takes three readings, with some 800 tokens of thought before each, and then answers."""
    turns = json.dumps((request.get("messages") or request["input"])[1:]).count(MUSING[:40]) // 30
    name, arguments = ("submit", ANSWER) if turns >= 3 else ("measure", SETTING)
    if not request.get("tools"):
        return (responds if "input" in request else says)(MUSING + json.dumps({name: arguments}))
    status, body = calls(name, json.dumps(arguments))
    body["choices"][0]["message"]["reasoning_content"] = MUSING
    return status, body


def streamed(completion):
    [choice] = completion["choices"]
    delta = {"index": 0, "delta": choice["message"], "finish_reason": choice["finish_reason"]}
    chunk = completion | {"object": "chat.completion.chunk", "choices": [delta]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.paths.add(self.path)
            server.keys.add(self.headers["Authorization"])
            step = server.script.pop(0) if server.script else server.default
        status, body, *headers = step(request) if callable(step) else step
        streams = status == 200 and request.get("stream")
        if isinstance(body, dict):
            body = streamed(body) if streams else json.dumps(body, ensure_ascii=server.escapes).encode()
        self.send_response(status or 200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        for header in headers or [("Retry-After-Ms", "1")]:
            self.send_header(*header)
        if server.compresses:
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body)
        if not isinstance(body, Iterator):
            self.send_header("Content-Length", str(len(body) + (status is None)))  # None breaks off the body
        self.end_headers()
        self.wfile.writelines(body if isinstance(body, Iterator) else [body])

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """It answers with each step of `script`, then with `default`: a status, body and headers, or a function."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}/v1", threading.Lock()
        self.script, self.default, self.requests, self.paths, self.keys = [], plays, [], set(), set()
        self.escapes, self.compresses = True, False

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a client that timed out has gone
            super().handle_error(request, address)
