#!/usr/bin/env bash
# Starts the local model, lets it fix a bug with `cofferdam run`, runs the test and stops the model.
# The model is kept in DIR. COFFERDAM names the program, which is otherwise built from this checkout.
set -euo pipefail

if [[ $# -gt 2 ]]; then
  echo "usage: $0 [DIR [PORT]]" >&2
  exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
dir=${1:-$here/../../target/local-model}
port=${2:-8089}
url=http://127.0.0.1:$port
cofferdam=(cargo run --quiet --manifest-path "$here/../../Cargo.toml" --)
[[ -z ${COFFERDAM:-} ]] || cofferdam=("$COFFERDAM")
"${cofferdam[@]}" --version

scratch=$(mktemp -d)
# In a group of its own, so that stopping it also stops a download.
set -m
"$here/serve.sh" "$dir" "$port" </dev/null &
server=$!
set +m
trap 'kill -- "-$server" 2>/dev/null || true; wait "$server" || true; rm -rf "$scratch"' EXIT

until curl --silent --fail --noproxy '*' --output /dev/null "$url/health"; do
  if ! kill -0 "$server" 2>/dev/null; then
    echo "the server did not start: see above, and $dir/server.log" >&2
    exit 1
  fi
  sleep 1
done

project=$scratch/project
mkdir "$project"
printf 'def area(width, height):\n    return width + height\n' >"$project/shapes.py"
echo "The first reply can take minutes on a small CPU." >&2
COFFERDAM_HOME=$scratch/home "${cofferdam[@]}" -C "$project" run --yes --max-steps 6 \
  --model compatible/smollm2 --base-url "$url/v1" --context-window 8192 \
  'Use the edit tool on shapes.py: replace the old text "width + height" with the new text "width * height".'

cd "$project"
cat shapes.py
python3 -c 'from shapes import area; assert area(3, 4) == 12, "the bug is still there"; print("The test passes.")'
