//! This build script compiles `policy.c` against the private headers of the s2n-tls that is being linked.
//!
//! The script also has the linker divert two functions of s2n-tls to `policy.c` and one to `bridge.rs`, and
//! AWS-LC's three x25519 functions to `x25519.rs`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

/// Returns the entries of `cargo metadata` for every package in this build.
fn cargo_packages() -> Vec<Value> {
    let output = Command::new(env::var("CARGO").unwrap())
        .args(["metadata", "--format-version=1", "--filter-platform", &env::var("TARGET").unwrap()])
        .output()
        .expect("cargo runs");
    assert!(output.status.success(), "cargo metadata: {}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

/// Returns the prefix that aws-lc-sys puts before each of AWS-LC's symbols.
fn aws_lc_symbol_prefix(headers: &Path) -> String {
    let header = fs::read_to_string(headers.join("openssl/boringssl_prefix_symbols.h")).unwrap();
    let prefix = header.lines().find_map(|line| line.strip_prefix("#define BORINGSSL_PREFIX "));
    prefix.expect("the header defines it").trim().to_owned()
}

fn main() {
    let packages = cargo_packages();
    let package = |name| packages.iter().find(|package| package["name"] == name).expect("it is a dependency");
    // s2n-tls-sys exports only its public header, so the private headers are taken from that crate's sources.
    let s2n = package("s2n-tls-sys");
    let source = Path::new(s2n["manifest_path"].as_str().unwrap()).with_file_name("lib");
    let (_, aws_lc_headers) = env::vars()
        .find(|(name, _)| name.starts_with("DEP_AWS_LC_") && name.ends_with("_INCLUDE"))
        .expect("aws-lc-sys exports its headers");

    cc::Build::new()
        .file("src/s2n/policy.c")
        .includes([Path::new(&aws_lc_headers), &source, &source.join("api")])
        .extra_warnings(false)
        .flag("-include")
        .flag(source.join("utils/s2n_prelude.h"))
        // The whole archive is linked, because only s2n-tls refers to policy.c's functions. s2n-tls comes
        // later on the link line, and GNU ld does not go back to an earlier archive.
        .link_lib_modifier("+whole-archive")
        .compile("policy");

    println!("cargo::rustc-link-arg=-Wl,--wrap=s2n_config_set_cipher_preferences");
    println!("cargo::rustc-link-arg=-Wl,--wrap=s2n_extension_send");
    println!("cargo::rustc-link-arg=-Wl,--wrap=s2n_x509_validator_validate_cert_stapled_ocsp_response");
    let prefix = aws_lc_symbol_prefix(Path::new(&aws_lc_headers));
    for name in ["X25519", "X25519_keypair", "X25519_public_from_private"] {
        println!("cargo::rustc-link-arg=-Wl,--wrap={prefix}_{name}");
    }
    println!("cargo::rustc-env=AWS_LC_PREFIX={prefix}");
    println!("cargo::rustc-env=S2N_TLS_VERSION={}", s2n["version"].as_str().unwrap());
    println!("cargo::rustc-env=RUSTLS_VERSION={}", package("rustls")["version"].as_str().unwrap());
    println!("cargo::rustc-env=QUINN_VERSION={}", package("quinn-proto")["version"].as_str().unwrap());
    println!("cargo::rerun-if-changed=src/s2n/policy.c");
}
