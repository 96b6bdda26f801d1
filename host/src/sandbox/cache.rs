//! Compiled components and modules, cached by content and engine settings in a private folder.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled, bail};

use crate::system;

const COMPILE_CPU_SECONDS: u64 = 600;
const COMPILE_MEMORY_GB: u64 = 6;

/// Where a component's bytes come from, when they are needed at all.
pub enum Code<'a> {
    /// Shipped in this program.
    Bundled(&'static [u8]),
    /// A stranger's. Compiling cannot be interrupted, so a child process with limits does it.
    ThirdParty(&'a dyn Fn() -> Result<Vec<u8>, String>),
}

pub enum Compiled {
    Component(Component),
    /// A WASI preview 1 program.
    Module(Module),
}

/// The folder of compiled code, and the file in it.
fn cache_paths(engine: &Engine, cache: &Path, digest: &str) -> (PathBuf, PathBuf) {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let folder = cache.join("compiled");
    let path = folder.join(format!("{}-{:016x}", digest.trim_start_matches("sha256:"), settings.finish()));
    (folder, path)
}

/// A component that was compiled before.
pub fn find(engine: &Engine, cache: &Path, digest: &str) -> Option<Compiled> {
    let (folder, path) = cache_paths(engine, cache, digest);
    cached(engine, &folder, &path)
}

pub fn load(
    engine: &Engine,
    cache: &Path,
    digest: &str,
    code: Code,
    progress: &dyn Fn(),
) -> wasmtime::Result<Compiled> {
    let (folder, path) = cache_paths(engine, cache, digest);
    if let Some(component) = cached(engine, &folder, &path) {
        return Ok(component);
    }
    // Processes that start together wait for one of them to compile. A cache that cannot be
    // written only makes loading slow.
    let lock =
        system::private_folder(&folder).ok().and_then(|()| File::create(path.with_extension("lock")).ok());
    let what = "another cofferdam process, which is compiling the same plugin";
    if lock.as_ref().is_some_and(|lock| system::wait::lock(lock, File::try_lock, what).is_ok())
        && let Some(component) = cached(engine, &folder, &path)
    {
        return Ok(component);
    }
    progress();
    tracing::debug!(digest, "compiling a component");
    let compiled = match code {
        Code::Bundled(bytes) => engine.precompile_component(bytes)?,
        Code::ThirdParty(read) => compile_in_child(&read().map_err(wasmtime::Error::msg)?)?,
    };
    if system::write_atomically(&path, &compiled).is_ok() {
        write_checksum(&path, &system::sha256(&compiled));
    }
    let _ = std::fs::remove_file(path.with_extension("lock"));
    if let Some(mapped) = cached(engine, &folder, &path) {
        return Ok(mapped);
    }
    // SAFETY: these bytes were just made by wasmtime's compiler, here or in our own child.
    unsafe {
        match Engine::detect_precompiled(&compiled) {
            Some(Precompiled::Module) => Module::deserialize(engine, &compiled).map(Compiled::Module),
            _ => Component::deserialize(engine, &compiled).map(Compiled::Component),
        }
    }
}

fn cached(engine: &Engine, folder: &Path, path: &Path) -> Option<Compiled> {
    let private = |path| {
        std::fs::symlink_metadata(path).is_ok_and(|found| {
            found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o077 == 0
        })
    };
    if !(private(folder) && private(path) && is_intact(path, false)) {
        return None;
    }
    // SAFETY: this maps machine code. Only this user can write the folder and the file, no guest or
    // confined command can reach them, and `load` replaces files by rename, never in place.
    unsafe {
        let component = Component::deserialize_file(engine, path).map(Compiled::Component);
        component.or_else(|_| Module::deserialize_file(engine, path).map(Compiled::Module)).ok()
    }
}

/// Changes with any write to the file, and cannot be set back.
fn stamp(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    Some(format!("{} {} {} {}", file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn write_checksum(path: &Path, checksum: &str) {
    let _ =
        std::fs::write(path.with_extension("sum"), format!("{checksum} {}", stamp(path).unwrap_or_default()));
}

/// Damaged machine code crashes, or gives wrong results. Reading all of it takes longer than a call, so unless
/// `always` is set that is done only when the file was touched.
fn is_intact(path: &Path, always: bool) -> bool {
    let record = std::fs::read_to_string(path.with_extension("sum")).unwrap_or_default();
    let Some((checksum, checked)) = record.split_once(' ') else { return false };
    let is_untouched = stamp(path).as_deref() == Some(checked);
    if is_untouched && !always {
        return true;
    }
    let is_intact = File::open(path)
        .and_then(|file| system::hash_file(&file, &mut std::io::sink()))
        .is_ok_and(|found| found == checksum);
    if is_intact && !is_untouched {
        write_checksum(path, checksum);
    }
    is_intact
}

/// Reads all compiled code, and removes what is damaged. Gives the number removed.
pub fn remove_damaged_code(cache: &Path) -> usize {
    let files = cache.join("compiled").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let checked = files
        .filter(|path| path.extension().is_some_and(|end| end == "sum"))
        .map(|path| path.with_extension(""));
    checked.filter(|path| !is_intact(path, true) && std::fs::remove_file(path).is_ok()).count()
}

fn compile_in_child(bytes: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut child = crate::system::child::command("compile")?
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // The child reads everything before it writes. If it died first, its status says why.
    let _ = child.stdin.take().map(|mut input| input.write_all(bytes));
    let output = child.wait_with_output()?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => bail!("{}", String::from_utf8_lossy(&output.stderr).trim()),
        _ => bail!(
            "compiling it was stopped ({}); the limits are {COMPILE_CPU_SECONDS} s and {COMPILE_MEMORY_GB} GB",
            output.status
        ),
    }
}

/// The child's side: WebAssembly on stdin, its compiled form on stdout.
pub fn compile_child() -> ! {
    let compile = || -> wasmtime::Result<()> {
        let limit = |resource, most| setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        // These fail only where a tighter limit already holds, or the system has none of that kind.
        let _ = (
            limit(Resource::Cpu, COMPILE_CPU_SECONDS),
            limit(Resource::Data, COMPILE_MEMORY_GB << 30),
            limit(Resource::Core, 0),
        );
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        let engine = Engine::new(&super::engine::config())?;
        let compiled = if wasmparser::Parser::is_core_wasm(&bytes) {
            engine.precompile_module(&bytes)?
        } else {
            engine.precompile_component(&bytes)?
        };
        std::io::stdout().write_all(&compiled)?;
        Ok(std::io::stdout().flush()?)
    };
    let result = compile().inspect_err(|error| eprintln!("{error:#}"));
    std::process::exit(i32::from(result.is_err()))
}
