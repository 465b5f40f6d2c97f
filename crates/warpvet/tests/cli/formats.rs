//! SARIF, HTML, and what a report records.

use std::fs;
use std::process::Command;

use warpvet_toolchain::Toolchain;

use crate::support::*;

const THREE_FAULTS: &str = "\
//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) == 32
__global__ void overrun(int *y) { /* é <script>alert(1)</script> */ y[threadIdx.x + 1] = 0; }
//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) == 33
__global__ void race(int *y) {
    y[threadIdx.x] = y[threadIdx.x + 1];
}
//@ requires blockDim.x == 1 && gridDim.x == 1 && len(x) == 1 && len(y) == 1
__global__ void root(const float *x, float *y) {
    y[0] = sqrtf(x[0]);
}
";

#[test]
fn sarif_places_each_finding_and_keeps_text_as_text() {
    let project = Project::new().with("my #1.cu", THREE_FAULTS);
    let sarif = project.run("prove . --format sarif").exits(1).json();
    let (run, line) = (&sarif["runs"][0], THREE_FAULTS.lines().nth(1).unwrap());
    let rules: Vec<_> = items(&run["results"]).map(|result| &result["ruleId"]).collect();
    assert_eq!(rules, ["out-of-bounds", "data-race", "fp-invalid"]);
    let overrun = &run["results"][0];
    assert!(overrun["message"]["text"].as_str().unwrap().contains(r"writes y\[32\]"));
    let place = &overrun["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "my%20%231.cu");
    let column = place["region"]["startColumn"].as_u64().unwrap() as usize;
    assert_eq!(line.chars().nth(column - 1), Some('='));
    assert_eq!(run["tool"]["driver"]["rules"][0]["properties"]["tags"][1], "external/cwe/cwe-787");
}

#[test]
fn html_draws_faults_and_escapes_the_source() {
    let project = Project::new().with("k.cu", THREE_FAULTS);
    let page = project.run("prove k.cu --format html").exits(1).stdout;
    assert!(page.contains("&lt;script&gt;alert(1)") && !page.contains("<script"));
    assert_eq!(page.matches("<table class=\"cells\"").count(), 2);
    assert_eq!(page.matches("class=\"touch faulty\"").count(), 3);
    assert!(page.contains("it reaches y[0] as nan</div>"));

    project.run("prove k.cu --format json -o k.json").exits(1);
    let body = |page: &str| page.split("<h2>Record").next().unwrap().to_owned();
    assert_eq!(body(&project.run("merge k.json --format html").exits(1).stdout), body(&page));
    let replay = "replay warpvet-witnesses/k.race.data-race.5.toml --format html";
    project.run(replay).exits(1).says("touch faulty");
}

#[test]
fn a_report_records_what_it_rests_on() {
    let project =
        Project::new().with("k.cu", format!("#include \"my h.h\"\n{SAFE}")).with("my h.h", "");
    let report = project.run("prove k.cu --format json").exits(0).json();
    let record = &report["record"];
    assert_eq!(record["commands"][0], "warpvet prove k.cu --format json");
    assert!(record["tools"]["z3"].as_str().unwrap().starts_with("Z3 version"));
    let empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    assert_eq!(record["sources"]["my h.h"], empty);
    assert_eq!(record["sources"].as_object().unwrap().len(), 2);
    let mut sites = items(&report["kernels"][0]["sites"]);
    let store = sites.find(|site| site["kind"] == "out-of-bounds").unwrap();
    assert_eq!((&store["location"]["line"], store["method"].is_string()), (&4.into(), true));
}

#[test]
fn each_dumped_query_stands_alone_and_has_its_answer() {
    let kernel = "//@ requires blockDim.x == 1 && gridDim.x == 1\n\
        __global__ void k(unsigned a, unsigned b) { assert((a | b) - (a & b) == (a ^ b)); }";
    let project = Project::new().with("k.cu", format!("#include <cassert>\n{kernel}"));
    project.run("prove k.cu --dump-smt queries");
    let queries: Vec<_> = fs::read_dir(project.path("queries")).unwrap().flatten().collect();
    assert!(!queries.is_empty());
    for query in queries {
        let answer = Run::of(Command::new(Toolchain::locate().z3().unwrap()).arg(query.path()));
        let status = format!("(set-info :status {})", answer.stdout.trim());
        assert!(fs::read_to_string(query.path()).unwrap().contains(&status), "{status}");
    }
}

#[test]
fn shells_get_completions() {
    for shell in ["bash", "zsh", "fish"] {
        Project::new().run(&format!("completions {shell}")).exits(0).says("write-contracts");
    }
}
