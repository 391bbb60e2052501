import pytest
from anthropic import transform_schema
from openai.lib._pydantic import _ensure_strict_json_schema
from skillet_client import Skill
from skillet_client._providers import tools

TEXT = {"type": "string"}


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def offered(provider, *schemas, strict=True):
    about = {"version": "1.0.0", "domain": "d", "description": "Does.", "negative_description": ""}
    more = {"output_schema": None, "effects": "none", "confirm": "none"}
    return tools(
        [Skill(name="s", input_schema=schema, **about, **more) for schema in schemas], provider, strict
    )


def test_rules_that_a_provider_refuses_move_into_descriptions():
    days = {"type": "integer", "maximum": 3, "description": "Ahead."}
    schema = {
        **fields(["to"], to={"$ref": "#/$defs/place"}, days=days),
        "$defs": {"place": fields(city=TEXT)},
    }
    described = {"description": 'Ahead. {"maximum": 3}'}
    closed = {"additionalProperties": False}

    [tool] = offered("anthropic", schema)
    expected = fields(["to"], to=fields(city=TEXT) | closed, days={"type": "integer", **described}) | closed
    assert tool == {"name": "s", "description": "Does.", "input_schema": expected, "strict": True}
    assert transform_schema(expected) == expected

    def build():
        to = fields(["city"], city={"anyOf": [TEXT, {"type": "null"}]}) | closed
        days = {"anyOf": [{"type": "integer"}, {"type": "null"}], **described}
        return fields(["to", "days"], to=to, days=days) | closed

    function = {"name": "s", "description": "Does.", "parameters": build(), "strict": True}
    assert offered("openai", schema) == [{"type": "function", "function": function}]
    assert offered("openai-responses", schema) == [{"type": "function", **function}]
    assert _ensure_strict_json_schema(build(), path=(), root={}) == build()
    assert offered("openai-responses", schema, strict=False)[0]["parameters"] == schema


@pytest.mark.parametrize(
    "schema",
    [
        fields(anything={}),
        fields(free={"type": "object"}),
        fields(list={"type": "array"}),
        fields(again={"$ref": "#"}),
        fields(pair={"enum": [[1, 2]]}),
        fields(["undescribed"]),
        fields() | {"additionalProperties": TEXT},
    ],
)
@pytest.mark.parametrize("provider", ["openai-responses", "anthropic"])
def test_a_schema_that_strictness_would_narrow_is_left_as_it_is(provider, schema):
    [tool] = offered(provider, schema)
    assert not tool.get("strict")
    assert tool.get("parameters", tool.get("input_schema")) == schema


def test_no_union_is_left_at_the_root():
    [tool] = offered("anthropic", fields(a=TEXT) | {"oneOf": [{"required": ["a"]}]})
    assert tool["input_schema"] == fields(a=TEXT) | {"description": '{"oneOf": [{"required": ["a"]}]}'}


def test_a_model_is_not_forced_to_send_a_null_that_would_clear_a_field():
    nullable = {"type": ["string", "null"]}
    schemas = [
        fields(note=nullable),
        fields(note=nullable | {"default": None}),
        fields(["note"], note=nullable),
    ]
    assert [tool["strict"] for tool in offered("openai-responses", *schemas)] == [False, True, True]


def test_an_enum_never_stands_beside_a_list_of_types():
    low, null = {"type": "string", "enum": ["low"]}, {"type": "null"}
    for field, expected in [
        ({"type": ["string", "null"], "enum": ["low", None]}, {"anyOf": [low, null]}),
        ({"enum": ["low", 1]}, {"anyOf": [low, {"type": "integer", "enum": [1]}]}),
        ({"type": ["string", "null"], "enum": ["low"]}, low),
        ({"type": "number", "enum": [1, 2.5]}, {"type": "number", "enum": [1, 2.5]}),
    ]:
        [tool] = offered("anthropic", fields(["level"], level=field))
        assert tool["strict"] and tool["input_schema"]["properties"]["level"] == expected


def test_tools_are_strict_up_to_each_providers_limits():
    def strictness(provider, *schemas):
        return [tool.get("strict", False) for tool in offered(provider, *schemas)]

    def many(count, schema):
        return {f"f{n}": schema for n in range(count)}

    assert strictness("anthropic", *[fields()] * 21) == [True] * 20 + [False]
    optional = [fields(**many(count, TEXT)) for count in (20, 5, 4)]
    assert strictness("anthropic", *optional) == [True, False, True]
    unions = [fields(**many(count, {"type": ["string", "integer"]})) for count in (16, 1)]
    assert strictness("anthropic", *unions) == [True, False]
    enums = [fields(["n"], n={"enum": list(range(count))}) for count in (1000, 1001)]
    assert strictness("openai-responses", *enums) == [True, False]
    with pytest.raises(ValueError, match="openai-responses"):
        offered("OpenAI")
