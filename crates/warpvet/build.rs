//! Compiles the C in `native/`, which `run` carries as bytes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=native");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    compile(&out.join("host_accesses.o"), |cc| cc.args(["-c", "native/host_accesses.c"]));
    for (library, version, list) in [
        ("libcuda.so.1", 0, "driver"),
        ("libcudart.so.12", 12, "runtime"),
        ("libcudart.so.13", 13, "runtime"),
    ] {
        let names = fs::read_to_string(format!("native/{list}_names.txt"))?;
        let lines = names.split_whitespace().zip(0..).map(|(it, at)| format!("NAME({at}, {it})\n"));
        fs::write(out.join("names.h"), String::from_iter(lines))?;
        compile(&out.join(library), |cc| {
            cc.args(["-shared", "-s", "native/forward.c", "-I"]).arg(&out);
            cc.args([format!("-DVERSION={version}"), format!("-Wl,-soname,{library}")]);
            // The runtime's symbols have its name as their version.
            cc.args((version != 0).then_some("-Wl,--default-symver"))
        });
    }
    for library in ["libOpenCL.so", "libOpenCL.so.1"] {
        compile(&out.join(library), |cc| {
            cc.args(["-shared", "-s", "-xc", "/dev/null", &format!("-Wl,-soname,{library}")]);
            cc.arg("-Wl,--version-script=native/opencl_versions.txt")
        });
    }
    Ok(())
}

fn compile(output: &Path, arguments: impl FnOnce(&mut Command) -> &mut Command) {
    let mut build = cc::Build::new();
    let mut cc = build.opt_level(2).debug(false).warnings(false).get_compiler().to_command();
    let status = arguments(&mut cc).arg("-o").arg(output).status();
    assert!(status.is_ok_and(|status| status.success()), "cannot make {}", output.display());
}
