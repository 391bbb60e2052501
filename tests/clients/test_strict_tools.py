"""The providers' own SDKs find nothing to change in a strict tool."""

import json
from copy import deepcopy

from anthropic import transform_schema
from openai.lib._pydantic import _ensure_strict_json_schema
from skillet_client import Client


def untyped_enums(schema):
    """Anthropic's SDK drops the `type` beside an `enum`, which changes no meaning."""

    def drop(node):
        return {key: value for key, value in node.items() if key != "type" or "enum" not in node}

    return json.loads(json.dumps(schema), object_hook=drop)


def test_a_strict_schema_is_already_what_the_providers_sdk_would_make_it(router):
    with Client(router) as client:
        anthropic, openai = (
            client.tools_for("weather forecast", it) for it in ("anthropic", "openai-responses")
        )
    assert anthropic[0]["name"] == openai[0]["name"] == "forecast"
    for tool in anthropic:
        assert tool["strict"] and transform_schema(tool["input_schema"]) == untyped_enums(
            tool["input_schema"]
        )
    for tool in openai:
        made_strict = _ensure_strict_json_schema(deepcopy(tool["parameters"]), path=(), root={})
        assert tool["strict"] and made_strict == tool["parameters"]
