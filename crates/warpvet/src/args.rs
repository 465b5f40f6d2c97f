//! The commands and their flags. The comments here are the text of `--help`.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use warpvet_ir::Kind;

use crate::values::{
    self, Checks, DeviceName, FailOn, FormatName, Pattern, Seconds, Shape, ShardName,
};

const EXIT_CODES: &str = "Exit status: 0 proved or clean, 1 failed, 2 an error of use or input, \
    3 conditional, unproved or partial.";

/// Proves GPU kernels free of run-time errors, or shows an input that breaks them
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Prove kernels for every input and schedule
    #[command(after_help = EXIT_CODES)]
    Prove(Box<ProveArgs>),
    /// Run an unmodified program on the GPU or the simulator, with every check on
    #[command(after_help = EXIT_CODES)]
    Run(RunArgs),
    #[command(hide = true)]
    BuildOpencl,
    /// Run one launch from a file, such as a witness that `prove` saved
    #[command(after_help = EXIT_CODES)]
    Replay(ReplayArgs),
    /// Say what a math function does on an input, or audit the GPU's math library
    Math(MathArgs),
    /// Make one report of the JSON reports of shards, or give one report another format
    #[command(after_help = EXIT_CODES)]
    Merge(MergeArgs),
    /// Print a script that completes warpvet's commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Show the manual page of a kind of check, or list the kinds
    Explain {
        #[arg(value_parser = values::kind)]
        kind: Option<Kind>,
    },
    /// Find or install clang, Z3, CUDA's and OpenCL's headers and libdevice, and print what will be used
    Setup {
        /// Also get the headers of cuBLAS, cuFFT, cuRAND, cuSOLVER, cuSPARSE, NVTX and the profiler
        /// (a download of 1 GB, of which 4 MB is kept)
        #[arg(long)]
        cuda_libraries: bool,
        /// Also get DPC++, the SYCL compiler, from conda-forge (a download of 700 MB)
        #[arg(long)]
        sycl: bool,
    },
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Common options")]
pub struct SharedArgs {
    /// Check just these kinds (a,b), or change the default set (+a,-b)
    #[arg(long, value_name = "KINDS", allow_hyphen_values = true)]
    pub checks: Vec<Checks>,
    /// Only kernels whose name matches
    #[arg(long, value_name = "REGEX")]
    pub kernel: Option<Pattern>,
    /// The device to compile for, whose limits apply, or `portable` for all [default: sm_90]
    #[arg(long, value_name = "NAME")]
    pub device: Option<DeviceName>,
    #[command(flatten)]
    pub report: ReportArgs,
    /// How many files and kernels to work on at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The time limit for each kernel [default: 30]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<Seconds>,
    /// The settings file [default: the nearest warpvet.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
pub struct ProveArgs {
    /// Files (.cu, .cl, .ptx, .ll, .bc, SYCL .cpp, and the .cpp or .c of a CUDA program), or folders of them
    #[arg(value_name = "FILE", required_unless_present = "compile_commands")]
    pub inputs: Vec<PathBuf>,
    /// Take files and their flags from a compile_commands.json, or the folder that holds one
    #[arg(short = 'p', long, value_name = "FILE")]
    pub compile_commands: Option<PathBuf>,
    /// Search a folder for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub define: Vec<String>,
    /// The size of a block, or work-group
    #[arg(long, value_name = "X[,Y,Z]")]
    pub block: Option<Shape>,
    /// The number of blocks, or work-groups
    #[arg(long, value_name = "X[,Y,Z]")]
    pub grid: Option<Shape>,
    /// Add a precondition to every kernel that is checked
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub requires: Vec<String>,
    /// Infer preconditions even for a kernel that has some
    #[arg(long, overrides_with = "no_infer")]
    pub infer: bool,
    /// Infer no preconditions
    #[arg(long)]
    pub no_infer: bool,
    /// Check kernels alone, not the host code that launches them
    #[arg(long)]
    pub no_host: bool,
    /// Write inferred preconditions into the source, above their kernels
    #[arg(long)]
    pub write_contracts: bool,
    /// Check an instance of a template, such as 'k<half, 128>'
    #[arg(long, value_name = "INSTANCE")]
    pub instantiate: Vec<String>,
    /// Where witnesses are saved [default: warpvet-witnesses]
    #[arg(long, value_name = "DIR")]
    pub witness_dir: Option<PathBuf>,
    /// Neither reuse nor store results
    #[arg(long)]
    pub no_cache: bool,
    /// Where results are cached. Several runs and machines can share it
    #[arg(long, value_name = "DIR", env = "WARPVET_CACHE_DIR")]
    pub cache_dir: Option<PathBuf>,
    /// An earlier JSON report. Only findings that it lacks decide the exit status
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Do part I of N, for `warpvet merge`. The report is JSON unless --format says otherwise
    #[arg(long, value_name = "I/N", conflicts_with = "write_contracts")]
    pub shard: Option<ShardName>,
    /// Write each query that the solver decides to a folder, for another solver to check
    #[arg(long, value_name = "DIR")]
    pub dump_smt: Option<PathBuf>,
    /// Print each kernel's IR with its checks, and prove nothing
    #[arg(long, conflicts_with = "write_contracts")]
    pub emit_ir: bool,
    /// Flags for the compiler, as clang or nvcc spells them
    #[arg(last = true, value_name = "COMPILER FLAGS")]
    pub compiler_flags: Vec<String>,
    #[command(flatten)]
    pub shared: SharedArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// The program and its arguments; or sources and flags for their compiler, then -- and the arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// Where to run it [default: the GPU if there is one and no --device, else the simulator]
    #[arg(long)]
    pub on: Option<RunTarget>,
    /// Leave this many launches unchecked before checking any
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub launch_skip: u64,
    /// Check only this many launches
    #[arg(long, value_name = "N")]
    pub launch_count: Option<NonZeroU64>,
    /// Also prove each kernel at the sizes that it is launched with, for all data
    #[arg(long)]
    pub prove: bool,
    /// The most different sizes of one kernel that are proved, in each process
    #[arg(long, value_name = "N", default_value_t = 32, requires = "prove")]
    pub prove_limit: usize,
    /// Where the witnesses of proofs are saved [default: warpvet-witnesses]
    #[arg(long, value_name = "DIR", requires = "prove")]
    pub witness_dir: Option<PathBuf>,
    /// The exit status after a finding; with 0, the program's own
    #[arg(long, value_name = "STATUS", default_value_t = 1)]
    pub error_exitcode: u8,
    /// Name the first kernel without PTX that leaves a NaN in a PyTorch tensor
    #[arg(long)]
    pub scan_nan: bool,
    #[command(flatten)]
    pub shared: SharedArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RunTarget {
    /// An NVIDIA GPU
    Gpu,
    /// The simulator, on the CPU
    Sim,
}

#[derive(Args, Clone)]
pub struct ReportArgs {
    /// The report's format [default: as the name of --output ends, or else text]
    #[arg(long)]
    pub format: Option<FormatName>,
    /// Write the report to a file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// What makes the exit status other than 0 [default: undecided]
    #[arg(long, value_name = "WHAT")]
    pub fail_on: Option<FailOn>,
}

#[derive(Args)]
pub struct MergeArgs {
    #[arg(value_name = "REPORT.json", required = true)]
    pub reports: Vec<PathBuf>,
    /// An earlier JSON report. Only findings that it lacks decide the exit status
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
pub struct ReplayArgs {
    #[arg(value_name = "LAUNCH.toml")]
    pub launch: PathBuf,
    /// Where to run it
    #[arg(long, default_value = "sim")]
    pub on: Target,
    /// Show each step of the threads that have the first fault
    #[arg(long)]
    pub trace: bool,
    /// Write each buffer that the kernel changes to this folder, as raw bytes
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Run nothing, but write a copy that holds the compiled kernel, for a machine with no clang
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "trace", "save"])]
    pub pack: Option<PathBuf>,
    #[command(flatten)]
    pub shared: SharedArgs,
}

#[derive(Args)]
pub struct MathArgs {
    /// Its name in CUDA, such as acosf. With none, every function is listed
    pub function: Option<String>,
    /// An operand: a number, inf, nan, or its bits after 0x. With none, the function is described
    #[arg(allow_hyphen_values = true, conflicts_with = "audit")]
    pub x: Option<String>,
    /// The second operand
    #[arg(allow_hyphen_values = true)]
    pub y: Option<String>,
    /// The third operand
    #[arg(allow_hyphen_values = true)]
    pub z: Option<String>,
    /// With gpu, also make the call there
    #[arg(long, default_value = "sim", requires = "x")]
    pub on: Target,
    /// Test the function, or all of them, on the GPU. Exits with 1 if warpvet's table is wrong
    #[arg(long)]
    pub audit: bool,
    /// The audit's format [default: as the name of --output ends, or else text]
    #[arg(long, requires = "audit")]
    pub format: Option<FormatName>,
    /// Write the audit to a file
    #[arg(long, short, value_name = "FILE", requires = "audit")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Target {
    /// The simulator, on the CPU
    Sim,
    /// The first NVIDIA GPU, as well
    Gpu,
}
