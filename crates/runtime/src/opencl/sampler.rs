//! Samplers.

use opencl_sys::*;

use super::context::Context;
use super::objects::{Class, Handle};
use super::passing::{Pointer, flag, list, pairs, properties, value};
use super::{Platform, Result, require};

pub struct Sampler {
    is_normalized: bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    properties: Vec<u64>,
}

impl Class for Sampler {
    const NAME: &str = "sampler";
    const INVALID: cl_int = CL_INVALID_SAMPLER;
}

impl Sampler {
    /// Its `CLK_` flags, as a kernel would write them.
    pub fn flags(&self) -> u64 {
        let addressing = (self.addressing - CL_ADDRESS_NONE) << 1;
        let filter = 0x10 << (self.filter - CL_FILTER_NEAREST);
        (u32::from(self.is_normalized) | addressing | filter).into()
    }
}

impl Platform {
    fn create_sampler(&mut self, context: Handle, sampler: Sampler) -> Result<Handle> {
        self.check::<Context>(context)?;
        let is_known = (CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT).contains(&sampler.addressing)
            && [CL_FILTER_NEAREST, CL_FILTER_LINEAR].contains(&sampler.filter);
        require(is_known, CL_INVALID_VALUE)?;
        Ok(self.create(sampler, &[context]))
    }
}

functions! {
    clCreateSampler(cl; context: Handle, normalized: cl_bool, addressing: cl_uint, filter: cl_uint)
        -> Handle {
        let (is_normalized, properties) = (normalized != CL_FALSE, Vec::new());
        cl.create_sampler(context, Sampler { is_normalized, addressing, filter, properties })
    }
    clCreateSamplerWithProperties(cl; context: Handle, given: *const u64) -> Handle {
        let (mut is_normalized, mut addressing) = (true, CL_ADDRESS_CLAMP);
        let (mut filter, properties) = (CL_FILTER_NEAREST, properties(given));
        for (key, value) in pairs(&properties) {
            match key as cl_sampler_info {
                CL_SAMPLER_NORMALIZED_COORDS => is_normalized = value != 0,
                CL_SAMPLER_ADDRESSING_MODE => addressing = value as cl_uint,
                CL_SAMPLER_FILTER_MODE => filter = value as cl_uint,
                _ => return Err(CL_INVALID_VALUE),
            }
        }
        cl.create_sampler(context, Sampler { is_normalized, addressing, filter, properties })
    }
    clRetainSampler(cl; sampler: Handle) { cl.retain::<Sampler>(sampler) }
    clReleaseSampler(cl; sampler: Handle) { cl.release::<Sampler>(sampler) }
    clGetSamplerInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        let sampler = cl.get::<Sampler>(handle)?;
        let info = match name {
            CL_SAMPLER_NORMALIZED_COORDS => flag(sampler.is_normalized),
            CL_SAMPLER_ADDRESSING_MODE => value(sampler.addressing),
            CL_SAMPLER_FILTER_MODE => value(sampler.filter),
            CL_SAMPLER_PROPERTIES => list(&sampler.properties),
            CL_SAMPLER_REFERENCE_COUNT => value(cl.objects.slot(handle).references),
            CL_SAMPLER_CONTEXT => value(cl.objects.slot(handle).context),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
}
