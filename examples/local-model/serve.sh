#!/usr/bin/env bash
# Serves SmolLM2-1.7B-Instruct on 127.0.0.1:PORT until it is stopped. The first run downloads
# 3.4 GB, needs 7 GB in DIR and leaves a model of 1.8 GB. A later run does only what is missing.
set -euo pipefail

model=HuggingFaceTB/SmolLM2-1.7B-Instruct
converter_packages=(gguf==0.19.0 numpy==2.4.6)

if [[ $# -ne 2 ]]; then
  echo "usage: $0 DIR PORT" >&2
  exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
dir=$(cd "$1" && pwd)
port=$2
PATH=$PATH:$dir/llama/bin

install_llama() {
  local conda build='llama.cpp=*=cpu*'
  if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "llama-server is missing: install llama.cpp, or micromamba so that this script can" >&2
    exit 1
  fi
  [[ $(uname) == Linux ]] || build=llama.cpp
  echo "Installing llama.cpp from conda-forge" >&2
  "$conda" create --yes --quiet --prefix "$dir/llama" --override-channels --channel conda-forge "$build" >&2
}

# Each file gets its name only when it is whole, so a step that was killed is done again.
download() {
  local file=$dir/source/$1
  [[ -f $file ]] && return
  echo "Downloading $1" >&2
  curl --fail --location --progress-bar --retry 3 --create-dirs --output "$file.part" \
    "https://huggingface.co/$model/resolve/main/$1"
  mv "$file.part" "$file"
}

make_model() {
  if [[ ! -f $dir/f16.gguf ]]; then
    for file in config.json tokenizer.json model.safetensors; do download $file; done
    echo "Converting" >&2
    python3 -m venv "$dir/python"
    "$dir/python/bin/pip" install --quiet --disable-pip-version-check "${converter_packages[@]}"
    "$dir/python/bin/python" "$here/convert.py" "$dir/source" "$dir/f16.part"
    mv "$dir/f16.part" "$dir/f16.gguf"
    rm "$dir/source/model.safetensors"
  fi
  echo "Quantising" >&2
  if ! llama-quantize "$dir/f16.gguf" "$dir/q8.part" Q8_0 >"$dir/quantize.log" 2>&1; then
    echo "llama-quantize failed: see $dir/quantize.log" >&2
    exit 1
  fi
  mv "$dir/q8.part" "$dir/q8.gguf"
  rm "$dir/f16.gguf"
}

if ! command -v llama-server >/dev/null || ! command -v llama-quantize >/dev/null; then install_llama; fi
[[ -f $dir/q8.gguf ]] || make_model

echo "Serving on http://127.0.0.1:$port/v1; the log is $dir/server.log" >&2
# One slot, so that every request meets the cached prompt of the one before.
exec llama-server --model "$dir/q8.gguf" --alias smollm2 --host 127.0.0.1 --port "$port" \
  --jinja --chat-template-file "$here/chat.jinja" --ctx-size 8192 --parallel 1 --temp 0 >"$dir/server.log" 2>&1
