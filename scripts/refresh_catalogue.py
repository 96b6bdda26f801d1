"""Writes host/catalogue/ from the model data in LiteLLM's latest release, which pip downloads.

Usage: python3 scripts/refresh_catalogue.py [WHEEL]
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent / "host/catalogue"
DATA = "litellm/model_prices_and_context_window_backup.json"
PROVIDERS = {"anthropic", "openai", "gemini", "deepseek", "mistral", "groq", "xai", "azure", "openrouter"}
PRICES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
LONG = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")

Entry = dict[str, Any]


def prices(entry: Entry, suffix: str = "") -> Entry:
    """Prices for a million tokens. With a suffix, those of long requests, where they differ."""
    found = {name: entry.get(key + suffix, entry.get(key)) for name, key in PRICES.items()}
    return {name: round(price * 1e6, 6) for name, price in found.items() if price is not None}


def model(name: str, entry: Entry) -> Entry | None:
    """The catalogue's line for a model that chats and calls tools, else None."""
    provider = entry.get("litellm_provider")
    window, reply = entry.get("max_input_tokens"), entry.get("max_output_tokens")
    is_agent = entry.get("mode") in ("chat", "responses") and entry.get("supports_function_calling")
    name = name.removeprefix(f"{provider}/").lower()
    # A fine-tuned model has a name of its own, and Azure's regions are no part of a deployment's name.
    is_usable = not name.startswith("ft:") and not (provider == "azure" and "/" in name)
    if provider not in PROVIDERS or not (window and reply and is_agent and is_usable):
        return None
    price = prices(entry)
    if long := next(filter(None, map(LONG.fullmatch, entry)), None):
        price |= {"long_above": int(long[2]) * 1000, "long": prices(entry, long[1])}
    return {
        "id": f"{provider}/{name}",
        "context_window": int(window),
        "max_output_tokens": int(reply),
        "vision": bool(entry.get("supports_vision")),
        "thinking": bool(entry.get("supports_reasoning")),
        "prices": price if "input" in price and "output" in price else None,
    }


def refresh(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        data = json.loads(archive.read(DATA))
        licence = next(name for name in archive.namelist() if name.endswith("dist-info/licenses/LICENSE"))
        terms = archive.read(licence).decode()
    if "MIT License" not in terms:
        sys.exit("the data is no longer under the MIT licence; nothing was written")
    found = (model(name, entry) for name, entry in data.items())
    models = {entry["id"]: entry for entry in found if entry}
    lines = (json.dumps(models[name], separators=(",", ":")) + "\n" for name in sorted(models))
    (FOLDER / "models.jsonl").write_text("".join(lines), encoding="utf-8")
    credit = f"models.jsonl is derived from the model data of LiteLLM {wheel.name.split('-')[1]}.\n\n"
    (FOLDER / "LICENSE").write_text(credit + terms[terms.index("MIT License") :], encoding="utf-8")
    print(f"{len(models)} models")


def main() -> None:
    if len(sys.argv) > 1:
        refresh(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--dest", folder, "litellm"], check=True)
        refresh(next(Path(folder).glob("*.whl")))


if __name__ == "__main__":
    main()
