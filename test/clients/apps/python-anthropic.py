"""Anthropic's official Python package. It does what anthropic.js does."""

import json
import sys

from anthropic import Anthropic, APIStatusError, beta_tool

plan = json.load(sys.stdin)
# It finds Pleat through the environment alone. Its default is a public host.
client = Anthropic(max_retries=0)
assert str(client.base_url).rstrip("/") == plan["origin"], "ANTHROPIC_BASE_URL was not read."


@beta_tool
def read_page(page: int) -> str:
    """Reads one page."""
    return plan["pages"][page]


messages = []
prompt = dict(model=plan["model"], system=plan["instructions"], messages=messages, tools=[read_page.to_dict()])
request = dict(prompt, max_tokens=400, thinking={"type": "adaptive"}, cache_control={"type": "ephemeral"})


def text_of(message):
    return "".join(block.text for block in message.content if block.type == "text")


def create():
    if plan["stream"]:
        with client.messages.stream(**request) as stream:
            message = stream.get_final_message()
    else:
        message = client.messages.create(**request)
    messages.append({"role": "assistant", "content": message.content})
    calls = [block for block in message.content if block.type == "tool_use"]
    if not calls:
        return text_of(message)
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": read_page.call(call.input)} for call in calls]
    messages.append({"role": "user", "content": results})
    return create()


def tool_runner():
    runner = client.beta.messages.tool_runner(
        **dict(request, messages=list(messages), tools=[read_page], stream=plan["stream"])
    )
    for step in runner:
        message = step.get_final_message() if plan["stream"] else step
        messages.append({"role": "assistant", "content": message.content})
        if results := runner.generate_tool_call_response():
            messages.append(results)
    return text_of(message)


def thread():
    held = client.beta.messages.thread(**dict(request, tools=[read_page]))
    return text_of(held.tool_runner(stream=plan["stream"]).until_done())


def count():
    tokens = client.messages.count_tokens(**prompt).input_tokens
    create()
    return tokens


try:
    for question in plan["questions"]:
        messages.append({"role": "user", "content": question})
        print({"create": create, "toolRunner": tool_runner, "thread": thread, "count": count}[plan["route"]]())
except APIStatusError as error:
    print(json.dumps({"status": error.status_code, **error.body["error"]}))
