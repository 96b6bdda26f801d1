//! The `cofferdam` command.

fn main() -> std::process::ExitCode {
    cofferdam::init();
    cofferdam::main()
}
