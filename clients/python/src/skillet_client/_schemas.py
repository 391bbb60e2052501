"""Adapts a skill's JSON Schema to what a provider accepts.

A rule that it would refuse moves into the description; the router checks the whole schema in any case.
A schema that strictness would narrow, such as one with free-form keys, is not made strict.
"""

import json
from collections import Counter
from typing import Any

Schema = dict[str, Any]

_NOT_AT_THE_ROOT = ("allOf", "anyOf", "oneOf", "not", "enum", "const")
_NOT_STRICT = ("allOf", "if", "patternProperties", "prefixItems", "dependentSchemas", "$dynamicRef")
_NO_NEWS = ("$schema", "$id", "$comment", "$defs", "definitions", "title", "unevaluatedProperties")
_FORMATS = ("date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid")
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_MOST_LEVELS = 10
_MOST_SCHEMAS = 5000


class _Unfit(Exception):
    pass


def loose(schema: Schema) -> Schema:
    kept = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_ROOT}
    moved = {key: schema[key] for key in _NOT_AT_THE_ROOT if key in schema}
    properties = {**_branch_properties(schema), **schema.get("properties", {})}
    return _described({**kept, "properties": properties, "type": "object"}, moved)


def _branch_properties(schema: Schema) -> Schema:
    """The parameters that only the branches of a union at the root declare."""
    variants: dict[str, list[Any]] = {}
    for branch in [branch for key in ("allOf", "anyOf", "oneOf") for branch in schema.get(key, [])]:
        for name, field in (branch.get("properties", {}) if isinstance(branch, dict) else {}).items():
            if field not in variants.setdefault(name, []):
                variants[name].append(field)
    return {name: fields[0] if len(fields) == 1 else {"anyOf": fields} for name, fields in variants.items()}


class OpenAiLimits:
    def strict(self, schema: Schema) -> Schema | None:
        closing = _Closing(schema, all_required=True)
        closed, used = closing.root(), closing.used
        fits = used["enum values"] <= 1000 and used["characters"] <= 120_000 and not used["long enums"]
        return closed if fits else None


class AnthropicLimits:
    """A provider's limits apply to a whole request, so only the first tools may be strict."""

    def __init__(self) -> None:
        self._used: Counter[str] = Counter()

    def strict(self, schema: Schema) -> Schema | None:
        closing = _Closing(schema, all_required=False)
        closed = closing.root()
        used = self._used + closing.used + Counter(tools=1)
        if not closed or used["tools"] > 20 or used["optional"] > 24 or used["unions"] > 16:
            return None
        self._used = used
        return closed


class _Closing:
    """Makes one schema strict, and counts what providers limit."""

    def __init__(self, schema: Schema, all_required: bool) -> None:
        self._schema, self._all_required = schema, all_required
        self.used: Counter[str] = Counter()

    def root(self) -> Schema | None:
        try:
            closed = self._close({**self._schema, "type": "object"}, level=1)
        except _Unfit:
            return None
        return closed if closed.get("type") == "object" else None

    def _close(self, schema: Any, level: int) -> Schema:
        self.used["schemas"] += 1
        if not isinstance(schema, dict) or level > _MOST_LEVELS or self.used["schemas"] > _MOST_SCHEMAS:
            raise _Unfit
        if any(key in schema for key in _NOT_STRICT):
            raise _Unfit
        rest = {key: value for key, value in schema.items() if key not in _NO_NEWS}
        if "$ref" in rest:
            target = self._resolve(rest.pop("$ref"))
            if "properties" in rest:
                raise _Unfit
            return self._close({**target, **rest}, level + 1)

        closed = {key: rest.pop(key) for key in ("type", "description") if key in rest}
        if branches := rest.pop("anyOf", None) or rest.pop("oneOf", None):
            if "type" in closed or "properties" in rest:
                raise _Unfit
            self.used["unions"] += 1
            optional = self.used["optional"]
            closed["anyOf"] = [self._close(branch, level + 1) for branch in branches]
            # The router treats null as absent only where it can tell which branch is meant.
            kinds = [branch.get("type") for branch in branches if branch.get("type") != "null"]
            is_plain = self.used["optional"] == optional and all(isinstance(kind, str) for kind in kinds)
            if self._all_required and len(kinds) > 1 and not is_plain:
                raise _Unfit
            return _described(closed, rest)
        if "const" in rest:
            rest["enum"] = [rest.pop("const")]
        if "enum" in rest:
            choices = self._enum(rest.pop("enum"), _types(closed))
            closed.pop("type", None)
            closed |= choices
            if "anyOf" in choices:
                self.used["unions"] += 1
                return _described(closed, rest)
        types = _types(closed)
        self.used["unions"] += len(types) > 1
        if not types:
            raise _Unfit
        if "object" in types:
            closed |= self._object(rest, level)
        if "array" in types:
            closed["items"] = self._close(rest.pop("items", None), level + 1)
        if "string" in types and rest.get("format") in _FORMATS:
            closed["format"] = rest.pop("format")
        return _described(closed, rest)

    def _object(self, rest: Schema, level: int) -> Schema:
        fields, required = rest.pop("properties", None), rest.pop("required", [])
        if (
            fields is None
            or rest.pop("additionalProperties", False) is not False
            or set(required) - set(fields)
        ):
            raise _Unfit
        properties = {name: self._close(field, level + 1) for name, field in fields.items()}
        optional = [name for name in fields if name not in required]
        self.used.update(optional=len(optional), characters=sum(map(len, fields)))
        if self._all_required:
            # The router treats this null as absent. If null is a valid value, as it is for clearing a field,
            # absence cannot be expressed, unless absence means null anyway.
            if any(
                _allows_null(properties[name]) and fields[name].get("default", ...) is not None
                for name in optional
            ):
                raise _Unfit
            properties |= {name: _or_null(properties[name]) for name in optional}
            required = list(fields)
        return {"properties": properties, "required": required, "additionalProperties": False}

    def _enum(self, values: list[Any], declared: list[str]) -> Schema:
        """Anthropic refuses an `enum` beside a list of types, so each type gets a branch."""
        if any(type(value) not in _TYPES for value in values):
            raise _Unfit
        characters = sum(len(str(value)) for value in values)
        is_long = len(values) > 250 and characters > 15_000
        self.used.update({"enum values": len(values), "characters": characters, "long enums": int(is_long)})
        by_type: dict[str, list[Any]] = {}
        for value in values:
            kind = _TYPES[type(value)]
            kind = "number" if kind == "integer" and "number" in declared else kind
            if kind in declared or not declared:
                by_type.setdefault(kind, []).append(value)
        branches: list[Schema] = [
            {"type": kind} | ({} if kind == "null" else {"enum": its}) for kind, its in by_type.items()
        ]
        if not branches:
            raise _Unfit
        return branches[0] if len(branches) == 1 else {"anyOf": branches}

    def _resolve(self, reference: str) -> Schema:
        start, *path = reference.split("/")
        target: Any = self._schema
        for key in path:
            target = target.get(key) if isinstance(target, dict) else None
        if start != "#" or not isinstance(target, dict):
            raise _Unfit
        return target


def _types(schema: Schema) -> list[str]:
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else list(named)


def _allows_null(schema: Schema) -> bool:
    return "null" in _types(schema) or any(map(_allows_null, schema.get("anyOf", [])))


def _or_null(schema: Schema) -> Schema:
    if _allows_null(schema):
        return schema
    rules = {key: value for key, value in schema.items() if key != "description"}
    about = {key: value for key, value in schema.items() if key == "description"}
    return {**about, "anyOf": [*rules.get("anyOf", [rules]), {"type": "null"}]}


def _described(schema: Schema, moved: Schema) -> Schema:
    if not moved:
        return schema
    return {
        **schema,
        "description": f"{schema.get('description', '')} {json.dumps(moved, ensure_ascii=False)}".strip(),
    }
