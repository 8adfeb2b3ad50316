"""Put the compiled BPF program in the wheel, if the machine that builds it has clang."""

import runpy
import tempfile
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileProgram(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compiling = runpy.run_path(str(Path(self.root, "collector/tracing/compiling.py")))
        if version == "editable" or not (clang := compiling["find_clang"]()):
            return
        try:
            compiled = compiling["compile_object"](clang)
        except CalledProcessError:
            self.app.display_warning(f"{clang} cannot compile BPF: the wheel holds the source only")
            return
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name, compiling["object_name"]())
        path.write_bytes(compiled)
        build_data["force_include"][str(path)] = f"jouletrace/collector/tracing/{path.name}"
