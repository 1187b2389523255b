"""Ollama's official Python package. It does what ollama.js does."""

import json
import sys

from ollama import Client, Message, ResponseError

plan = json.load(sys.stdin)
model = plan["model"]
# It finds Pleat through the environment alone. Its default is whatever Ollama this machine runs.
client = Client()
assert str(client._client.base_url).rstrip("/") == plan["origin"], "OLLAMA_HOST was not read."
messages = [{"role": "system", "content": plan["instructions"]}]


def chat():
    answer = client.chat(model, messages, stream=plan["stream"], tools=[{"type": "function", "function": plan["tool"]}])
    parts = [part.message for part in (answer if plan["stream"] else [answer])]
    message = Message(
        role="assistant",
        content="".join(part.content for part in parts),
        thinking="".join(part.thinking or "" for part in parts),
        tool_calls=[call for part in parts for call in part.tool_calls or []],
    )
    messages.append(message)
    for call in message.tool_calls:
        page = plan["pages"][call.function.arguments["page"]]
        messages.append({"role": "tool", "tool_name": call.function.name, "content": page})
    return chat() if message.tool_calls else message.content


CALLS = {
    "list": lambda: client.list().models[0].model,
    "ps": lambda: client.ps().models[0].context_length,
    "show": lambda: client.show(model).details.family,
    "embed": lambda: len(client.embed(model, "Go.").embeddings[0]),
    "generate": lambda: "".join(part.response for part in client.generate(model, "Go.", stream=True)),
    "load": lambda: client.chat(model, []).done_reason,
    "delete": lambda: client.delete(model).status,
}

try:
    for question in plan["questions"]:
        messages.append({"role": "user", "content": question})
        print(CALLS[question]() if plan["route"] == "call" else chat())
except ResponseError as error:
    # An error inside a stream has the status -1.
    print(json.dumps({"status": max(error.status_code, 200), "message": error.error}))
