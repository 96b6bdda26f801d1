"""Reads a JSON list of texts, and prints the list of their o200k token counts."""

import json
import sys

import tiktoken  # type: ignore[import-not-found, unused-ignore]

if __name__ == "__main__":
    encoding = tiktoken.get_encoding("o200k_base")
    json.dump([len(encoding.encode_ordinary(text)) for text in json.load(sys.stdin)], sys.stdout)
