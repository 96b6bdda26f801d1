"""The settings of a run, and throwaway homes and workspaces to measure in."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.process import Command

ROOT = Path(__file__).resolve().parents[2]
PROBE = ROOT / "tests/fixtures/guests/probe.wasm"
ROGUE = ROOT / "tests/fixtures/guests/rogue.wasm"
SMALL_TEXT = "".join(f"line {number} of a small file\n" for number in range(20))
TOOLCHAIN_VARIABLES = (
    "LANG",
    "RUSTUP_",
    "PYENV_",
    "PIP_",
    "UV_",
    "NPM_",
    "NODE_",
    "SSL_",
    "HTTP",
    "NO_PROXY",
)
REGISTRY_SETTINGS = (".cargo/config.toml", ".npmrc", ".config/pip/pip.conf")

Call = tuple[str, Mapping[str, object]]
READ: Call = ("read", {"path": "small.txt"})


@dataclass(frozen=True)
class Site:
    """One home and one workspace, which holds `small.txt`."""

    binary: Path
    folder: Path
    env: dict[str, str]

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    def cofferdam(self, *args: str | Path, status: int | None = 0) -> Command:
        return Command([self.binary, "-C", self.workspace, *args], self.env, status=status)

    def batch(self, calls: Iterable[Call], status: int = 0) -> Command:
        with tempfile.NamedTemporaryFile("w", dir=self.folder, suffix=".jsonl", delete=False) as file:
            file.writelines(json.dumps({"tool": tool, "args": args}) + "\n" for tool, args in calls)
        return self.cofferdam("batch", file.name, status=status)

    def shell(self, line: str, status: int | None = 0) -> Command:
        """Runs a line in the workspace without cofferdam."""
        return Command(
            ["/bin/bash", "-c", f"cd {shlex.quote(str(self.workspace))} && {line}"], self.env, status=status
        )

    def read(self) -> Command:
        return self.cofferdam("call", "read", "path=small.txt")

    def install_probe(self) -> None:
        self.cofferdam("plugin", "install", PROBE, "--yes", "--allow=read:.", "--allow=write:.").run()


@dataclass(frozen=True)
class Bench:
    binary: Path
    shape_corpus: Path
    real: Path | None
    corpus: Path | None
    sources: Path | None
    earlier: Path | None
    peers: Path
    quick: bool
    scratch: Path

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def site(self, config: str = "", *, empty_cache: bool = False) -> Site:
        """Nothing of the user's is read or written, and no key is in the environment."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "user"),
            "COFFERDAM_HOME": str(folder / "home"),
            "COFFERDAM_CACHE": str((folder if empty_cache else self.scratch) / "cache"),
        }
        site = Site(self.binary, folder, env)
        for path in (site.home, site.workspace, folder / "user"):
            path.mkdir(mode=0o700)
        (site.home / "config.toml").write_text(config)
        (site.workspace / "small.txt").write_text(SMALL_TEXT)
        return site

    def site_with_toolchains(self) -> Site:
        """The site's user has this user's toolchains and registry settings, and empty package caches."""
        site, home = self.site(), Path.home()
        for name, value in os.environ.items():
            if name.upper().startswith(TOOLCHAIN_VARIABLES) and "CACHE" not in name.upper():
                site.env[name] = value
        if (home / ".rustup").is_dir():
            site.env.setdefault("RUSTUP_HOME", str(home / ".rustup"))
        for name in REGISTRY_SETTINGS:
            copy = Path(site.env["HOME"]) / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if (home / name).is_file():
                shutil.copy(home / name, copy)
        return site
