//! Contexts. Each has the one device.

use opencl_sys::*;

use super::device::{check_devices, check_platform, check_type, device};
use super::objects::{Class, Handle, Notify};
use super::passing::{Pointer, counted, list, pairs, properties, value};
use super::{Platform, Result, require};

pub struct Context {
    properties: Vec<u64>,
}

impl Class for Context {
    const NAME: &str = "context";
    const INVALID: cl_int = CL_INVALID_CONTEXT;
}

impl Platform {
    fn create_context(&mut self, given: *const u64) -> Result<Handle> {
        let properties = properties(given);
        for (key, value) in pairs(&properties) {
            match key as cl_context_properties {
                CL_CONTEXT_PLATFORM => check_platform(Handle(value as usize))?,
                CL_CONTEXT_INTEROP_USER_SYNC => {}
                _ => {
                    let refused = self.unsupported(&format!("the context property {key:#x}"));
                    return refused.map_err(|_| CL_INVALID_PROPERTY);
                }
            }
        }
        Ok(self.create(Context { properties }, &[]))
    }
}

functions! {
    clCreateContext(cl; given: *const u64, count: cl_uint, devices: *const Handle,
        _notify: Pointer, _data: Pointer) -> Handle {
        require(count > 0, CL_INVALID_VALUE)?;
        check_devices(counted(count, devices, CL_INVALID_VALUE)?)?;
        cl.create_context(given)
    }
    clCreateContextFromType(cl; given: *const u64, wanted: cl_device_type, _notify: Pointer,
        _data: Pointer) -> Handle {
        check_type(wanted)?;
        cl.create_context(given)
    }
    clRetainContext(cl; context: Handle) { cl.retain::<Context>(context) }
    clReleaseContext(cl; context: Handle) { cl.release::<Context>(context) }
    clSetContextDestructorCallback(cl; context: Handle, notify: Notify, data: Pointer) {
        cl.call_on_destruction::<Context>(context, (notify, data))
    }
    clGetContextInfo(cl; context: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        let properties = &cl.get::<Context>(context)?.properties;
        let info = match name {
            CL_CONTEXT_PROPERTIES => list(properties),
            CL_CONTEXT_REFERENCE_COUNT => value(cl.objects.slot(context).references),
            CL_CONTEXT_NUM_DEVICES => value(1u32),
            CL_CONTEXT_DEVICES => value(device()),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
}
