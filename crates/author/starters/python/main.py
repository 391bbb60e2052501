"""`run` gets arguments that were repaired and checked against `input_schema`. What it prints is its log."""

from typing import Any

import skillet


def run(arguments: dict[str, Any], context: Any) -> dict[str, Any]:
    degrees, to_celsius = arguments["degrees"], arguments["to"] == "celsius"
    if degrees < (-459.67 if to_celsius else -273.15):
        raise skillet.Failure("invalid_input", f"{degrees} is below absolute zero.", "Check the number.")
    return {"degrees": (degrees - 32) * 5 / 9 if to_celsius else degrees * 9 / 5 + 32}
