"""The providers' own SDKs find nothing to change in a strict tool."""

from copy import deepcopy

from anthropic import transform_schema
from openai.lib._pydantic import _ensure_strict_json_schema
from skillet_client import Client


def test_a_strict_schema_is_already_what_the_providers_sdk_would_make_it(router):
    with Client(router) as client:
        anthropic, openai = (client.tools_for("weather forecast", it) for it in ("anthropic", "openai-responses"))
    assert anthropic[0]["name"] == openai[0]["name"] == "forecast"
    for tool in anthropic:
        assert tool["strict"] and transform_schema(tool["input_schema"]) == tool["input_schema"]
    for tool in openai:
        made_strict = _ensure_strict_json_schema(deepcopy(tool["parameters"]), path=(), root={})
        assert tool["strict"] and made_strict == tool["parameters"]
