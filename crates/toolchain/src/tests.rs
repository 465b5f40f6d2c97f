use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tempfile::TempDir;

use super::*;

/// A made-up machine: a `PATH` of one folder, and a home for warpvet.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Machine(tempfile::Builder::new().prefix("a machine ").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    fn clang(&self, major: u32, link: &str) -> PathBuf {
        self.file(&format!("llvm-{major}/lib/clang/{major}/include/stddef.h"), "");
        self.file(&format!("llvm-{major}/lib/libLLVM-{major}.so"), "");
        let program = self.file(&format!("llvm-{major}/bin/clang"), "");
        fs::create_dir_all(self.path("bin")).unwrap();
        symlink(&program, self.path("bin").join(link)).unwrap();
        program
    }

    fn toolchain(&self, more: &[(&str, &str)]) -> Toolchain {
        let variables = [&[("PATH", "bin"), ("WARPVET_HOME", "home")], more].concat();
        Toolchain::from_variables(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| self.path(value).into())
        })
    }
}

#[test]
fn a_missing_part_names_the_command_that_installs_it() {
    let toolchain = Machine::new().toolchain(&[]);
    assert!(toolchain.clang().unwrap_err().to_string().contains("`warpvet setup`"));
    assert!(toolchain.z3().unwrap_err().to_string().contains("`warpvet setup`"));
}

#[test]
fn clang_comes_with_its_own_library_and_old_ones_are_passed_over() {
    let machine = Machine::new();
    machine.clang(14, "clang");
    assert_eq!(machine.toolchain(&[]).clang(), Err(Missing::Absent(Part::Clang)));
    let program = machine.clang(22, "clang-22");
    let library = machine.path("llvm-22/lib/libLLVM-22.so");
    assert_eq!(machine.toolchain(&[]).clang(), Ok(Clang { program, library, major: 22 }));
}

#[test]
fn a_wrong_variable_is_reported_and_not_worked_around() {
    let machine = Machine::new();
    machine.clang(22, "clang-22");
    let toolchain = machine.toolchain(&[("WARPVET_CLANG", "nowhere")]);
    assert!(toolchain.install(Part::Clang).unwrap_err().to_string().contains("WARPVET_CLANG"));
}

#[test]
fn the_users_toolkit_is_used() {
    let machine = Machine::new();
    for name in ["cuda_runtime.h", "crt/host_defines.h", cuda::CURAND_HEADER, "cublas_v2.h"] {
        machine.file(&format!("toolkit/include/{name}"), "");
    }
    machine.file("toolkit/bin/nvcc", "");
    let toolchain = machine.toolchain(&[("CUDA_HOME", "toolkit")]);
    assert_eq!(toolchain.cuda().unwrap().root, machine.path("toolkit"));
    assert_eq!(toolchain.find(Part::CudaLibraries), Ok(machine.path("toolkit/include")));
}

#[test]
fn dpcpp_is_known_by_its_headers() {
    let machine = Machine::new();
    let program = machine.file("bin/icpx", "");
    let missing = machine.toolchain(&[]).sycl().unwrap_err();
    assert!(missing.to_string().contains("`warpvet setup --sycl`"));
    machine.file("include/sycl/sycl.hpp", "");
    assert_eq!(machine.toolchain(&[]).find(Part::Sycl), Ok(program));
}

/// Stands in for `python3 -m pip`: it unpacks a solver, then fails if `broken` exists.
const PIP: &str = r#"#!/bin/sh
until [ "$1" = --target ]; do shift; done
mkdir "$2/bin" && echo solver > "$2/bin/z3"
echo run >> "$0.log"
if [ -e "$0.broken" ]; then echo "no such wheel" >&2; exit 1; fi
"#;

#[test]
fn a_failed_install_leaves_nothing_and_concurrent_ones_run_once() {
    let machine = Machine::new();
    machine.file("bin/python3", PIP);
    let broken = machine.file("bin/python3.broken", "");
    let toolchain = machine.toolchain(&[]);
    assert!(toolchain.install(Part::Z3).unwrap_err().to_string().contains("no such wheel"));
    assert_eq!(toolchain.z3(), Err(Missing::Absent(Part::Z3)));

    fs::remove_file(broken).unwrap();
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(read(&toolchain.install(Part::Z3).unwrap()), "solver\n"));
        }
    });
    assert_eq!(read(&machine.path("bin/python3.log")), "run\nrun\n");
}
