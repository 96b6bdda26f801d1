"""Real packages install their dependencies and run their own tests: in `auto` mode, and without cofferdam."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass

from harness.bench import Bench, Site
from harness.figures import table
from harness.model import scripted
from harness.outcome import Failed, Missing, require

TIMEOUT_S = 1800
# More than any of the packages needs.
MAX_HOSTS = 4
CARGO_PASS = r"^test (.+) \.\.\. ok$"
PYTEST_PASS = r"^PASSED (.+)$"
TAP_PASS = r"^\s*ok \d+ (?:- )?(.+?)(?: # time=.*)?$"
VENV = "python3 -m venv .venv && .venv/bin/pip install"
PYTEST = ".venv/bin/python -m pytest -rp -q -p no:cacheprovider"


@dataclass(frozen=True)
class Package:
    name: str
    kind: str
    # Run without cofferdam, in an empty folder. It leaves the source in `package`.
    download: str
    install: str
    test: str
    # Matches the line of each test that passed, with its name as the group.
    passed: str


def crate(name: str, version: str) -> str:
    return f"cargo info -q {name}@{version} && cp -r ~/.cargo/registry/src/*/{name}-{version} package"


def sdist(name: str, version: str) -> str:
    download = f"python3 -m venv v && v/bin/pip download -q --no-deps --no-binary {name} {name}=={version}"
    return f"{download} && mkdir package && tar xf *.tar.gz -C package --strip-components 1"


def tarball(name: str, version: str) -> str:
    return f"npm pack -s {name}@{version} && tar xf *.tgz"


CARGO_TEST = "cargo test --no-fail-fast"
PACKAGES = [
    Package("semver 1.0.26", "Rust", crate("semver", "1.0.26"), "cargo fetch", CARGO_TEST, CARGO_PASS),
    Package("tempfile 3.20.0", "Rust", crate("tempfile", "3.20.0"), "cargo fetch", CARGO_TEST, CARGO_PASS),
    Package(
        "mockito 1.7.0",
        "Rust, servers",
        crate("mockito", "1.7.0"),
        "cargo fetch",
        CARGO_TEST,
        CARGO_PASS,
    ),
    Package("click 8.1.8", "Python", sdist("click", "8.1.8"), f"{VENV} . pytest==8.3.4", PYTEST, PYTEST_PASS),
    Package(
        "tornado 6.4.2",
        "Python, servers",
        sdist("tornado", "6.4.2"),
        f"{VENV} . pytest==8.1.2",
        f"{PYTEST} tornado/test",
        PYTEST_PASS,
    ),
    Package(
        "werkzeug 3.1.3",
        "Python with uv, servers",
        sdist("werkzeug", "3.1.3"),
        f"{VENV} uv && .venv/bin/uv pip install . -r requirements/tests.txt",
        PYTEST,
        PYTEST_PASS,
    ),
    Package(
        "minimist 1.2.8",
        "Node with pnpm",
        tarball("minimist", "1.2.8"),
        "npx --yes pnpm@10 install",
        "node_modules/.bin/tape 'test/**/*.js'",
        TAP_PASS,
    ),
    Package(
        "@fastify/websocket 11.0.2",
        "Node, servers",
        tarball("@fastify/websocket", "11.0.2"),
        "npm install --no-audit --legacy-peer-deps",
        "for file in test/*.test.js; do node --test-reporter=tap $file; done",
        TAP_PASS,
    ),
    Package(
        "libuv of uvloop 0.21.0",
        "C, servers and terminals",
        sdist("uvloop", "0.21.0") + " && mv package all && mv all/vendor/libuv package",
        "sh autogen.sh && ./configure -q && make -j2 test/run-tests",
        "test/run-tests",
        r"^ok \d+ - (\w+)$",
    ),
]


def in_auto(site: Site, line: str, hosts: list[str]) -> str:
    """A scripted model runs the line, with nobody to ask. Gives the result that the model gets."""
    with scripted(1, lambda _: ("shell", {"command": line, "timeout_s": TIMEOUT_S})) as (flags, requests):
        allowed = [f"--allow-host={host}" for host in hosts]
        site.cofferdam("run", "Go on.", "--mode=auto", *allowed, *flags, status=None).run()
    return str(json.loads(requests[-1].body)["messages"][-1]["content"])


def install_in_auto(site: Site, line: str) -> list[str]:
    """Allows each host that a failed install names, as a person would. Gives those hosts."""
    hosts: list[str] = []
    while not re.search(r"^\[exit 0\b", result := in_auto(site, line, hosts), re.MULTILINE):
        named = re.search(r"`--allow-host ([^`]+)`", result)
        if named is None or len(hosts) == MAX_HOSTS:
            raise Failed(f"`{line}` failed in the sandbox: {result}")
        hosts.append(named[1])
    return hosts


def passed(site: Site, package: Package) -> list[str]:
    log = (site.workspace / "tests.log").read_text(errors="replace")
    return re.findall(package.passed, log.replace(str(site.folder), ""), re.MULTILINE)


def row(bench: Bench, package: Package) -> list[object]:
    source, plain, confined = (bench.site_with_toolchains() for _ in range(3))
    source.shell(package.download).run()
    for site in (plain, confined):
        shutil.rmtree(site.workspace)
        shutil.copytree(source.workspace / "package", site.workspace, symlinks=True)
    test = f"({package.test}) > tests.log 2>&1"
    plain.shell(package.install).run()
    plain.shell(test, status=None).run()
    hosts = install_in_auto(confined, package.install)
    in_auto(confined, test, hosts)

    theirs, ours = passed(plain, package), passed(confined, package)
    require(len(theirs) > 0, f"no test of {package.name} passed without cofferdam")
    lost = sorted(set(theirs) - set(ours))
    print(f"{package.name}: allowed {hosts}; only without cofferdam: {lost}", file=sys.stderr)
    return [package.name, package.kind, f"{len(theirs):,}", f"{len(ours):,}", len(lost), len(hosts)]


def measure(bench: Bench) -> None:
    if os.geteuid() == 0:
        raise Missing("root is not what users are; run this group as an ordinary user")
    header = ["Package", "Kind", "Pass without cofferdam", "Pass in `auto`", "Lost", "Hosts allowed"]
    table(header, (row(bench, package) for package in PACKAGES[: bench.size(len(PACKAGES), 1)]))
