"""Puts the API's descriptors into the package. Unlike generated code, they fit any release of protobuf."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Descriptors(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # A source distribution already contains the descriptors.
        if (root / "PKG-INFO").exists():
            return
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--include_imports", "--proto_path=."]
        output = f"--descriptor_set_out={root / 'src/skillet_client/api.binpb'}"
        services = ["skillet/v1/skills.proto", "skillet/v1/files.proto"]
        subprocess.run([*protoc, output, *services], cwd=root / "../../proto", check=True)
