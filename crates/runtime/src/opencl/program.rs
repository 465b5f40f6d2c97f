//! Programs. A binary holds sources and their options, so that it is checked as they are.

use std::cell::OnceCell;
use std::ffi::c_char;
use std::rc::Rc;

use opencl_sys::*;
use warpvet_front_llvm::Unit;
use warpvet_front_llvm::opencl::Declared;
use warpvet_host::Memory;
use warpvet_ir as ir;

use super::compiler::{self, Translation};
use super::context::Context;
use super::device::{check_devices, device};
use super::dispatch::Function;
use super::objects::{Class, Handle, Notify};
use super::passing::{Info, Pointer, c_bytes, counted, flag, list, put, read, slice, text, value};
use super::{Platform, Result, entry, require};
use crate::simulated::{self, ModuleId};
use crate::stack::Site;

const BINARY_MARK: &[u8] = b"warpvet OpenCL program 1\n";

#[derive(Default)]
pub struct Program {
    source: Option<Vec<u8>>,
    /// What its binary holds, each with the call in which the program gave its text.
    parts: Vec<(Translation, Site)>,
    binary_type: cl_program_binary_type,
    /// Of the last build, if there was one.
    succeeded: Option<bool>,
    options: Vec<u8>,
    log: String,
    /// Once it is an executable that has been built.
    pub code: Option<Vec<Rc<Code>>>,
}

/// A kernel of a built program.
pub struct Code {
    pub ir: ir::Kernel,
    pub declared: Vec<Declared>,
    module: ModuleId,
    loaded: OnceCell<simulated::Kernel>,
}

impl Class for Program {
    const NAME: &str = "program";
    const INVALID: cl_int = CL_INVALID_PROGRAM;
}

impl Code {
    /// What the program calls it. Clang puts the body of an OpenCL kernel in a function of its own.
    pub fn name(&self) -> &str {
        let symbol = self.ir.symbol.as_deref().unwrap_or(&self.ir.name);
        symbol.trim_start_matches("__clang_ocl_kern_imp_")
    }

    pub fn loaded(&self, cl: &mut Platform) -> &simulated::Kernel {
        let load = || cl.simulate(|device, call| device.load(call, self.module, self.ir.clone()));
        self.loaded.get_or_init(load)
    }
}

impl Program {
    /// One whose kernels need no compiling.
    pub fn lifted(code: Vec<Rc<Code>>) -> Self {
        let binary_type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
        Program { code: Some(code), succeeded: Some(true), binary_type, ..Program::default() }
    }

    fn is_lifted(&self) -> bool {
        self.code.is_some() && self.parts.is_empty()
    }

    fn binary(&self) -> Vec<u8> {
        let parts = Vec::from_iter(self.parts.iter().map(|part| &part.0));
        let contents = postcard::to_allocvec(&(self.binary_type, parts)).unwrap_or_default();
        if self.parts.is_empty() { Vec::new() } else { [BINARY_MARK, &contents].concat() }
    }

    pub fn kernels(&self) -> Result<&[Rc<Code>]> {
        self.code.as_deref().ok_or(CL_INVALID_PROGRAM_EXECUTABLE)
    }

    fn build_info(&self, name: cl_program_build_info) -> Result<Info> {
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => value(match self.succeeded {
                None => CL_BUILD_NONE,
                Some(true) => CL_BUILD_SUCCESS,
                Some(false) => CL_BUILD_ERROR,
            }),
            CL_PROGRAM_BUILD_OPTIONS => text(&self.options),
            CL_PROGRAM_BUILD_LOG => text(&self.log),
            CL_PROGRAM_BINARY_TYPE => value(self.binary_type),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                let objects = self.code.iter().flatten().flat_map(|code| code.ir.objects.values());
                let sizes = objects.filter_map(|it| Some((it.symbol.as_ref()?, it.bytes?)));
                value(std::collections::BTreeMap::from_iter(sizes).values().sum::<u64>())
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

/// The arguments that every build has.
struct Build {
    devices: (cl_uint, *const Handle),
    options: *const c_char,
    callback: (Notify, Pointer),
}

impl Build {
    fn check(&self) -> Result {
        check_devices(counted(self.devices.0, self.devices.1, CL_INVALID_VALUE)?)?;
        require(self.callback.0.is_some() || self.callback.1.is_null(), CL_INVALID_VALUE)
    }

    fn options(&self) -> &[u8] {
        c_bytes(self.options).unwrap_or_default()
    }
}

impl Platform {
    /// Makes kernels, and the variables that they share, of what the front end gives.
    pub fn install(&mut self, units: Vec<Unit>) -> Vec<Rc<Code>> {
        self.modules += 1;
        let (module, mut all) = (self.modules, Vec::new());
        for Unit { kernels, declared, variables, .. } in units {
            for object in kernels.iter().flat_map(|kernel| kernel.objects.values()) {
                let Some(symbol) = &object.symbol else { continue };
                let initial = variables.iter().find(|it| it.0 == ir::host::identity(symbol));
                let initial = initial.map_or(&[][..], |(_, bytes)| bytes);
                let shape = (object.bytes.unwrap_or(0), Memory::Device);
                self.simulate(|device, call| {
                    device.variable(call, (module, symbol), shape, initial)
                });
            }
            let code =
                |(ir, declared)| Rc::new(Code { ir, declared, module, loaded: OnceCell::new() });
            all.extend(kernels.into_iter().zip(declared).map(code));
        }
        all
    }

    /// Builds `parts` into a program as a binary of this type, and says whether that succeeded.
    fn build(
        &mut self,
        handle: Handle,
        build: &Build,
        parts: Vec<(Translation, Site)>,
        binary_type: cl_program_binary_type,
    ) -> Result<bool> {
        let links = binary_type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
        let built = self.compile(&parts, links).map(|units| self.install(units));
        let program = self.get::<Program>(handle)?;
        (program.succeeded, program.options) = (Some(built.is_ok()), build.options().into());
        (program.code, program.log) = match built {
            Ok(code) => {
                (program.parts, program.binary_type) = (parts, binary_type);
                (links.then_some(code), String::new())
            }
            Err(log) => (None, log),
        };
        let succeeded = program.succeeded == Some(true);
        self.call_back(handle, build);
        Ok(succeeded)
    }

    fn call_back(&mut self, program: Handle, build: &Build) {
        if let (Some(notify), data) = build.callback {
            self.callbacks.push(Box::new(move || unsafe { notify(program, data) }));
        }
    }

    /// A program's source with the options of `build`, unless they are `invalid`.
    fn translation(
        &mut self,
        handle: Handle,
        build: &Build,
        invalid: cl_int,
    ) -> Result<Option<(Translation, Site)>> {
        build.check()?;
        self.check::<Program>(handle)?;
        let origin = self.objects.slot(handle).created;
        let program = self.get::<Program>(handle)?;
        let is_in_use = program.code.iter().flatten().any(|code| Rc::strong_count(code) > 1);
        require(!is_in_use, CL_INVALID_OPERATION)?;
        let Some(text) = program.source.clone() else { return Ok(None) };
        let flags = compiler::flags(build.options()).map_err(|why| {
            (program.succeeded, program.log) = (Some(false), why);
            invalid
        })?;
        Ok(Some((Translation { text, flags, headers: Vec::new() }, origin)))
    }

    fn link(
        &mut self,
        context: Handle,
        build: &Build,
        inputs: &[Handle],
    ) -> Result<(Handle, bool)> {
        self.check::<Context>(context)?;
        build.check()?;
        require(!inputs.is_empty(), CL_INVALID_VALUE)?;
        let mut lifted = Vec::new();
        for &input in inputs {
            lifted.extend(
                Some(self.get::<Program>(input)?)
                    .filter(|it| it.is_lifted())
                    .and_then(|it| it.code.clone()),
            );
        }
        if lifted.len() == inputs.len() {
            let handle = self.create(Program::lifted(lifted.concat()), &[context]);
            self.call_back(handle, build);
            return Ok((handle, true));
        }
        let mut parts = Vec::new();
        for &input in inputs {
            let input = self.get::<Program>(input)?;
            let kinds = [CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_LIBRARY];
            require(kinds.contains(&input.binary_type), CL_INVALID_OPERATION)?;
            parts.extend(input.parts.iter().cloned());
        }
        let mut words = build.options().split(u8::is_ascii_whitespace);
        let binary_type = match words.any(|word| word == b"-create-library") {
            true => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            false => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        };
        let handle = self.create(Program::default(), &[context]);
        Ok((handle, self.build(handle, build, parts, binary_type)?))
    }
}

pub const LINKING: &[Function] = &[dispatched!(clLinkProgram)];

/// It gives a program even if linking fails, for the sake of its log.
#[unsafe(no_mangle)]
extern "C" fn clLinkProgram(
    context: Handle,
    count: cl_uint,
    devices: *const Handle,
    options: *const c_char,
    inputs: cl_uint,
    first: *const Handle,
    notify: Notify,
    data: Pointer,
    status: *mut cl_int,
) -> Handle {
    let build = Build { devices: (count, devices), options, callback: (notify, data) };
    let mut program = Handle::NULL;
    let result = entry::call("clLinkProgram", &mut |cl| {
        let succeeded;
        (program, succeeded) =
            cl.link(context, &build, counted(inputs, first, CL_INVALID_VALUE)?)?;
        require(succeeded, CL_LINK_PROGRAM_FAILURE)
    });
    put(status, result);
    program
}

functions! {
    clCreateProgramWithSource(cl; context: Handle, count: cl_uint, strings: *const *const c_char,
        lengths: *const usize) -> Handle {
        cl.check::<Context>(context)?;
        require(count > 0, CL_INVALID_VALUE)?;
        let (mut source, lengths) = (Vec::new(), slice(lengths, count as usize));
        for (index, &string) in counted(count, strings, CL_INVALID_VALUE)?.iter().enumerate() {
            require(!string.is_null(), CL_INVALID_VALUE)?;
            // A length often counts the zero at the end.
            let most = lengths.get(index).copied().filter(|&length| length > 0);
            let length = unsafe { libc::strnlen(string, most.unwrap_or(isize::MAX as usize)) };
            source.extend(slice(string.cast::<u8>(), length));
        }
        Ok(cl.create(Program { source: Some(source), ..Program::default() }, &[context]))
    }
    clCreateProgramWithBinary(cl; context: Handle, count: cl_uint, devices: *const Handle,
        lengths: *const usize, binaries: *const *const u8, statuses: *mut cl_int) -> Handle {
        cl.check::<Context>(context)?;
        check_devices(counted(count, devices, CL_INVALID_VALUE)?)?;
        let given = read(binaries).zip(read(lengths)).map(|(first, length)| slice(first, length));
        let binary = given.filter(|it| count > 0 && !it.is_empty()).ok_or(CL_INVALID_VALUE)?;
        let contents = binary.strip_prefix(BINARY_MARK).map(postcard::from_bytes::<(_, Vec<_>)>);
        let Some(Ok((binary_type, parts))) = contents else {
            put(statuses, CL_INVALID_BINARY);
            let refused = cl.unsupported("clCreateProgramWithBinary with another platform's binary");
            return refused.map_err(|_| CL_INVALID_BINARY);
        };
        put(statuses, CL_SUCCESS);
        let parts = parts.into_iter().map(|part| (part, cl.site)).collect();
        Ok(cl.create(Program { parts, binary_type, ..Program::default() }, &[context]))
    }
    clRetainProgram(cl; program: Handle) { cl.retain::<Program>(program) }
    clReleaseProgram(cl; program: Handle) { cl.release::<Program>(program) }
    clSetProgramReleaseCallback(cl; program: Handle, notify: Notify, data: Pointer) {
        cl.call_on_destruction::<Program>(program, (notify, data))
    }
    clBuildProgram(cl; program: Handle, count: cl_uint, devices: *const Handle,
        options: *const c_char, notify: Notify, data: Pointer) {
        let build = Build { devices: (count, devices), options, callback: (notify, data) };
        if cl.get::<Program>(program)?.is_lifted() {
            cl.call_back(program, &build);
            return build.check();
        }
        let parts = match cl.translation(program, &build, CL_INVALID_BUILD_OPTIONS)? {
            Some(part) => vec![part],
            None => cl.get::<Program>(program)?.parts.clone(),
        };
        require(!parts.is_empty(), CL_INVALID_OPERATION)?;
        let succeeded = cl.build(program, &build, parts, CL_PROGRAM_BINARY_TYPE_EXECUTABLE)?;
        require(succeeded, CL_BUILD_PROGRAM_FAILURE)
    }
    clCompileProgram(cl; program: Handle, count: cl_uint, devices: *const Handle,
        options: *const c_char, headers: cl_uint, first: *const Handle, names: *const *const c_char,
        notify: Notify, data: Pointer) {
        let build = Build { devices: (count, devices), options, callback: (notify, data) };
        if cl.get::<Program>(program)?.is_lifted() {
            cl.call_back(program, &build);
            return build.check();
        }
        let part = cl.translation(program, &build, CL_INVALID_COMPILER_OPTIONS)?;
        let mut part = part.ok_or(CL_INVALID_OPERATION)?;
        let names = counted(headers, names, CL_INVALID_VALUE)?;
        for (&header, &name) in counted(headers, first, CL_INVALID_VALUE)?.iter().zip(names) {
            let name = c_bytes(name).filter(|name| compiler::is_header_name(name));
            let header = name.map(Vec::from).zip(cl.get::<Program>(header)?.source.clone());
            // The first of a name is the one that counts, and the last is saved over the others.
            part.0.headers.insert(0, header.ok_or(CL_INVALID_VALUE)?);
        }
        let kind = CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
        require(cl.build(program, &build, vec![part], kind)?, CL_COMPILE_PROGRAM_FAILURE)
    }
    clGetProgramBuildInfo(cl; program: Handle, device: Handle, name: cl_uint, room: usize,
        to: Pointer, size: *mut usize) {
        let program = cl.get::<Program>(program)?;
        check_devices(&[device])?;
        program.build_info(name)?.give(room, to, size)
    }
    clGetProgramInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        let program = cl.get::<Program>(handle)?;
        let info = match name {
            CL_PROGRAM_SOURCE => text(program.source.as_deref().unwrap_or_default()),
            CL_PROGRAM_IL => list::<u8>(&[]),
            CL_PROGRAM_BINARY_SIZES => value(program.binary().len()),
            CL_PROGRAM_BINARIES => {
                require(to.is_null() || room >= size_of::<Pointer>(), CL_INVALID_VALUE)?;
                let (place, binary) = (read(to.cast()).unwrap_or_default(), program.binary());
                list(&binary).give(binary.len(), place, std::ptr::null_mut())?;
                value(place)
            }
            CL_PROGRAM_NUM_KERNELS => value(program.kernels()?.len()),
            CL_PROGRAM_KERNEL_NAMES => {
                text(Vec::from_iter(program.kernels()?.iter().map(|it| it.name())).join(";"))
            }
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                flag(false)
            }
            CL_PROGRAM_NUM_DEVICES => value(1u32),
            CL_PROGRAM_DEVICES => value(device()),
            CL_PROGRAM_REFERENCE_COUNT => value(cl.objects.slot(handle).references),
            CL_PROGRAM_CONTEXT => value(cl.objects.slot(handle).context),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
}
