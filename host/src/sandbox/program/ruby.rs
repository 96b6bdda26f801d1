//! Runs the official WebAssembly build of Ruby as the command `ruby`.
//!
//! That build is a library for JavaScript: it has no `_start`, and imports functions that only its `js` gem uses.

use wasmtime::{Instance, Linker, Module, Store, bail, format_err};

use crate::sandbox::State;

/// The export that tells this build from other modules.
pub const RUBY_INIT: &str = "ruby-init: func(args: list<string>) -> ()";
const EVALUATE: &str = "rb-eval-string-protect: func(str: string) -> tuple<handle<rb-abi-value>, s32>";
/// The modules that it imports from, beside WASI.
pub const RUBY_IMPORTS: [&str; 2] = ["rb-js-abi-host", "canonical_abi"];

/// What the `main` of `ruby` does: the usual options, the script, the `at_exit` blocks and the exit code.
const MAIN: &str = r#"
$stdout.sync = true
hooks = []
Kernel.define_method(:at_exit) { |&hook| hooks.push(hook).last }
Kernel.define_singleton_method(:at_exit) { |&hook| hooks.push(hook).last }
status = 0
guard = lambda do |&work|
  work.call
rescue SystemExit => e
  status = e.status
rescue Exception => e
  e.set_backtrace((e.backtrace || []).grep_v(/\Aeval|\A-e:in /))
  $stderr.print e.full_message(highlight: false)
  status = 1
end
guard.call do
  lines, libraries, only_checks = [], [], false
  while ARGV.first&.match?(/\A-./) && (option = ARGV.shift) != "--"
    case option
    when /\A-([eIr])(.*)\z/m then { "e" => lines, "I" => $LOAD_PATH, "r" => libraries }[$1] << ($2.empty? ? ARGV.shift : $2)
    when "-c" then only_checks = true
    when "-w" then $VERBOSE = true
    when "-v", "--version" then puts RUBY_DESCRIPTION; exit
    else abort "ruby: #{option} is not supported here; the options are -c, -e, -I, -r, -v and -w"
    end
  end
  libraries.each { require _1 }
  name = lines.empty? ? ARGV.shift || "-" : "-e"
  source = { "-e" => -> { lines.join("\n") }, "-" => -> { $stdin.read } }.fetch(name, -> { File.read(name) }).call
  $0 = name
  program = RubyVM::InstructionSequence.compile(source, name, File.expand_path(name))
  only_checks ? puts("Syntax OK") : program.eval
end
guard.call(&hooks.pop) until hooks.empty?
ObjectSpace.each_object(File) { |file| file.flush rescue nil }
exit!(status)
"#;

/// Adds the imports that WASI lacks. Nothing here keeps a Ruby value, so its handle is the value itself.
pub fn linker(wasi: &Linker<State>, module: &Module) -> wasmtime::Result<Linker<State>> {
    let mut linker = wasi.clone();
    linker.func_wrap("canonical_abi", "resource_new_rb-abi-value", |value: u32| value)?;
    linker.func_wrap("canonical_abi", "resource_get_rb-abi-value", |handle: u32| handle)?;
    linker.define_unknown_imports_as_traps(module)?;
    Ok(linker)
}

/// It ends with the error of `proc_exit`, as a command does.
pub async fn start(store: &mut Store<State>, instance: Instance) -> wasmtime::Result<()> {
    let given = store.data().program.as_ref().map(|program| program.args[1..].to_vec()).unwrap_or_default();
    instance.get_typed_func::<(), ()>(&mut *store, "_initialize")?.call_async(&mut *store, ()).await?;
    let mut list = Vec::new();
    for arg in ["ruby", "-EUTF-8", "-e_=0", "--"].into_iter().chain(given.iter().map(String::as_str)) {
        let (address, length) = copy_to_guest(store, instance, format!("{arg}\0").as_bytes()).await?;
        list.extend([address, length].into_iter().flat_map(u32::to_le_bytes));
    }
    let (address, bytes) = copy_to_guest(store, instance, &list).await?;
    instance
        .get_typed_func::<_, ()>(&mut *store, RUBY_INIT)?
        .call_async(&mut *store, (address, bytes / 8))
        .await?;
    let main = copy_to_guest(store, instance, format!("{MAIN}\0").as_bytes()).await?;
    instance.get_typed_func::<_, u32>(&mut *store, EVALUATE)?.call_async(&mut *store, main).await?;
    bail!("this build of Ruby could not be started")
}

/// Copies bytes into the guest, and gives their address and length.
async fn copy_to_guest(
    store: &mut Store<State>,
    instance: Instance,
    bytes: &[u8],
) -> wasmtime::Result<(u32, u32)> {
    let (allocate, length) =
        (instance.get_typed_func::<_, u32>(&mut *store, "cabi_realloc")?, bytes.len() as u32);
    let address = allocate.call_async(&mut *store, (0u32, 0u32, 4u32, length)).await?;
    let memory =
        instance.get_memory(&mut *store, "memory").ok_or_else(|| format_err!("it exports no memory"))?;
    memory.write(store, address as usize, bytes)?;
    Ok((address, length))
}
