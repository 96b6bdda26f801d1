"""Installs each entry of the built-in index in an empty home, and has a scripted model use it."""

import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.bench import ROOT, Bench, Call, Site
from harness.figures import duration, megabytes, table
from harness.model import scripted
from harness.outcome import require

FILES = {
    "src/app.ts": 'import { twice } from "./lib";\nconsole.log(twice(21));\n',
    "src/lib.ts": "export const twice = (n: number): number => n * 2;\n",
    "sum.rb": 'require "csv"\nrequire "json"\nFile.write(ARGV[1], JSON.dump(CSV.read(ARGV[0])))\n',
    "sum.csv": "a,b\n1,2\n",
    "in.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">'
    '<rect width="5" height="5"/></svg>',
    "add.c": "int add(int a, int b) { return a + b; }\n",
    "x.smt2": "(declare-const x (_ BitVec 8)) (assert (= (bvadd x #x01) #x03)) (check-sat)\n",
    "top.v": "module top(input a, b, output y); assign y = a & b; endmodule\n",
    "hdl/a.si": "unit main(output uint8 leds) { always { leds = 1; } }\n",
    "a.geojson": '{"type":"FeatureCollection","features":[{"type":"Feature","properties":{},"geometry":'
    '{"type":"Polygon","coordinates":[[[0,0],[2,0],[2,2],[0,2],[0,0]]]}}]}',
}


@dataclass(frozen=True)
class Use:
    args: list[str]
    read: list[str]
    # What the file that it makes holds, or its answer if it makes none.
    expected: bytes
    made: str | None = None
    write: list[str] = field(default_factory=list)


# In this order, as the FPGA tools each take the file of the one before.
USES = {
    "esbuild": Use(["src/app.ts", "--bundle", "--outfile=app.js"], ["src"], b"n * 2", "app.js"),
    "ruby": Use(["sum.rb", "sum.csv", "sum.json"], ["sum.rb", "sum.csv"], b'["1","2"]', "sum.json"),
    "resvg": Use(["in.svg", "out.png"], ["in.svg"], b"\x89PNG", "out.png"),
    "usvg": Use(["in.svg", "out.svg"], ["in.svg"], b"L 5 5", "out.svg"),
    "tsc": Use(["src/lib.ts", "--outDir", "built"], ["src"], b"(n) => n * 2", "built/lib.js", ["built"]),
    "llvm": Use(["clang", "-S", "add.c", "-o", "obj/add.s"], ["add.c"], b"i32.add", "obj/add.s", ["obj"]),
    "boolector": Use(["-m", "x.smt2"], ["x.smt2"], b"#b00000010"),
    "geolibre": Use(
        ["centroid_vector", "--input=a.geojson", "--output=b.geojson"], ["a.geojson"], b"[1,1]", "b.geojson"
    ),
    "silice": Use(["hdl/a.si", "-o", "hdl/a.v"], ["hdl"], b"module M_main", "hdl/a.v", ["hdl"]),
    "yosys": Use(
        ["-qp", "read_verilog top.v; synth_ice40 -json top.json"], ["top.v"], b"SB_LUT4", "top.json"
    ),
}


def model_calls(site: Site, call: Call) -> tuple[str, float]:
    """Gives what the model was told, and how long the call took."""
    with scripted(1, lambda _: call) as (flags, requests):
        site.cofferdam("run", "Use the tool.", "--yes", *flags).run()
    return json.loads(requests[1].body)["messages"][-1]["content"], requests[1].seconds


def try_out(site: Site, name: str, use: Use) -> float:
    """The tool fails without its input's name, works with it, and `undo` takes its file back."""
    made = site.workspace / use.made if use.made else None

    def attempt(read: list[str], write: list[str]) -> tuple[bool, str, float]:
        said, seconds = model_calls(site, (name, {"args": use.args, "read": read, "write": write}))
        result = said.encode() if made is None else made.read_bytes() if made.exists() else b""
        return use.expected in result, said, seconds

    write = use.write or ([use.made] if use.made else [])
    worked, *_ = attempt([], [path for path in write if path not in use.read])
    require(not worked, f"{name} read a file that the call did not name")
    before = made.read_bytes() if made and made.exists() else None
    worked, said, seconds = attempt(use.read, write)
    require(worked and "[exit 0]" in said, f"{name} answered: {said}")
    if made:
        kept = made.read_bytes()
        site.cofferdam("undo").run()
        require((made.read_bytes() if made.exists() else None) == before, f"`undo` left {made}")
        made.parent.mkdir(exist_ok=True)
        made.write_bytes(kept)
    return seconds


def rows(bench: Bench) -> Iterator[list[str]]:
    site = bench.site_with_toolchains()
    (site.workspace / "obj").mkdir()
    for path, text in FILES.items():
        (site.workspace / path).parent.mkdir(exist_ok=True)
        (site.workspace / path).write_text(text)
    for name, use in USES.items():
        if not bench.quick or name in ("resvg", "boolector"):
            install, peak = site.cofferdam("plugin", "install", name, "--yes").run_with_peak()
            yield [name, duration(install.seconds), megabytes(peak), duration(try_out(site, name, use))]


def measure(bench: Bench) -> None:
    listed = {entry["name"] for entry in tomllib.loads((ROOT / "host/index.toml").read_text())["plugin"]}
    require(listed == set(USES), f"the index and this check differ in {listed ^ set(USES)}")
    table(["Tool", "Install (n=1)", "Its peak", "First call (n=1)"], rows(bench))
