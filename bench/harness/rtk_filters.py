"""Picks the `rtk pipe --filter` that suits a shell command line."""

import re

CI_LOG = r"gh run view .*--log(-failed)?|curl .*/consoleText"  # GitHub Actions and Jenkins.
SERVICE_LOG = r"(docker|kubectl) logs|journalctl|(cat|tail) .*\.log"

# Each pattern matches from the name of the program on.
FILTERS = {
    "cargo-test": r"cargo (test|nextest)",
    "ctest": r"ctest",
    "find": r"find|fd",
    "git-diff": r"git (diff|show)",
    "git-log": r"git log",
    "git-status": r"git status",
    "go-build": r"go (build|vet)",
    "go-test": r"go test .*-json",  # This filter discards plain text.
    "grep": r"e?grep|rg|git grep",
    "log": f"{CI_LOG}|{SERVICE_LOG}",
    "mypy": r"mypy",
    "prettier": r"prettier",
    "pytest": r"pytest",
    "ruff-check": r"ruff check",
    "ruff-format": r"ruff format",
    "tsc": r"tsc",
    "vitest": r"vitest",
}

HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+).*?^\s*\1$""", re.DOTALL | re.MULTILINE)
QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
SEPARATOR = re.compile(r"&&|\|\||[;\n]")
PYTHON_MODULE = r"\S*python[\d.]*(?: -[WX] \S+| -\w)*? -m"
LAUNCHER = rf"sudo|env|time|timeout \S+|npx|uvx|uv run|(?:conda|micromamba) run -n \S+|{PYTHON_MODULE}"
# What can precede the name of the program: variables, launchers and its folder.
PREFIX = re.compile(rf"(?:(?:\w+=\S*|{LAUNCHER}) )*(?:\S*/)?")


def for_command(line: str) -> str | None:
    """The filter of the last command that has one. A pipeline counts as its first program.

    So `cd src && pytest | grep FAIL` gets `pytest`, and `pip install pytest` gets none.
    """
    unquoted = QUOTED.sub("_", HERE_DOCUMENT.sub("", line).replace("\\\n", " "))
    for pipeline in reversed(SEPARATOR.split(unquoted)):
        first = " ".join(pipeline.partition("|")[0].split())
        command = PREFIX.sub("", first, count=1)
        for name, pattern in FILTERS.items():
            if re.match(rf"(?:{pattern})(?: |$)", command):
                return name
    return None
