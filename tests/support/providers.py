"""The stand-in model behind other providers' wire formats. Each refuses what its provider's documentation rules out.

All of them report the same traffic, 600 fresh, 400 cached and 100 output tokens, in their own convention. Each thinks
before it calls a tool, and wants that thinking back with its signature intact.
"""

import base64
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from support.model import KEY, USAGE, Call, ChatCompletions, JsonHandler, Status
from support.output_formats import verify_for_claude, verify_for_openai

SIGNATURE = base64.b64encode(b"signed by the provider").decode()
COMBINATORS = {"oneOf", "anyOf", "allOf"}


@dataclass
class Exchange:
    body: dict
    turn: int
    items: list
    """The conversation, in pieces that a later request must begin with."""
    results: list = field(default_factory=list)


class Strict(JsonHandler):
    def do_POST(self):  # noqa: N802
        body = self.read_json()
        if refusal := self.refuse_key():
            return self.respond(*refusal)
        request = self.parse(body)  # a failed assertion is kept as a violation, and fails the test
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if isinstance(reply, Status):
            return self.respond(reply.code, {"error": {"code": reply.code, "message": reply.message}}, reply.headers)
        whole = self.render(request, reply)
        if not body.get("stream") and ":stream" not in self.path:
            return self.respond(200, whole)
        events = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in self.streamed(whole)
        ]
        return self.respond(200, "".join(events), content_type="text/event-stream")


class Responses(Strict):
    def refuse_key(self):
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {"error": {"message": "Incorrect API key", "code": "invalid_api_key"}}
        return None

    def parse(self, body):
        assert self.path == "/v1/responses"
        tools = body.get("tools", [])
        assert all(tool["type"] == "function" and tool["name"] for tool in tools)
        assert not any(COMBINATORS & tool["parameters"].keys() for tool in tools)
        if (declared := body.get("text", {}).get("format", {})).get("type") == "json_schema":
            verify_for_openai(declared)
        items = body["input"]
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        results = [item for item in items if item.get("type") == "function_call_output"]
        assert calls == [result["call_id"] for result in results]
        for before, item in pairwise(items):
            if item.get("type") == "function_call":
                assert (before["type"], before["encrypted_content"]) == ("reasoning", SIGNATURE)
        turn = len(calls) + sum(item.get("role") == "assistant" for item in items)
        return Exchange(body, turn, [body.get("instructions"), tools, *items], [r["output"] for r in results])

    def render(self, request, reply):
        n = request.turn
        if isinstance(reply, Call):
            output = [
                {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": SIGNATURE},
                {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", **vars(reply)},
            ]
        else:
            content = [{"type": "output_text", "text": reply, "annotations": []}]
            output = [{"type": "message", "id": f"msg_{n}", "role": "assistant", "content": content}]
        usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "total_tokens": 1100}
        return {
            "id": f"resp_{n}",
            "object": "response",
            "created_at": 1_800_000_000,
            "status": "completed",
            "model": request.body["model"],
            "output": [item | {"status": "completed"} for item in output],
            "usage": usage | {"output_tokens": 100, "output_tokens_details": {"reasoning_tokens": 30}},
        }

    def streamed(self, whole):
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            if item["type"] == "function_call":
                yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **place}
            for part in item.get("content", []):
                yield {"type": "response.output_text.delta", "content_index": 0, "delta": part["text"], **place}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": whole}


class Anthropic(Strict):
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "cache_creation_input_tokens": 0}

    def refuse_key(self):
        if self.headers["x-api-key"] != KEY and self.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {"type": "error", "error": {"type": "authentication_error", "message": "invalid x-api-key"}}
        return None

    def parse(self, body):
        assert self.path.split("?")[0] == "/v1/messages"
        assert self.headers["anthropic-version"]
        assert 0 < body["max_tokens"] <= (128_000 if body.get("stream") else 21_333)
        assert not any(COMBINATORS & tool.get("input_schema", {}).keys() for tool in body.get("tools", []))
        if declared := body.get("output_config", {}).get("format"):
            assert declared["type"] == "json_schema"
            verify_for_claude(declared["schema"])
        assert json.dumps(body).count('"cache_control"') <= 4
        messages, open_calls, results = body["messages"], [], []
        for number, message in enumerate(messages):
            blocks = message["content"]
            assert blocks
            assert message["role"] == ("user", "assistant")[number % 2]
            assert [block.get("tool_use_id") for block in blocks[: len(open_calls)]] == open_calls
            results += [block["content"] for block in blocks[: len(open_calls)]]
            if open_calls := [block["id"] for block in blocks if block["type"] == "tool_use"]:
                assert blocks[0] == {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}
        assert messages[-1]["role"] == "user" or getattr(self.server, "paused", False)
        return Exchange(body, len(messages) // 2, [body["system"], body.get("tools"), *messages], results)

    def render(self, request, reply):
        content, stop = [{"type": "text", "text": reply}], "end_turn"
        if isinstance(reply, Call):
            use = {"id": f"toolu_{request.turn}", "name": reply.name, "input": json.loads(reply.arguments)}
            content = [{"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}, {"type": "tool_use"} | use]
            stop = "tool_use"
        stop = reply.reason if isinstance(reply, Cut) else stop
        self.server.paused = stop == "pause_turn"
        head = {"id": f"msg_{request.turn}", "type": "message", "role": "assistant", "model": request.body["model"]}
        return head | {"content": content, "stop_reason": stop, "usage": self.usage | {"output_tokens": 100}}

    def streamed(self, whole):
        begun = {"content": [], "stop_reason": None, "usage": self.usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": whole | begun}
        for index, block in enumerate(whole["content"]):
            filled = [key for key in ("text", "thinking", "signature", "input") if key in block]
            empty = {key: {} if key == "input" else "" for key in filled}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for key in filled:
                delta = {"type": f"{key}_delta", key: block[key]}
                if key == "input":
                    delta = {"type": "input_json_delta", "partial_json": json.dumps(block[key])}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": whole["stop_reason"]}
        if whole["stop_reason"] == "refusal":
            ending["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": "It could enable harm."}
        yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
        yield {"type": "message_stop"}


class Google(Strict):
    def refuse_key(self):
        if self.headers["x-goog-api-key"] != KEY:
            details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
            error = {"code": 400, "message": "API key not valid. Please pass a valid API key.", "details": details}
            return 400, {"error": error | {"status": "INVALID_ARGUMENT"}}
        return None

    def parse(self, body):
        assert self.path.endswith((":generateContent", ":streamGenerateContent?alt=sse"))
        if "responseJsonSchema" in (settings := body.get("generationConfig", {})):
            assert settings["responseMimeType"] == "application/json"
            assert "responseSchema" not in settings
        contents, open_calls, results = body["contents"], [], []
        for content in contents:
            answers = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
            assert [answer["name"] for answer in answers] == open_calls
            results += [answer["response"] for answer in answers]
            calls = [part for part in content["parts"] if "functionCall" in part]
            assert all(part["thoughtSignature"] == SIGNATURE for part in calls)
            open_calls = [part["functionCall"]["name"] for part in calls]
        assert contents[-1]["role"] == "user"
        turn = sum(content["role"] == "model" for content in contents)
        return Exchange(body, turn, [body["systemInstruction"], body.get("tools"), *contents], results)

    def render(self, request, reply):
        part = {"text": reply}
        if isinstance(reply, Call):
            call = {"name": reply.name, "args": json.loads(reply.arguments)}
            part = {"functionCall": call, "thoughtSignature": SIGNATURE}
        ending = reply.reason if isinstance(reply, Cut) else "STOP"
        usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "totalTokenCount": 1100}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": ending}],
            "usageMetadata": usage | {"candidatesTokenCount": 70, "thoughtsTokenCount": 30},
            "modelVersion": self.path.split("/")[-1].split(":")[0],
        }

    def streamed(self, whole):
        return [whole]


class Bedrock(Strict):
    """The Converse API."""

    def refuse_key(self):
        return None if f"Credential={KEY}/" in self.headers["Authorization"] else (403, {"message": "Invalid token"})

    def parse(self, body):
        assert self.path.endswith("/converse")
        blocks = [block for message in body["messages"] for block in message["content"]]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        calls = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
        assert calls == [result["toolUseId"] for result in results]
        return Exchange(body, len(body["messages"]) // 2, body["messages"], results)

    def render(self, request, reply):
        block, stop = {"text": reply}, "end_turn"
        if isinstance(reply, Call):
            use = {"toolUseId": f"use_{request.turn}", "name": reply.name, "input": json.loads(reply.arguments)}
            block, stop = {"toolUse": use}, "tool_use"
        usage = {"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 100, "totalTokens": 1100}
        return {"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": stop, "usage": usage}


@dataclass
class Cut(str):
    """A reply that ends for another reason than that it is finished."""

    def __new__(cls, reason):
        return super().__new__(cls, "Half a")

    reason: str


class Metered(ChatCompletions):
    """Chat completions that count a token for every four bytes, and keep to `server.window` as llama.cpp does."""

    def complete(self, request, message):
        body = request.body
        tokens = len(json.dumps([body["messages"], body.get("tools")])) // 4
        if tokens + body.get("max_completion_tokens", 0) > self.server.window:
            self.server.overflows.append(request)
            error = {"message": "the request exceeds the available context size", "type": "exceed_context_size_error"}
            return self.respond(400, {"error": error | {"code": 400}})
        usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
        return self.respond(200, _completion(request, message, usage))


class Faltering(ChatCompletions):
    """Chat completions that can also reply with a Cut."""

    def complete(self, request, message):
        reason = message["content"].reason if isinstance(message["content"], Cut) else None
        return self.respond(200, _completion(request, message, USAGE, reason))


class OpenRouter(ChatCompletions):
    """In front of Gemini, which takes a "$ref" key in a tool's JSON result for a reference to an attached file."""

    def complete(self, request, message):
        keys = []
        for result in request.results:
            with suppress(ValueError):
                json.loads(result, object_hook=keys.extend)
        if "$ref" in keys:
            return self.respond(400, {"error": {"code": 400, "message": "does not match to a display_name"}})
        return self.respond(200, _completion(request, message, USAGE) | {"provider": "Google"})


class Ollama(ChatCompletions):
    """Reads only `server.window` tokens of a request, and reports no error. A loaded model's length is in /api/ps."""

    def do_GET(self):  # noqa: N802
        assert self.path == "/api/ps"
        length = {"context_length": self.server.window} if self.server.says_its_length else {}
        self.respond(200, {"models": [{"model": name} | length for name in getattr(self.server, "loaded", [])]})

    def do_POST(self):  # noqa: N802
        if self.path != "/api/generate":
            return super().do_POST()
        self.server.loaded = [self.read_json()["model"]]
        return self.respond(200, {"done": True, "done_reason": "load"})

    def complete(self, request, message):
        tokens = min(len(json.dumps([request.messages, request.body.get("tools")])) // 4, self.server.window)
        usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
        return self.respond(200, _completion(request, message, usage))


class Silent(ChatCompletions):
    """Chat completions that do not say what they used."""

    def complete(self, request, message):
        return self.respond(200, _completion(request, message, None))


def _completion(request, message, usage, reason=None):
    reason = reason or ("tool_calls" if "tool_calls" in message else "stop")
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1_800_000_000, "model": request.body["model"]}
    return head | {"choices": [{"index": 0, "finish_reason": reason, "message": message}], "usage": usage}


def isolate_from_aws(monkeypatch):
    """Keep boto3 from the developer's own files, and from asking the network for an instance's credentials."""
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(variable, os.devnull)


def use(monkeypatch, server, name):
    """Make `name` the default model, and send its provider's requests to the server."""
    if name.startswith("bedrock"):
        isolate_from_aws(monkeypatch)
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    key, url, path = {
        "azure": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "/openai/v1/"),
        "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", ""),
        "google-cloud": ("GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL", ""),
        "openrouter": ("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", ""),
        "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
        "openai-chat": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
        "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
        "google": ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
        "ollama": ("OLLAMA_API_KEY", "OLLAMA_BASE_URL", "/v1"),
    }[name.split(":")[0]]
    monkeypatch.setenv("TURNOUT_MODEL", name)
    monkeypatch.setenv(key, KEY)
    monkeypatch.setenv(url, server.url + path)
    return key
