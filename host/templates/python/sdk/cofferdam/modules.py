"""Lets a plugin import modules while it runs.

A component is a snapshot of the interpreter, taken once `plugin.py` has been imported, and has no
files of its own. So the snapshot gets the sources of the standard library, of the project and of
each package in use, and imports are served from those.
"""

import ast
import importlib.util
import linecache
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType

# Large parts of the standard library that cannot work in a sandbox.
_LEFT_OUT = {
    "ensurepip",
    "idlelib",
    "pydoc_data",
    "test",
    "tkinter",
    "turtle",
    "turtledemo",
    "venv",
}


class _Sources(MetaPathFinder, InspectLoader):
    def __init__(self) -> None:
        # By module name: the file's name, and its compressed content.
        self.modules: dict[str, tuple[str, bytes]] = {}

    def add(self, name: str, path: str) -> None:
        if os.path.isdir(path):
            self.modules[name] = (f"{name.replace('.', '/')}/__init__.py", zlib.compress(b""))
            for entry in os.listdir(path):
                stem = entry.removesuffix(".py")
                if stem.isidentifier() and stem != "__pycache__":
                    self.add(f"{name}.{stem}", os.path.join(path, entry))
        elif path.endswith(".py"):
            with open(path, "rb") as file:
                content = zlib.compress(file.read())
            self.modules[name.removesuffix(".__init__")] = (f"{name.replace('.', '/')}.py", content)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self.modules:
            return None
        return ModuleSpec(fullname, self, is_package=self.is_package(fullname))

    def is_package(self, fullname: str) -> bool:
        return self.modules[fullname][0].endswith("/__init__.py")

    def get_source(self, fullname: str) -> str:
        return importlib.util.decode_source(zlib.decompress(self.modules[fullname][1]))

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_source(fullname), self.modules[fullname][0], "exec")

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = self.modules[module.__name__][0]
        exec(self.get_code(module.__name__), vars(module))

    def lines(self, filename: str, module_globals: object = None) -> list[str]:
        """The lines of a file in a traceback, which may start with a folder of the build."""
        parts = filename.removesuffix(".py").removesuffix("/__init__").split("/")
        names = (".".join(parts[start:]) for start in range(len(parts)))
        name = next((name for name in names if name in self.modules), None)
        return self.get_source(name).splitlines(keepends=True) if name else []


def embed() -> None:
    """Keeps the sources. It runs during the build, after the plugin's own imports."""
    if PathFinder not in sys.meta_path:
        return
    sources = _Sources()
    project = os.path.dirname(getattr(sys.modules.get("plugin"), "__file__", None) or "")
    pending = {name.partition(".")[0] for name in (*sys.modules, *sys.stdlib_module_names)}
    done = set(_LEFT_OUT)
    while pending := pending - done:
        done.add(name := pending.pop())
        spec = PathFinder.find_spec(name)
        for path in (spec.submodule_search_locations or [spec.origin or ""]) if spec else []:
            if os.path.dirname(path) != project:
                sources.add(name, path)
                continue
            # The project's own code may import a package inside a function.
            known = set(sources.modules)
            sources.add(name, path)
            for added in set(sources.modules) - known:
                pending.update(_imported(sources.get_source(added)))
    # From now on nothing looks for a file, which the sandbox would refuse and record.
    sys.meta_path[sys.meta_path.index(PathFinder)] = sources
    vars(linecache).update(getlines=sources.lines, checkcache=lambda filename=None: None)


def _imported(source: str) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module.partition(".")[0]
