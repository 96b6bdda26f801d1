"""Usage: MODULE ARG... Runs a module on stock wasmtime, and prints the seconds after compiling."""

import contextlib
import sys
import time

import wasmtime  # type: ignore[import-not-found, unused-ignore]

engine = wasmtime.Engine()
module, linker = wasmtime.Module.from_file(engine, sys.argv[1]), wasmtime.Linker(engine)
linker.define_wasi()
start = time.perf_counter()
store, wasi = wasmtime.Store(engine), wasmtime.WasiConfig()
wasi.argv = sys.argv[1:]
wasi.inherit_stdin()
wasi.inherit_stdout()
store.set_wasi(wasi)
with contextlib.suppress(wasmtime.ExitTrap):
    linker.instantiate(store, module).exports(store)["_start"](store)
print(time.perf_counter() - start)
