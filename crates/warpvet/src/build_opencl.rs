//! `warpvet build-opencl`, with which a process under `run` has its OpenCL programs compiled. The
//! request comes on standard input, and the reply goes to standard output.

use std::io::Read;

use anyhow::{Context, Result, anyhow};
use warpvet_front_llvm::Error;
use warpvet_front_llvm::opencl::{self, Reply, Request};
use warpvet_toolchain::Toolchain;

use crate::cache::Cache;
use crate::error::contain_panic;
use crate::load::Source;
use crate::output::{self, Exit};
use crate::threads;

pub fn run() -> Result<Exit> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let request: Request = postcard::from_bytes(&bytes)
        .context("the program and its library are from different builds of warpvet")?;

    let reply: Reply = match threads::in_pool(0, || build(&request))
        .map_err(anyhow::Error::downcast)
    {
        Ok(units) => Ok(units),
        Err(Ok(Error::Compile { diagnostics, .. })) => Err(diagnostics),
        Err(Ok(fault @ (Error::Contract(_) | Error::InvalidIr { .. }))) => Err(fault.to_string()),
        Err(Ok(other)) => return Err(other.into()),
        Err(Err(other)) => return Err(other),
    };
    let reply = postcard::to_allocvec(&reply)?;
    output::to_stdout(|out| out.write_all(&reply))?;
    Ok(Exit::Success)
}

fn build(request: &Request) -> Result<Vec<warpvet_front_llvm::Unit>> {
    let toolchain = Toolchain::locate();
    let path = request.sources.first().context("there is no source")?.path.clone();
    let first = Source::new(path, Default::default(), request.device());
    Cache::open(None, &toolchain).compile(&first, request, || {
        Ok(contain_panic(|| opencl::build(request, &toolchain)).map_err(|why| anyhow!(why))??)
    })
}
