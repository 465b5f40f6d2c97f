//! Copies and fills of buffers.

use opencl_sys::*;
use warpvet_host::{self as host, Fault, Span, Transfer};
use warpvet_ir::Kind;

use super::buffer::Memory;
use super::command::Command;
use super::objects::Handle;
use super::passing::{Pointer, read, slice};
use super::{Platform, Result, require};

/// An origin or a size, along each axis.
pub type Triple = *const [usize; 3];

/// A box of `bytes`, `rows` and `layers`, whose origin is counted in the same units. A pitch of 0
/// leaves no gaps. The span's pointer is null.
pub fn rectangle(origin: [usize; 3], region: [usize; 3], pitches: [usize; 2]) -> Result<Span> {
    let ([bytes, rows, layers], [x, y, z]) =
        (region.map(|it| it as u64), origin.map(|it| it as u64));
    let or_tight = |pitch: usize, least: u64| match pitch as u64 {
        0 => Ok(least),
        pitch => require(pitch >= least, CL_INVALID_VALUE).map(|()| pitch),
    };
    require(!region.contains(&0), CL_INVALID_VALUE)?;
    let row = or_tight(pitches[0], bytes)?;
    let layer = or_tight(pitches[1], rows.saturating_mul(row))?;
    let offset = z.saturating_mul(layer).saturating_add(y.saturating_mul(row)).saturating_add(x);
    Ok(Span { pointer: 0, side: None, offset, bytes, rows: (rows, row), layers: (layers, layer) })
}

pub fn triple(given: Triple) -> Result<[usize; 3]> {
    read(given).ok_or(CL_INVALID_VALUE)
}

pub fn on_host(pointer: Pointer, span: Span) -> Result<Span> {
    require(!pointer.is_null(), CL_INVALID_VALUE)?;
    Ok(Span { pointer: pointer as u64, ..span })
}

/// The same shape with no gaps, from a null pointer.
pub fn packed(span: Span) -> Span {
    let Span { bytes, rows: (rows, _), layers: (layers, _), .. } = span;
    Span { pointer: 0, offset: 0, rows: (rows, bytes), layers: (layers, rows * bytes), ..span }
}

/// Of two spans that lie inside their memory objects.
fn overlap(a: &Span, b: &Span) -> bool {
    let mut others = b.row_starts().peekable();
    a.row_starts().any(|start| {
        while others.next_if(|other| other + b.bytes <= start).is_some() {}
        others.peek().is_some_and(|&other| other < start + a.bytes)
    })
}

impl Platform {
    /// `span` in a memory object, which it may not leave. `subject` starts the message if it does.
    pub fn span_in(&mut self, handle: Handle, span: Span, subject: &str) -> Result<Span> {
        let memory = self.get::<Memory>(handle)?;
        let (pointer, size) = (memory.addresses.start, memory.bytes() as u64);
        let length = Span { offset: 0, ..span }.addresses().map_or(0, |addresses| addresses.end);
        let bytes = u128::from(span.offset)..u128::from(span.offset) + u128::from(length);
        if bytes.end > size.into() {
            let message = format!("{subject} bytes {bytes:?} of a buffer of {size} bytes");
            return self.leave_bounds(handle, message);
        }
        Ok(Span { pointer, ..span })
    }

    pub fn leave_bounds<T>(&mut self, memory: Handle, message: String) -> Result<T> {
        let fault = Fault::new(Kind::OutOfBounds, &self.site, message);
        self.log.fault(None, &fault.with(&self.objects.slot(memory).created, "created here"));
        Err(CL_INVALID_VALUE)
    }

    pub fn bytes_in(
        &mut self,
        buffer: Handle,
        offset: usize,
        size: usize,
        subject: &str,
    ) -> Result<Span> {
        self.buffer(buffer)?;
        let span = Span { offset: offset as u64, ..Span::linear(0, size as u64, None) };
        self.span_in(buffer, span, subject)
    }

    fn rectangle_in(
        &mut self,
        buffer: Handle,
        (origin, region): (Triple, Triple),
        pitches: [usize; 2],
        subject: &str,
    ) -> Result<Span> {
        self.buffer(buffer)?;
        self.span_in(buffer, rectangle(triple(origin)?, triple(region)?, pitches)?, subject)
    }

    /// Tells the model of a span that is the program's ordinary memory.
    pub fn introduce(&mut self, span: Span) -> Span {
        let Some(addresses) = span.addresses().filter(|_| !self.is_device_memory(span.pointer))
        else {
            return span;
        };
        self.borrow(addresses.clone(), 0);
        Span { pointer: addresses.start, offset: 0, ..span }
    }

    pub fn copy(&mut self, queue: host::Queue, to: Span, from: Span) -> Result {
        let (to, from) = (self.introduce(to), self.introduce(from));
        // Each may have replaced the other's allocation, if they overlap.
        let transfer = Transfer { to: self.introduce(to), from, is_blocking: false };
        // SAFETY: the program has given the spans that are not the device's.
        let is_done = self.simulate(|device, call| unsafe { device.copy(call, queue, transfer) });
        require(is_done, CL_INVALID_VALUE)
    }

    pub fn enqueue_copy(&mut self, command: Command, to: Span, from: Span) -> Result {
        self.enqueue(command, move |cl, queue| cl.copy(queue, to, from))
    }

    /// Between the two memory objects that `command` uses.
    pub fn enqueue_device_copy(&mut self, command: Command, to: Span, from: Span) -> Result {
        require(!overlap(&to, &from), CL_MEM_COPY_OVERLAP)?;
        self.enqueue_copy(command, to, from)
    }

    /// Between the memory object that `command` uses and the host, as its kind says.
    pub fn enqueue_host_copy(&mut self, command: Command, own: Span, host: Span) -> Result {
        let reads = [CL_COMMAND_READ_BUFFER, CL_COMMAND_READ_BUFFER_RECT, CL_COMMAND_READ_IMAGE]
            .contains(&command.kind);
        self.get::<Memory>(command.uses[0])?.check_host_access(reads, !reads)?;
        let (to, from) = if reads { (host, own) } else { (own, host) };
        self.enqueue_copy(command, to, from)
    }

    pub fn enqueue_fill(&mut self, command: Command, to: Span, pattern: Vec<u8>) -> Result {
        self.enqueue(command, move |cl, queue| {
            let to = cl.introduce(to);
            // SAFETY: the program has given the span, if it is not the device's.
            let fill = |device: &mut super::Simulated, call: &mut super::Call| unsafe {
                device.fill(call, queue, to, &pattern)
            };
            require(cl.simulate(fill), CL_INVALID_VALUE)
        })
    }
}

/// The pattern of a fill, whose size must divide each of `multiples`.
pub fn pattern(first: Pointer, size: usize, multiples: [usize; 2]) -> Result<Vec<u8>> {
    let is_sized = size.is_power_of_two() && size <= 128;
    let divides = multiples.iter().all(|each| each.is_multiple_of(size));
    require(!first.is_null() && is_sized && divides, CL_INVALID_VALUE)?;
    Ok(slice(first.cast(), size).into())
}

pub const READS: &str = "the copy reads";
pub const WRITES: &str = "the copy writes";

functions! {
    clEnqueueReadBuffer(cl; queue: Handle, buffer: Handle, blocks: cl_bool, offset: usize,
        size: usize, host: Pointer, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let own = cl.bytes_in(buffer, offset, size, READS)?;
        let command = Command::new(queue, CL_COMMAND_READ_BUFFER, (waits, list, event));
        let host = on_host(host, packed(own))?;
        cl.enqueue_host_copy(command.using(&[buffer]).blocking(blocks), own, host)
    }
    clEnqueueWriteBuffer(cl; queue: Handle, buffer: Handle, blocks: cl_bool, offset: usize,
        size: usize, host: Pointer, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let own = cl.bytes_in(buffer, offset, size, WRITES)?;
        let command = Command::new(queue, CL_COMMAND_WRITE_BUFFER, (waits, list, event));
        let host = on_host(host, packed(own))?;
        cl.enqueue_host_copy(command.using(&[buffer]).blocking(blocks), own, host)
    }
    clEnqueueCopyBuffer(cl; queue: Handle, source: Handle, target: Handle, source_offset: usize,
        target_offset: usize, size: usize, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        let from = cl.bytes_in(source, source_offset, size, READS)?;
        let to = cl.bytes_in(target, target_offset, size, WRITES)?;
        let command = Command::new(queue, CL_COMMAND_COPY_BUFFER, (waits, list, event));
        cl.enqueue_device_copy(command.using(&[source, target]), to, from)
    }
    clEnqueueFillBuffer(cl; queue: Handle, buffer: Handle, first: Pointer, bytes: usize,
        offset: usize, size: usize, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let to = cl.bytes_in(buffer, offset, size, "the fill writes")?;
        let command = Command::new(queue, CL_COMMAND_FILL_BUFFER, (waits, list, event));
        cl.enqueue_fill(command.using(&[buffer]), to, pattern(first, bytes, [offset, size])?)
    }
    clEnqueueReadBufferRect(cl; queue: Handle, buffer: Handle, blocks: cl_bool, origin: Triple,
        host_origin: Triple, region: Triple, row: usize, layer: usize, host_row: usize,
        host_layer: usize, host: Pointer, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let own = cl.rectangle_in(buffer, (origin, region), [row, layer], READS)?;
        let shape = rectangle(triple(host_origin)?, triple(region)?, [host_row, host_layer])?;
        let command = Command::new(queue, CL_COMMAND_READ_BUFFER_RECT, (waits, list, event));
        cl.enqueue_host_copy(command.using(&[buffer]).blocking(blocks), own, on_host(host, shape)?)
    }
    clEnqueueWriteBufferRect(cl; queue: Handle, buffer: Handle, blocks: cl_bool, origin: Triple,
        host_origin: Triple, region: Triple, row: usize, layer: usize, host_row: usize,
        host_layer: usize, host: Pointer, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let own = cl.rectangle_in(buffer, (origin, region), [row, layer], WRITES)?;
        let shape = rectangle(triple(host_origin)?, triple(region)?, [host_row, host_layer])?;
        let command = Command::new(queue, CL_COMMAND_WRITE_BUFFER_RECT, (waits, list, event));
        cl.enqueue_host_copy(command.using(&[buffer]).blocking(blocks), own, on_host(host, shape)?)
    }
    clEnqueueCopyBufferRect(cl; queue: Handle, source: Handle, target: Handle,
        source_origin: Triple, target_origin: Triple, region: Triple, source_row: usize,
        source_layer: usize, target_row: usize, target_layer: usize, waits: cl_uint,
        list: *const Handle, event: *mut Handle) {
        let (reading, writing) = ([source_row, source_layer], [target_row, target_layer]);
        let from = cl.rectangle_in(source, (source_origin, region), reading, READS)?;
        let to = cl.rectangle_in(target, (target_origin, region), writing, WRITES)?;
        let command = Command::new(queue, CL_COMMAND_COPY_BUFFER_RECT, (waits, list, event));
        cl.enqueue_device_copy(command.using(&[source, target]), to, from)
    }
}
