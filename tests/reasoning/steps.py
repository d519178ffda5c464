"""Sending steps to a server, and reading them back."""

import json

from tests.support.mcp import stdio_server, text_of
from tests.support.product import answer


def step(number, **more):
    return {
        "step_number": number,
        "estimated_total": 5,
        "purpose": "analysis",
        "context": "Checkout is slow",
        "thought": f"Thought {number}",
        "outcome": f"Outcome {number}",
        "next_action": "look further",
        "rationale": "To find the cause",
    } | more


def reasoning_server(**variables):
    return stdio_server("--toolsets", "reasoning", env=variables)


def record(client, number, **more):
    result = client.call("crash", step(number, **more))
    assert not result["isError"], text_of(result)
    assert json.loads(text_of(result)) == result["structuredContent"]
    return result["structuredContent"]


def record_up_to(client, last, **more):
    return [record(client, number, **more) for number in range(1, last + 1)][-1]


def rejected(client, number, **more):
    result = client.call("crash", step(number, **more))
    failure = json.loads(text_of(result))
    assert result["isError"]
    assert (list(failure), failure["status"]) == (["error", "status", "hint"], "failed")
    return failure


def history(client, **arguments):
    return answer(client, "crash_history", **arguments)


def markdown(client, **arguments):
    return text_of(client.call("crash_history", arguments, format="markdown"))


def numbers(page):
    return [each["step_number"] for each in page["steps"]]


def warnings(response):
    return " ".join(response.get("warnings", []))
