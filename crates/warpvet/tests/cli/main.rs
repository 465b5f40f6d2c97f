//! Runs the `warpvet` program as a user would.

mod bad_input;
mod cache;
mod cases;
mod devices;
mod doubts;
mod floats;
mod formats;
mod gpu;
mod idioms;
mod inference;
mod interruption;
mod manual;
mod math;
mod opencl;
mod programs;
mod projects;
mod replay;
mod run;
mod run_gpu;
mod settings;
mod space;
mod support;
mod teams;
mod torch;
mod tutorial;
mod variants;
