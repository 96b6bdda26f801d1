"""Converts a SmolLM2 download to a 16-bit GGUF file: convert.py FOLDER OUT.gguf."""

import json
import math
import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]
from gguf import GGUFWriter, TokenType  # type: ignore[import-not-found, unused-ignore]
from numpy.typing import NDArray  # type: ignore[import-not-found, unused-ignore]

MODEL_PARTS = {"model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output"}
LAYER_PARTS = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


@dataclass(frozen=True)
class Weight:
    """One tensor of a safetensors file, under its GGUF name."""

    name: str
    shape: tuple[int, ...]
    offset: int

    @property
    def dtype(self) -> np.dtype[Any]:
        """llama.cpp needs the norms, which are vectors, at full precision."""
        return np.dtype(np.float32 if len(self.shape) == 1 else np.float16)

    def load(self, file: Path, head_size: int) -> NDArray[Any]:
        # A bfloat16 is the upper half of a float32.
        halves = np.zeros((math.prod(self.shape), 2), "<u2")
        halves[:, 1] = np.fromfile(file, "<u2", len(halves), offset=self.offset)
        values = halves.view("<f4").reshape(self.shape)
        if self.name.endswith(("attn_q.weight", "attn_k.weight")):
            values = values[rotary_order(len(values), head_size)]
        return values.astype(self.dtype)


def rotary_order(rows: int, head_size: int) -> list[int]:
    """Transformers rotates row i of a head with row i + half; llama.cpp needs the two adjacent."""
    half = head_size // 2
    return [head + i + side for head in range(0, rows, head_size) for i in range(half) for side in (0, half)]


def gguf_name(name: str) -> str:
    part = name.removesuffix(".weight")
    if part in MODEL_PARTS:
        return f"{MODEL_PARTS[part]}.weight"
    layer, part = part.removeprefix("model.layers.").split(".", 1)
    return f"blk.{layer}.{LAYER_PARTS[part]}.weight"


def list_weights(file: Path) -> list[Weight]:
    with file.open("rb") as stream:
        (length,) = struct.unpack("<Q", stream.read(8))
        entries = {name: entry for name, entry in json.loads(stream.read(length)).items() if "dtype" in entry}
        data = stream.tell()
    if others := {entry["dtype"] for entry in entries.values()} - {"BF16"}:
        sys.exit(f"{file} holds {', '.join(sorted(others))} tensors; only BF16 can be converted")
    return [
        Weight(gguf_name(name), tuple(entry["shape"]), data + entry["data_offsets"][0])
        for name, entry in entries.items()
    ]


def describe_model(out: GGUFWriter, config: dict[str, Any]) -> None:
    for key, source in {
        "llama.block_count": "num_hidden_layers",
        "llama.context_length": "max_position_embeddings",
        "llama.embedding_length": "hidden_size",
        "llama.feed_forward_length": "intermediate_size",
        "llama.attention.head_count": "num_attention_heads",
        "llama.attention.head_count_kv": "num_key_value_heads",
        "tokenizer.ggml.bos_token_id": "bos_token_id",
        "tokenizer.ggml.eos_token_id": "eos_token_id",
    }.items():
        out.add_uint32(key, config[source])
    out.add_float32("llama.attention.layer_norm_rms_epsilon", config["rms_norm_eps"])
    out.add_float32("llama.rope.freq_base", config["rope_theta"])


def describe_tokenizer(out: GGUFWriter, tokenizer: dict[str, Any]) -> None:
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    types = [TokenType.NORMAL] * len(texts)
    for added in tokenizer["added_tokens"]:
        types[added["id"]] = TokenType.CONTROL
    out.add_string("tokenizer.ggml.model", "gpt2")
    out.add_string("tokenizer.ggml.pre", "smollm")
    out.add_bool("tokenizer.ggml.add_bos_token", False)
    out.add_array("tokenizer.ggml.tokens", [texts[number] for number in range(len(texts))])
    out.add_array("tokenizer.ggml.token_type", types)
    out.add_array("tokenizer.ggml.merges", tokenizer["model"]["merges"])


def convert(folder: Path, target: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    file = folder / "model.safetensors"
    weights = list_weights(file)
    out = GGUFWriter(target, "llama")
    describe_model(out, config)
    describe_tokenizer(out, json.loads((folder / "tokenizer.json").read_bytes()))
    # The index goes first, so that only one tensor is in memory at a time.
    for weight in weights:
        size = math.prod(weight.shape) * weight.dtype.itemsize
        out.add_tensor_info(weight.name, weight.shape, weight.dtype, size)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_ti_data_to_file()
    for weight in weights:
        out.write_tensor_data(weight.load(file, config["hidden_size"] // config["num_attention_heads"]))
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
