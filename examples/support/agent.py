"""A support agent's loop: python3 agent.py. It needs the Python client, the shop and a router.

A script stands in for the model, and makes the mistakes that models make. To use a real model, replace
`scripted_model` with a call to your provider's SDK.
"""

import json
from typing import Any
from uuid import uuid4

from skillet_client import Client

Message = dict[str, Any]

SCRIPT = [
    ("order_lookup", {"id": 207}),
    ("refund", {"order_id": 207, "amount": 40}),
    # The model asks again, and then for the order of another customer.
    ("refund", {"order_id": 207, "amount": 40}),
    ("refund", {"order_id": 208, "amount": 40}),
]


def scripted_model(messages: list[Message], tools: list[Message]) -> Message:
    """Replies as OpenAI's chat API would, with the script's next tool call."""
    turn = sum(message["role"] == "assistant" for message in messages)
    if turn == len(SCRIPT):
        return {"role": "assistant", "content": "Your order 207 is refunded."}
    name, arguments = SCRIPT[turn]
    if all(tool["function"]["name"] != name for tool in tools):
        raise LookupError(f"The model was not offered `{name}`.")
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": f"call_{uuid4().hex}", "function": function}]}


def converse(client: Client, customer: str, request: str) -> str:
    # The backend knows who is signed in. The model never sees the subject, and cannot change it.
    skillet = client.session(str(uuid4()), subject=customer)
    tools = skillet.tools_for(request)
    messages: list[Message] = [{"role": "user", "content": request}]
    while "tool_calls" in (reply := scripted_model(messages, tools)):
        messages.append(reply)
        for call in reply["tool_calls"]:
            messages.append(skillet.handle(call))
            print(f"> {call['function']['name']} {call['function']['arguments']}")
            print(messages[-1]["content"].splitlines()[0])
    return str(reply["content"])


if __name__ == "__main__":
    with Client() as client:
        print(converse(client, "customer-7", "Please look up my order 207, and refund it."))
