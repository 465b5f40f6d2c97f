//! The test's own memory, for live launches.

use std::collections::BTreeMap;

use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Initial, Kernel, ObjectId, ParamKind};
use warpvet_sim::live::{Pointer, Ran, Regions, Start};
use warpvet_sim::{FinalMemory, Options, Simulator};

/// Memory for the input objects of a launch.
#[derive(Default)]
pub struct Process {
    pub regions: Regions,
    pub pointers: Vec<Pointer>,
    /// Each allocation, with the offset and size of the part that is used.
    pub buffers: BTreeMap<ObjectId, (Vec<u8>, usize, usize)>,
}

impl Process {
    /// Buffers whose names start with `fresh` are unwritten.
    pub fn of(kernel: &Kernel, launch: &Launch) -> Self {
        let mut process = Process::default();
        for (id, object) in kernel.objects.iter().filter(|it| it.1.initial == Initial::Input) {
            let buffer = launch.buffers.get(&id);
            let bytes = object.bytes.or(buffer.map(|it| it.bytes)).unwrap_or(0) as usize;
            let mut memory = vec![0u8; bytes + 1024];
            let start = 256 + memory.as_ptr().align_offset(256);
            let start = start + buffer.map_or(0, |it| it.misalignment as usize);
            memory[start..][..bytes].copy_from_slice(&FinalMemory::default().read(
                launch,
                id,
                0..bytes as u64,
            ));
            let address = memory.as_mut_ptr() as u64 + start as u64;
            let holds =
                if object.name.starts_with("fresh") { Start::Unwritten } else { Start::Written };
            // SAFETY: `buffers` keeps it.
            unsafe { process.regions.insert(address..address + bytes as u64, holds) };
            process.buffers.insert(id, (memory, start, bytes));
            process.pointers.push(Pointer { object: id, address, bounds: None });
        }
        for (param, argument) in kernel.params.values().zip(&launch.args) {
            let ParamKind::Pointer { object: own, .. } = param.kind else { continue };
            match *argument {
                Argument::Null => process.pointer(own).address = 0,
                Argument::Alias { object, offset } => {
                    process.pointer(own).address = process.pointer(object).address + offset
                }
                _ => {}
            }
        }
        process
    }

    pub fn pointer(&mut self, object: ObjectId) -> &mut Pointer {
        self.pointers.iter_mut().find(|pointer| pointer.object == object).unwrap()
    }

    pub fn bytes(&self, object: ObjectId) -> &[u8] {
        let (memory, start, bytes) = &self.buffers[&object];
        &memory[*start..][..*bytes]
    }

    pub fn ints(&self, object: ObjectId) -> Vec<i32> {
        let ints = self.bytes(object).chunks(4);
        ints.map(|bytes| i32::from_le_bytes(bytes.try_into().unwrap())).collect()
    }

    pub fn run(&mut self, kernel: &Kernel, launch: &Launch, options: &Options) -> Ran {
        Simulator::new(kernel).run_live(launch, &self.pointers, &mut self.regions, options)
    }

    /// Runs a launch twice, and gives all that a program could learn from each, free of addresses.
    pub fn observe(mut self, kernel: &Kernel, launch: &Launch, options: &Options) -> Vec<String> {
        let (simulator, mut seen) = (Simulator::new(kernel), Vec::new());
        for _ in 0..2 {
            let ran = simulator.run_live(launch, &self.pointers, &mut self.regions, options);
            let faults = ran.faults.iter();
            seen.extend(
                faults.map(|it| format!("fault {} x{}: {}", it.kind, it.count, it.message)),
            );
            seen.extend(ran.interrupted.map(|error| error.to_string()));
            for (id, (memory, start, bytes)) in &self.buffers {
                let start = memory.as_ptr() as u64 + *start as u64;
                let own = ran.footprints.iter();
                let own =
                    own.filter(|it| (start..start + *bytes as u64).contains(&it.addresses.start));
                let own =
                    own.map(|it| (it.how, it.addresses.start - start..it.addresses.end - start));
                seen.push(format!("{id} {:?} {:?}", Vec::from_iter(own), self.bytes(*id)));
            }
        }
        seen
    }
}
