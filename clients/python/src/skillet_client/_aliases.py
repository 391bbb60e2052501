"""ASCII aliases for the parameter names that Anthropic refuses, such as `filter[id]` or `城市`."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from ._schemas import Schema, loose


def offered(schema: Schema) -> Schema:
    """Renames each refused parameter to its alias, and puts the real name in its description."""
    if all(_alias(name) == name for name in schema.get("properties", {})):
        return schema
    properties = {_alias(name): _named(name, field) for name, field in schema["properties"].items()}
    return {**schema, "properties": properties, "required": list(map(_alias, schema.get("required", [])))}


def may_be_among(arguments: Mapping[str, Any]) -> bool:
    return any(re.search(r"_[0-9a-f]{8}$", name) for name in arguments)


def restored(arguments: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    names = {_alias(name): name for name in loose(schema)["properties"] if name not in arguments}
    return {names.get(given, given): value for given, value in arguments.items()}


def _alias(name: str) -> str:
    """An alias depends only on the name, so it means the same in every version of a skill."""
    if re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name):
        return name
    readable = "_".join(re.findall(r"[a-zA-Z0-9]+", name))[:55] or "arg"
    return f"{readable}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _named(name: str, field: Any) -> Any:
    if _alias(name) == name or field is False:
        return field
    rules = field if isinstance(field, dict) else {}
    return {**rules, "description": f"`{name}`. {rules.get('description', '')}".strip()}
