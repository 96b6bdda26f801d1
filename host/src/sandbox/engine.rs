//! The engine's settings, which the compiling child shares.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::{Config, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

const MEMORIES: u32 = 4;
const TABLES: u32 = 16;
/// A Python guest links a core instance for each native module.
const CORE_INSTANCES: u32 = 250;
const OPEN_FILES: u64 = 8192;
/// Under a lower `ulimit -v`, there is no room to reserve 4 GiB for each memory of each instance.
const ROOMY_ADDRESS_SPACE: u64 = 1 << 40;

/// The process's limit on address space in bytes, if it is too low for the usual reservations.
pub fn tight_address_space() -> Option<u64> {
    getrlimit(Resource::As).current.filter(|limit| *limit < ROOMY_ADDRESS_SPACE)
}

pub fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(1 << 20)
        .async_stack_size(3 << 20)
        .native_unwind_info(false)
        .wasm_backtrace_details(WasmBacktraceDetails::Enable)
        .wasm_exceptions(true)
        .wasm_function_references(true)
        .wasm_gc(true)
        .wasm_memory64(false)
        .relaxed_simd_deterministic(true);
    if tight_address_space().is_some() {
        // The compiled code then checks each access to memory, which is slower.
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(16 << 20);
    }
    config
}

/// An engine with room for `slots` instances, on the ordinary allocator if the pool cannot be reserved.
pub fn pooled(slots: u32, table_elements: u64) -> wasmtime::Result<Engine> {
    // Otherwise a few guests at their limit of handles could use up the usual 1,024 for everyone.
    let files = getrlimit(Resource::Nofile);
    if files.current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(files.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..files });
    }
    if tight_address_space().is_some() {
        return Engine::new(&config());
    }
    // Every slot can hold the largest component, so no guest can starve another.
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        // The heap of a guest that uses GC or exceptions is one more memory.
        .total_memories(slots * (MEMORIES + 1))
        .total_gc_heaps(slots)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .total_tables(slots * TABLES)
        .table_elements(table_elements as usize)
        .max_core_instances_per_component(CORE_INSTANCES)
        .total_core_instances(slots * CORE_INSTANCES)
        .max_core_instance_size(4 << 20)
        .max_component_instance_size(16 << 20)
        .linear_memory_keep_resident(1 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(wasmtime::Enabled::Auto);
    Engine::new(config().allocation_strategy(pool)).or_else(|_| Engine::new(&config()))
}
