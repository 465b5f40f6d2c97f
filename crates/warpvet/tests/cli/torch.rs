//! PyTorch extensions.

use crate::support::*;

/// With `python3` giving no answer, as if it had no torch.
fn without_torch(project: &Project, arguments: &str) -> Run {
    let mut command = project.command(arguments);
    Run::of(command.env("PYTHONHOME", project.path("nowhere")))
}

#[test]
fn missing_headers_are_explained() {
    let project = Project::new().with("k.cu", format!("#include <torch/extension.h>\n{SAFE}"));
    without_torch(&project, "prove k.cu").exits(2).says("needs PyTorch's headers");
}

#[test]
fn a_named_folder_is_a_library_that_is_compiled_as_cpp20() {
    let header = "static_assert(__cplusplus >= 202002L);\n__global__ void of_the_library() {}\n";
    let project = Project::new()
        .with("include/torch/csrc/api/include/torch/all.h", header)
        .with("common.h", "#include <torch/all.h>\n")
        .with("k.cu", format!("#include \"common.h\"\n{SAFE}"));
    let run = without_torch(&project, "prove k.cu -I include --format json").exits(0);
    assert_eq!(run.kernel_names(), ["safe"]);
}

#[test]
fn dispatched_kernels_are_checked() {
    let source = repository().join("crates/warpvet/tests/torch/extension.cu");
    let run = Run::of(Project::new().command("prove --format json").arg(source));
    if run.stderr.contains("needs PyTorch's headers") {
        return println!("skipped: the `python3` on PATH has no torch");
    }
    let json = run.exits(3).json();
    let verdicts = items(&json["kernels"]).map(|kernel| (&kernel["name"], &kernel["status"]));
    let (proved, others): (Vec<_>, Vec<_>) = verdicts.partition(|kernel| kernel.1 == "proved");
    assert_eq!(proved.len(), 4, "{json}");
    assert_eq!(others, [(&"clear<float>".into(), &"conditional".into())]);
}
