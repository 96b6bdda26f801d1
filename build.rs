//! Packs the program's relocations where the C library can read that form. Unpacked, they are a
//! megabyte that every start has to map and read.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if std::env::var("HOST") == std::env::var("TARGET") && glibc_version() >= vec![2, 36] {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn glibc_version() -> Vec<u32> {
    unsafe extern "C" {
        safe fn gnu_get_libc_version() -> *const std::ffi::c_char;
    }
    // SAFETY: glibc returns a constant string that ends in a zero.
    let version = unsafe { std::ffi::CStr::from_ptr(gnu_get_libc_version()) };
    version.to_string_lossy().split('.').map_while(|part| part.parse().ok()).collect()
}
