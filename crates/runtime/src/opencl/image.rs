//! Images. Each is a box of rows and layers, in which a 1-D array's images are rows.

use opencl_sys::*;
use warpvet_front_llvm::opencl::ImageArgument;
use warpvet_host::Span;

use super::buffer::{Memory, Storage};
use super::command::Command;
use super::context::Context;
use super::format::Format;
use super::objects::Handle;
use super::passing::{Pointer, put_some, read, value};
use super::transfer::{READS, Triple, WRITES, on_host, packed, rectangle, triple};
use super::{Platform, Result, require};

pub const MAX_SIDE: usize = 1 << 15;
pub const MAX_DEPTH: usize = 1 << 11;
pub const MAX_BUFFER: usize = 1 << 28;

type Name = *const [cl_uint; 2];

/// A `cl_image_desc`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Description {
    kind: cl_mem_object_type,
    width: usize,
    height: usize,
    depth: usize,
    array_size: usize,
    pitches: [usize; 2],
    mip_levels: cl_uint,
    samples: cl_uint,
    buffer: Handle,
}

#[derive(Clone, Copy)]
pub struct Image {
    pub kind: cl_mem_object_type,
    format: Format,
    /// In texels, rows and layers.
    size: [usize; 3],
    pitches: [usize; 2],
}

impl Image {
    pub fn has_layers(&self) -> bool {
        self.is_array() || self.kind == CL_MEM_OBJECT_IMAGE3D
    }

    fn is_array(&self) -> bool {
        [CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY].contains(&self.kind)
    }

    pub fn type_name(&self) -> &'static str {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D => "image1d_t",
            CL_MEM_OBJECT_IMAGE1D_BUFFER => "image1d_buffer_t",
            CL_MEM_OBJECT_IMAGE1D_ARRAY => "image1d_array_t",
            CL_MEM_OBJECT_IMAGE2D => "image2d_t",
            CL_MEM_OBJECT_IMAGE2D_ARRAY => "image2d_array_t",
            _ => "image3d_t",
        }
    }

    /// Its height, depth and array size, as OpenCL gives them: 0 where it has none.
    fn public_size(&self) -> [usize; 3] {
        let [_, rows, layers] = self.size;
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [0, 0, rows],
            CL_MEM_OBJECT_IMAGE2D => [rows, 0, 0],
            CL_MEM_OBJECT_IMAGE2D_ARRAY => [rows, 0, layers],
            CL_MEM_OBJECT_IMAGE3D => [rows, layers, 0],
            _ => [0; 3],
        }
    }

    /// The row and slice pitch of a span of its texels.
    pub fn public_pitches(&self, span: &Span) -> [usize; 2] {
        let slice = if self.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { span.rows } else { span.layers };
        [span.rows.1 as usize, if self.has_layers() { slice.1 as usize } else { 0 }]
    }

    /// `region` in memory for which the program gives a row and a slice pitch.
    fn laid_out(
        &self,
        [width, rows, layers]: [usize; 3],
        [row, slice]: [usize; 2],
    ) -> Result<Span> {
        let pitches = match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [slice.max(row), 0],
            _ => [row, if self.has_layers() { slice } else { 0 }],
        };
        rectangle([0; 3], [width.saturating_mul(self.format.texel_bytes()), rows, layers], pitches)
    }

    fn whole(&self) -> Result<Span> {
        let [width, rows, layers] = self.size;
        rectangle([0; 3], [width * self.format.texel_bytes(), rows, layers], self.pitches)
    }

    pub fn argument(&self, texels: u64) -> Result<ImageArgument> {
        let [height, depth, array_size] = self.public_size().map(|size| size as u32);
        let [row_pitch, slice_pitch] = self.public_pitches(&self.whole()?).map(|it| it as u32);
        let Format { order, data_type, positions, encoding, channel } = self.format;
        Ok(ImageArgument {
            texels,
            width: self.size[0] as u32,
            height,
            depth,
            array_size,
            channel_data_type: data_type,
            channel_order: order,
            row_pitch,
            slice_pitch,
            texel_bytes: self.format.texel_bytes() as u32,
            channel_bytes: channel.bytes() as u32,
            encoding: encoding as u32,
            positions,
        })
    }
}

impl Description {
    /// In texels, rows and layers.
    fn size(&self) -> Result<[usize; 3]> {
        let Description { width, height, depth, array_size, .. } = *self;
        let (size, limits) = match self.kind {
            CL_MEM_OBJECT_IMAGE1D => ([width, 1, 1], [MAX_SIDE, 1, 1]),
            CL_MEM_OBJECT_IMAGE1D_BUFFER => ([width, 1, 1], [MAX_BUFFER, 1, 1]),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, array_size, 1], [MAX_SIDE, MAX_DEPTH, 1]),
            CL_MEM_OBJECT_IMAGE2D => ([width, height, 1], [MAX_SIDE, MAX_SIDE, 1]),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => {
                ([width, height, array_size], [MAX_SIDE, MAX_SIDE, MAX_DEPTH])
            }
            CL_MEM_OBJECT_IMAGE3D => ([width, height, depth], [MAX_DEPTH; 3]),
            _ => return Err(CL_INVALID_IMAGE_DESCRIPTOR),
        };
        let fits = size.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size));
        require(fits, CL_INVALID_IMAGE_SIZE).map(|()| size)
    }
}

impl Platform {
    pub fn image(&mut self, handle: Handle) -> Result<Image> {
        self.get::<Memory>(handle)?.image.ok_or(CL_INVALID_MEM_OBJECT)
    }

    fn create_image(
        &mut self,
        (context, flags): (Handle, cl_mem_flags),
        name: Name,
        description: Option<Description>,
        host: Pointer,
    ) -> Result<Handle> {
        self.check::<Context>(context)?;
        let name = read(name).ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
        let Some(format) = Format::all().find(|format| format.name() == name) else {
            let what = format!("an image of the order {:#x} and the type {:#x}", name[0], name[1]);
            let refused = self.unsupported(&what);
            return refused.map_err(|_| CL_IMAGE_FORMAT_NOT_SUPPORTED);
        };
        let description = description.filter(|it| it.mip_levels == 0 && it.samples == 0);
        let description = description.ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
        let Description { kind, pitches, buffer, .. } = description;
        let mut image = Image { kind, format, size: description.size()?, pitches: [0; 2] };
        let given = image.laid_out(image.size, pitches).map_err(|_| CL_INVALID_IMAGE_DESCRIPTOR)?;
        let is_in_place = flags & CL_MEM_USE_HOST_PTR != 0 || buffer != Handle::NULL;
        let own = if is_in_place { given } else { packed(given) };
        image.pitches = [own.rows.1 as usize, own.layers.1 as usize];
        let bytes = own.addresses().map_or(0, |addresses| addresses.end);
        if buffer != Handle::NULL || kind == CL_MEM_OBJECT_IMAGE1D_BUFFER {
            self.buffer(buffer).map_err(|_| CL_INVALID_IMAGE_DESCRIPTOR)?;
            let region = cl_buffer_region { origin: 0, size: bytes as usize };
            return self.create_part((buffer, flags), region, Some(image));
        }
        let given = Span { pointer: host as u64, ..given };
        self.create_memory((context, flags), bytes, (own, given), Some(image))
    }

    /// A box of an image's texels, which must lie inside it.
    pub fn texels_in(
        &mut self,
        handle: Handle,
        origin: Triple,
        region: Triple,
        subject: &str,
    ) -> Result<Span> {
        let (image, origin, region) = (self.image(handle)?, triple(origin)?, triple(region)?);
        if (0..3).any(|axis| origin[axis].saturating_add(region[axis]) > image.size[axis]) {
            let size = image.size;
            let message =
                format!("{subject} {region:?} texels at {origin:?} of an image of {size:?}");
            return self.leave_bounds(handle, message);
        }
        let in_bytes = |[x, y, z]: [usize; 3]| [x * image.format.texel_bytes(), y, z];
        let span = rectangle(in_bytes(origin), in_bytes(region), image.pitches)?;
        self.span_in(handle, span, subject)
    }

    fn enqueue_image_copy(
        &mut self,
        command: Command,
        (origin, region): (Triple, Triple),
        pitches: [usize; 2],
        host: Pointer,
    ) -> Result {
        let (handle, reads) = (command.uses[0], command.kind == CL_COMMAND_READ_IMAGE);
        let own = self.texels_in(handle, origin, region, if reads { READS } else { WRITES })?;
        let shape = self.image(handle)?.laid_out(triple(region)?, pitches)?;
        self.enqueue_host_copy(command, own, on_host(host, shape)?)
    }

    /// The bytes of a buffer that hold `texels` with no gaps.
    fn packed_in(
        &mut self,
        buffer: Handle,
        offset: usize,
        texels: Span,
        subject: &str,
    ) -> Result<Span> {
        self.buffer(buffer)?;
        self.span_in(buffer, Span { offset: offset as u64, ..packed(texels) }, subject)
    }
}

functions! {
    clCreateImage(cl; context: Handle, flags: u64, name: Name, description: *const Description,
        host: Pointer) -> Handle {
        cl.create_image((context, flags), name, read(description), host)
    }
    clCreateImageWithProperties(cl; context: Handle, given: *const u64, flags: u64, name: Name,
        description: *const Description, host: Pointer) -> Handle {
        let description = read(description);
        cl.with_properties(given, |cl| cl.create_image((context, flags), name, description, host))
    }
    clCreateImage2D(cl; context: Handle, flags: u64, name: Name, width: usize, height: usize,
        row: usize, host: Pointer) -> Handle {
        let (kind, pitches) = (CL_MEM_OBJECT_IMAGE2D, [row, 0]);
        let description = Description { kind, width, height, pitches, ..Default::default() };
        cl.create_image((context, flags), name, Some(description), host)
    }
    clCreateImage3D(cl; context: Handle, flags: u64, name: Name, width: usize, height: usize,
        depth: usize, row: usize, slice: usize, host: Pointer) -> Handle {
        let (kind, pitches) = (CL_MEM_OBJECT_IMAGE3D, [row, slice]);
        let description = Description { kind, width, height, depth, pitches, ..Default::default() };
        cl.create_image((context, flags), name, Some(description), host)
    }
    clGetSupportedImageFormats(cl; context: Handle, _flags: u64, _kind: cl_uint, room: cl_uint,
        first: *mut [cl_uint; 2], count: *mut cl_uint) {
        cl.check::<Context>(context)?;
        put_some(&Vec::from_iter(Format::all().map(Format::name)), room, first, count)
    }
    clGetImageInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer, size: *mut usize) {
        let image = cl.image(handle)?;
        let [height, depth, array_size] = image.public_size();
        let [row, slice] = image.public_pitches(&image.whole()?);
        let info = match name {
            CL_IMAGE_FORMAT => value(image.format.name()),
            CL_IMAGE_ELEMENT_SIZE => value(image.format.texel_bytes()),
            CL_IMAGE_ROW_PITCH => value(row),
            CL_IMAGE_SLICE_PITCH => value(slice),
            CL_IMAGE_WIDTH => value(image.size[0]),
            CL_IMAGE_HEIGHT => value(height),
            CL_IMAGE_DEPTH => value(depth),
            CL_IMAGE_ARRAY_SIZE => value(array_size),
            CL_IMAGE_BUFFER => match cl.get::<Memory>(handle)?.storage {
                Storage::Part(buffer, _) => value(buffer),
                _ => value(Handle::NULL),
            },
            CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => value(0u32),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clEnqueueReadImage(cl; queue: Handle, image: Handle, blocks: cl_bool, origin: Triple,
        region: Triple, row: usize, slice: usize, host: Pointer, waits: cl_uint,
        list: *const Handle, event: *mut Handle) {
        let command = Command::new(queue, CL_COMMAND_READ_IMAGE, (waits, list, event));
        let (command, texels) = (command.blocking(blocks), (origin, region));
        cl.enqueue_image_copy(command.using(&[image]), texels, [row, slice], host)
    }
    clEnqueueWriteImage(cl; queue: Handle, image: Handle, blocks: cl_bool, origin: Triple,
        region: Triple, row: usize, slice: usize, host: Pointer, waits: cl_uint,
        list: *const Handle, event: *mut Handle) {
        let command = Command::new(queue, CL_COMMAND_WRITE_IMAGE, (waits, list, event));
        let (command, texels) = (command.blocking(blocks), (origin, region));
        cl.enqueue_image_copy(command.using(&[image]), texels, [row, slice], host)
    }
    clEnqueueFillImage(cl; queue: Handle, image: Handle, colour: *const [u32; 4], origin: Triple,
        region: Triple, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let to = cl.texels_in(image, origin, region, "the fill writes")?;
        let texel = cl.image(image)?.format.encode(read(colour).ok_or(CL_INVALID_VALUE)?);
        let command = Command::new(queue, CL_COMMAND_FILL_IMAGE, (waits, list, event));
        cl.enqueue_fill(command.using(&[image]), to, texel)
    }
    clEnqueueCopyImage(cl; queue: Handle, source: Handle, target: Handle, source_origin: Triple,
        target_origin: Triple, region: Triple, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        let is_alike = cl.image(source)?.format.name() == cl.image(target)?.format.name();
        require(is_alike, CL_IMAGE_FORMAT_MISMATCH)?;
        let from = cl.texels_in(source, source_origin, region, READS)?;
        let to = cl.texels_in(target, target_origin, region, WRITES)?;
        let command = Command::new(queue, CL_COMMAND_COPY_IMAGE, (waits, list, event));
        cl.enqueue_device_copy(command.using(&[source, target]), to, from)
    }
    clEnqueueCopyImageToBuffer(cl; queue: Handle, image: Handle, buffer: Handle, origin: Triple,
        region: Triple, offset: usize, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let from = cl.texels_in(image, origin, region, READS)?;
        let to = cl.packed_in(buffer, offset, from, WRITES)?;
        let command = Command::new(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, (waits, list, event));
        cl.enqueue_device_copy(command.using(&[image, buffer]), to, from)
    }
    clEnqueueCopyBufferToImage(cl; queue: Handle, buffer: Handle, image: Handle, offset: usize,
        origin: Triple, region: Triple, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let to = cl.texels_in(image, origin, region, WRITES)?;
        let from = cl.packed_in(buffer, offset, to, READS)?;
        let command = Command::new(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, (waits, list, event));
        cl.enqueue_device_copy(command.using(&[buffer, image]), to, from)
    }
}
