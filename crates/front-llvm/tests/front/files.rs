//! Whole files: errors, templates, flags and the cache of precompiled headers.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use warpvet_front_llvm::{Error, Options, Unit, load};
use warpvet_toolchain::Toolchain;

const KERNEL: &str = "__global__ void k(int *p) { p[threadIdx.x] = 1; }\n";

struct Folder(TempDir, Toolchain);

impl Folder {
    fn new() -> Self {
        Folder(TempDir::new().unwrap(), Toolchain::locate())
    }

    /// With a cache of its own, which a test may damage.
    fn with_cache() -> Self {
        let Folder(folder, toolchain) = Folder::new();
        let toolchain = toolchain.with_cache_dir(folder.path().join("cache"));
        Folder(folder, toolchain)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    fn load(
        &self,
        name: &str,
        contents: impl AsRef<[u8]>,
        options: &Options,
    ) -> Result<Unit, Error> {
        load(&self.write(name, contents), options, &self.1)
    }

    fn error(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        self.load(name, contents, &Options::default()).unwrap_err().to_string()
    }

    fn ir(&self, source: &str, flags: &[&str]) -> String {
        let compiler_flags = flags.iter().map(Into::into).collect();
        let unit = self.load("k.cu", source, &Options { compiler_flags, ..Options::default() });
        unit.unwrap_or_else(|error| panic!("{error}")).kernels[0].to_string()
    }

    fn entries(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.1.cache_dir().join("headers")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
fn bad_files_are_named_errors() {
    let folder = Folder::new();
    for (name, contents, expected) in [
        ("a.cu", &b"\n__global__ void k() { oops; }"[..], "a.cu:2:23: error: use of undeclared"),
        ("a.cl", b"kernel void k() { oops; }", "a.cl:1:19: error"),
        ("a.cu", b"int main() {}", "a.cu has no kernel"),
        ("a.cl", b"", "a.cl has no kernel"),
        ("a.cu", b"\x7fELF\x02\x01\x01\0", "a.cu is a binary"),
        ("a.txt", b"", "cannot tell the language"),
        ("a.ll", b"define void @f() {\n  frob\n}", "a.ll:2:3: error"),
        ("a.bc", b"BC\xc0\xde\x35\x14\0\0junk", "a.bc is not LLVM IR"),
        ("a.ll", b"target triple = \"x86_64-pc-linux-gnu\"", "not nvptx64"),
        ("a.ll", b"define void @f() {\n  %a = add i8 %a, 1\n  ret void\n}", "reference their own"),
    ] {
        let error = folder.error(name, contents);
        assert!(error.contains(expected), "{error}");
    }
    let absent = load(Path::new("absent.cu"), &Options::default(), &folder.1);
    assert!(matches!(absent, Err(Error::Unreadable { .. })));
}

#[test]
fn files_as_people_save_them() {
    let folder = Folder::new();
    let saved =
        [b"\xef\xbb\xbf// caf\xe9\r\n#include \"my lib.h\"\r\n", KERNEL.as_bytes()].concat();
    folder.write("a folder/my lib.h", "#pragma once\r\n");
    let unit = folder.load("a folder/-k.cu", saved, &Options::default()).unwrap();
    let kernel = &unit.kernels[0];
    let place = &kernel.sources.locations[kernel.loc];
    assert_eq!(place.line, 3);
    assert_eq!(kernel.sources.files[place.file].path, folder.0.path().join("a folder/-k.cu"));
}

#[test]
fn templates_are_listed_until_they_are_instantiated() {
    let source = "// template <class T> __global__ void commented(T) {}
        template <class T, int N>
        __global__ void __launch_bounds__(N) fill(T *p) { p[N] = T(); }";
    let folder = Folder::new();
    let unit = folder.load("k.cu", source, &Options::default()).unwrap();
    assert!(unit.kernels.is_empty());
    assert_eq!(Vec::from_iter(unit.unchecked.iter().map(|t| (&*t.name, t.line))), [("fill", 3)]);

    let instantiate = vec!["fill<half, 128>".to_owned(), "elsewhere<int>".to_owned()];
    let unit = folder.load("k.cu", source, &Options { instantiate, ..Options::default() }).unwrap();
    assert_eq!(unit.kernels[0].name, "fill<__half, 128>");
    assert_eq!((unit.unchecked, unit.instantiated), (vec![], vec!["fill<half, 128>".to_owned()]));
}

#[test]
fn the_filter_chooses_kernels() {
    let options = Options { kernel: Some("^b$".parse().unwrap()), ..Options::default() };
    let unit = Folder::new().load("k.cl", "kernel void a() {} kernel void b() {}", &options);
    assert_eq!(Vec::from_iter(unit.unwrap().kernels.iter().map(|kernel| &kernel.name)), ["b"]);
}

#[test]
fn precompiled_headers_respect_flags_and_survive_damage() {
    let folder = Folder::with_cache();
    let source = "#include \"size.h\"\n__global__ void k(int n) { assert(n != SIZE + EXTRA); }";
    let include = folder.write("include/size.h", "#define SIZE 100");
    let include = format!("-I{}", include.parent().unwrap().display());
    assert!(folder.ir(source, &[&include, "-DEXTRA=1"]).contains("101:i32"));
    assert!(folder.ir(source, &[&include, "-D", "EXTRA=2"]).contains("102:i32"));
    assert_eq!(folder.entries().len(), 1);

    let header = folder.entries()[0].join("header.pch");
    fs::write(&header, "damaged").unwrap();
    for _ in 0..2 {
        assert!(folder.ir(KERNEL, &[]).contains("store"));
    }
    assert!(fs::metadata(&header).unwrap().len() > 1000);

    assert!(!folder.ir(source, &[&include, "-DEXTRA=1", "-DNDEBUG"]).contains("assert"));
    folder.write("include/time.h", "#include_next <time.h>\n#define EXTRA 3");
    assert!(folder.ir(source, &[&include]).contains("103:i32"));
}

#[test]
fn a_macro_reaches_the_header_that_follows_it() {
    let source = "#define __CUDA_NO_HALF_OPERATORS__\n#define __CUDA_NO_HALF_CONVERSIONS__
        #include <cuda_fp16.h>\n__global__ void k(half *p) { *p = *p + *p; }";
    assert!(Folder::new().error("k.cu", source).contains("invalid operands"));
}

#[test]
fn inlining_stops_at_its_limit() {
    let source = "template <int N> __device__ int deep() { return deep<N - 1>(); }
        template <> __device__ int deep<0>() { return 1; }
        __global__ void k(int *p) { p[0] = deep<200>(); p[1] = deep<300>(); }";
    let ir = Folder::new().ir(source, &[]);
    assert!(ir.contains("p, 1:i32") && ir.contains("more than 256 calls deep"), "{ir}");
}

#[test]
fn a_launch_from_a_kernel_is_named() {
    let source = format!("{KERNEL} __global__ void parent(int *p) {{ k<<<1, 1>>>(p); }}");
    let unit = Folder::new().load("k.cu", source, &Options::default()).unwrap();
    let is_unknown = |index: usize| unit.kernels[index].to_string().contains("launch from device");
    assert!(!is_unknown(0) && is_unknown(1));
}
