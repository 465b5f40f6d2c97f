//! The code in a module: kernels that `run` has lifted from source, or else PTX.

use std::ffi::CStr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use regex::bytes::{Captures, Regex};
use warpvet_front_ptx::binary::NoPtx;
use warpvet_front_ptx::{ModuleVariable, Program, Slot};
use warpvet_ir::device::Needs;
use warpvet_ir::{Kernel, host};
use warpvet_journal::LIFTED_IMAGE;

use crate::process;
use crate::watch::Reason;
use crate::{cache, hooks};

self_cell::self_cell! {
    struct Unit {
        owner: Vec<u8>,
        #[covariant]
        dependent: Program,
    }
}

#[derive(Default)]
pub struct Image {
    pub variables: Vec<ModuleVariable>,
    /// What it was compiled for. Libraries such as CUB shape their launches by that.
    architecture: u32,
    lifted: Vec<Kernel>,
    units: Vec<Unit>,
}

/// One kernel.
pub struct Code {
    image: Arc<Image>,
    place: Place,
    pub name: String,
    /// Where each argument lies when they are packed.
    pub layout: Vec<Range<u32>>,
    needs: OnceLock<Needs>,
}

#[derive(Clone, Copy)]
enum Place {
    Lifted(usize),
    Ptx { unit: usize, entry: usize },
}

impl Image {
    pub fn is_lifted(image: *const u8) -> bool {
        hooks::starts_with(hooks::unwrapped(image), LIFTED_IMAGE.as_bytes())
    }

    /// From what the program gives the driver.
    pub fn read(image: *const u8) -> Result<Image, Reason> {
        let settings = hooks::simulate(|watch| watch.settings.clone());
        let settings = settings.or(Err("the process is no longer watched"))?;
        if Image::is_lifted(image) {
            let name =
                unsafe { CStr::from_ptr(hooks::unwrapped(image).add(LIFTED_IMAGE.len()).cast()) };
            return Image::from_source(&settings.journals.join(&*name.to_string_lossy()));
        }
        // Machine code is of no use here, so any PTX is better than none.
        let texts = |architecture| hooks::select(image, architecture)?.ptx();
        let texts = texts(settings.device().architecture).or_else(|_| texts(u32::MAX));
        let texts = texts.map_err(|why| match why {
            NoPtx::Malformed(_) => why.to_string(),
            _ => format!("{why}: build with `-arch=sm_XX` or `-lineinfo`"),
        })?;
        let mut image = Image::default();
        for text in texts {
            let path = saved(&text, &settings.cache);
            image.architecture = target(&text).unwrap_or(settings.device().architecture);
            let text = with_workspace(text).ok_or("there is no memory for its grid's barrier")?;
            let unit = Unit::try_new(text, |text| Program::parse(&path, text));
            let unit = unit.map_err(|why| format!("its PTX cannot be read: {why}"))?;
            let variables = unit.borrow_dependent().module_variables();
            image.variables.extend(variables.map_err(|why| why.to_string())?);
            image.units.push(unit);
        }
        Ok(image)
    }

    fn from_source(path: &Path) -> Result<Image, Reason> {
        let bytes = std::fs::read(path).map_err(|why| format!("its kernels are gone: {why}"))?;
        let (architecture, lifted, variables) =
            postcard::from_bytes(&bytes).map_err(|why| why.to_string())?;
        Ok(Image { architecture, lifted, variables, units: Vec::new() })
    }
}

fn target(text: &[u8]) -> Option<u32> {
    let found = Regex::new(r"(?m-u)^\s*\.target\s+sm_(\d+)").ok()?.captures(text)?;
    str::from_utf8(&found[1]).ok()?.parse().ok()
}

/// A grid's barrier counts in memory whose address the driver leaves in two special registers.
fn with_workspace(text: Vec<u8>) -> Option<Vec<u8>> {
    const BYTES: u64 = 8;
    let register = Regex::new(r"(?-u)%envreg([12])\b").ok()?;
    if !register.is_match(&text) {
        return Some(text);
    }
    let address = hooks::simulate(|watch| watch.workspace(BYTES)).ok()??;
    let half = |found: &Captures| (address >> if &found[1] == b"1" { 32 } else { 0 }) as u32;
    Some(register.replace_all(&text, |found: &Captures| half(found).to_string()).into_owned())
}

/// PTX with no source lines is saved, for findings to point into.
fn saved(text: &[u8], folder: &Path) -> PathBuf {
    let path = folder.join(format!("ptx/{}.ptx", &blake3::hash(text).to_hex()[..16]));
    if memchr::memmem::find(text, b".file").is_none() && !path.exists() {
        cache::replace(&path, text).ok();
    }
    path
}

/// Each argument has the bytes up to the end of its last field.
fn layout(kernel: &Kernel) -> Vec<Range<u32>> {
    let mut sizes = Vec::new();
    for param in kernel.params.values() {
        let Some(slot) = param.slot else { continue };
        sizes.resize(sizes.len().max(slot.argument as usize + 1), 0);
        let size = &mut sizes[slot.argument as usize];
        *size = (*size).max((slot.offset + param.kind.ty().bytes()) as u32);
    }
    let place = |end: &mut u32, size| {
        let start = end.next_multiple_of(8);
        *end = start + size;
        Some(start..*end)
    };
    sizes.into_iter().scan(0, place).collect()
}

impl Code {
    pub fn find(image: &Arc<Image>, symbol: &str) -> Option<Code> {
        let is_it = |own: &str| host::identity(own) == host::identity(symbol);
        let index = image.lifted.iter().position(|it| it.symbol.as_deref().is_some_and(is_it));
        let lifted = index.map(|index| {
            (Place::Lifted(index), image.lifted[index].name.clone(), layout(&image.lifted[index]))
        });
        let (place, name, layout) = lifted.or_else(|| {
            image.units.iter().enumerate().find_map(|(unit, text)| {
                let mut entries = text.borrow_dependent().entries().iter().enumerate();
                let (entry, found) = entries.find(|(_, entry)| entry.header.name == symbol)?;
                Some((Place::Ptx { unit, entry }, found.name.clone(), found.param_layout().ok()?))
            })
        })?;
        Some(Code { image: image.clone(), place, name, layout, needs: OnceLock::new() })
    }

    pub fn architecture(&self) -> u32 {
        self.image.architecture
    }

    pub fn is_ptx(&self) -> bool {
        matches!(self.place, Place::Ptx { .. })
    }

    /// `pointers` are the offsets among the packed arguments that hold addresses, which PTX does not
    /// say.
    pub fn lift(&self, pointers: Option<&[u32]>) -> Result<Kernel, Reason> {
        let kernel = match self.place {
            Place::Lifted(index) => self.image.lifted[index].clone(),
            Place::Ptx { unit, entry } => {
                let program = self.image.units[unit].borrow_dependent();
                let slot = |&at: &u32| {
                    let param = self.layout.iter().position(|place| place.contains(&at))?;
                    Some(Slot { param, offset: (at - self.layout[param].start).into() })
                };
                let slots = pointers.map(|all| Vec::from_iter(all.iter().filter_map(slot)));
                let lift = || program.lift_knowing(&program.entries()[entry], slots.as_deref());
                let (mut kernel, slots) =
                    process::analyse(|| lift().map_err(|why| why.to_string()))?;
                for (param, Slot { param: argument, offset }) in
                    kernel.params.values_mut().zip(slots)
                {
                    param.slot = Some(warpvet_ir::Slot { argument: argument as u32, offset });
                }
                kernel
            }
        };
        let mut addresses = self.image.variables.iter().filter(|it| it.initial.is_none());
        let is_used = |it: &&ModuleVariable| {
            kernel.objects.values().any(|object| object.symbol.as_ref() == Some(&it.symbol))
        };
        match addresses.find(is_used) {
            Some(variable) => {
                let name = warpvet_front_ptx::variable_name(&variable.symbol);
                Err(format!("`{name}` starts with an address, or is defined in another file"))
            }
            None => Ok(kernel),
        }
    }

    /// A kernel that cannot be lifted needs nothing, and its launch says why.
    pub fn needs(&self) -> Needs {
        let needs = || self.lift(None).map(|kernel| Needs::of(&kernel)).unwrap_or_default();
        self.needs.get_or_init(needs).clone()
    }
}
