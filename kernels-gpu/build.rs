//! Publishes this crate's folder to the build scripts of its dependants.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=source={folder}");
    // With the whole path, cargo notices a checkout that has moved, or another that shares its target.
    println!("cargo::rerun-if-changed={folder}/build.rs");
}
