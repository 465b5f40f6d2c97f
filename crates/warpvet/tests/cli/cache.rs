//! A cached result is the one that a fresh run would give.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::support::*;

const USES_HEADER: &str = "\
#include \"sizes.h\"
//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) == 32
__global__ void k(int *y) { y[threadIdx.x + SHIFT] = 0; }
";

/// An entry that is written again gets another inode.
fn entries(project: &Project) -> BTreeMap<PathBuf, u64> {
    let paths = fs::read_dir(project.cache()).unwrap().map(|entry| entry.unwrap().path());
    let results = paths.filter(|path| path.extension().is_some_and(|own| own == "result"));
    results.map(|path| (path.clone(), path.metadata().unwrap().ino())).collect()
}

#[test]
fn a_second_run_reuses_every_result_and_saves_its_witnesses_again() {
    let project = Project::new().with("a.cu", SAFE).with("b.cu", OVERRUN).with("c.cu", BARE);
    let first = project.run("prove .").exits(1);
    let stored = entries(&project);
    assert_eq!(stored.len(), 6);
    fs::remove_dir_all(project.path("warpvet-witnesses")).unwrap();
    assert_eq!(project.run("prove .").exits(1).stdout, first.stdout);
    assert_eq!(entries(&project), stored);
    project.run("replay warpvet-witnesses/b.overrun.out-of-bounds.3.toml").exits(1);
}

#[test]
fn whatever_changes_the_meaning_changes_the_result() {
    let project = Project::new().with("k.cu", USES_HEADER).with("far/sizes.h", "#define SHIFT 0");
    let prove = "prove k.cu -I near -I far";
    project.run(prove).exits(0);
    let project = project.with("far/sizes.h", "#define SHIFT 1");
    project.run(prove).exits(1);
    project.run(&format!("{prove} --checks -out-of-bounds")).exits(0);
    let project = project.with("near/sizes.h", "#ifndef SHIFT\n#define SHIFT 0\n#endif");
    project.run(prove).exits(0);
    project.run(&format!("{prove} -D SHIFT=1")).exits(1);
    let project = project.with("sizes.h", "#define SHIFT 2");
    project.run(prove).exits(1);
    project.with("k.cu", USES_HEADER.replace("== 32\n", "== 34\n")).run(prove).exits(0);
}

#[test]
fn a_contract_in_a_header_counts() {
    let project = Project::new().with("k.cu", "#include \"k.cuh\"").with("k.cuh", SAFE);
    project.run("prove k.cu").exits(0);
    assert_eq!(entries(&project).len(), 2);
    project.with("k.cuh", SAFE.replace(">= 32", ">= 31")).run("prove k.cu").exits(1);
}

#[test]
fn a_header_that_is_only_asked_after_counts() {
    let header = "#if __has_include(\"more.h\")\n#define SHIFT 1\n#else\n#define SHIFT 0\n#endif";
    let project = Project::new().with("k.cu", USES_HEADER).with("sizes.h", header);
    project.run("prove k.cu").exits(0);
    project.with("more.h", "").run("prove k.cu").exits(1);
}

#[test]
fn damaged_and_swapped_entries_are_not_believed() {
    let project = Project::new().with("a.cu", SAFE).with("b.cu", OVERRUN);
    let first = project.run("prove .").exits(1);
    let paths: Vec<_> = entries(&project).into_keys().collect();
    let contents: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
    let damages: [&dyn Fn(usize) -> Vec<u8>; 2] =
        [&|index| contents[(index + 1) % contents.len()].clone(), &|index| {
            contents[index][..contents[index].len() * index / contents.len()].to_vec()
        }];
    for damage in damages {
        (0..).zip(&paths).for_each(|(index, path)| fs::write(path, damage(index)).unwrap());
        assert_eq!(project.run("prove .").exits(1).stdout, first.stdout);
    }
}

#[test]
fn runs_can_share_a_cache_at_once_or_do_without() {
    let project = Project::new().with("b.cu", OVERRUN).with("file", "");
    let first = project.run("prove b.cu --no-cache").exits(1);
    assert!(entries(&project).is_empty());
    std::thread::scope(|scope| {
        for flags in ["", "", "", "--cache-dir file/under"] {
            let (project, first) = (&project, &first);
            scope.spawn(move || {
                assert_eq!(project.run(&format!("prove b.cu {flags}")).stdout, first.stdout);
            });
        }
    });
}

const PROGRAM: &str = "\
#include \"sizes.h\"
__global__ void fill(int *y) { y[threadIdx.x] = 0; }
int main() {
    int *y;
    cudaMalloc(&y, SIZE * sizeof(int));
    fill<<<1, 32>>>(y);
}
";

#[test]
fn a_program_is_reused_until_its_host_code_changes() {
    let project = Project::new().with("app.cu", PROGRAM).with("sizes.h", "#define SIZE 31");
    let first = project.run("prove app.cu").exits(1);
    let stored = entries(&project);
    assert_eq!(stored.len(), 3, "each side of the file, and the proof");
    fs::remove_dir_all(project.path("warpvet-witnesses")).unwrap();
    assert_eq!(project.run("prove app.cu").exits(1).stdout, first.stdout);
    assert_eq!(entries(&project), stored);
    project.run("replay warpvet-witnesses/app.fill.out-of-bounds.2.toml").exits(1);
    project.with("sizes.h", "#define SIZE 32").run("prove app.cu").exits(0);
}

#[test]
fn a_program_that_ran_out_of_time_is_not_kept() {
    let project = Project::new().with("app.cu", PROGRAM).with("sizes.h", "#define SIZE 32");
    project.run("prove app.cu --timeout 1e-9").exits(3);
    assert_eq!(entries(&project).len(), 2, "only each side of the file");
}
