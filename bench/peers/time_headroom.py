"""Reads a JSON list of [command, output]; prints Headroom's text and the seconds of ROUNDS warm calls."""

import json
import sys
import time

from headroom import compress  # type: ignore[import-not-found, unused-ignore]


def shape(command: str, output: str) -> str:
    """Compresses the output as the newest result of a shell tool, with the default settings."""
    # In Anthropic's format, in which Headroom shortens more than in OpenAI's.
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}
    messages = [
        {"role": "user", "content": "Run the command."},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": output}]},
    ]
    # The model only chooses the tokenizer; this one's is o200k, which is at hand offline.
    return str(compress(messages, model="gpt-4o").messages[-1]["content"][0]["content"])


def seconds(command: str, output: str) -> float:
    start = time.perf_counter()
    shape(command, output)
    return time.perf_counter() - start


if __name__ == "__main__":
    cases, rounds = json.load(sys.stdin), int(sys.argv[1])
    texts = [shape(command, output) for command, output in cases]
    # Headroom caches by content, so each round adds a line break, as examples/shape_corpus.rs does.
    times = [[seconds(command, text + "\n" * (1 + n)) for n in range(rounds)] for command, text in cases]
    json.dump([{"text": text, "seconds": own} for text, own in zip(texts, times, strict=True)], sys.stdout)
