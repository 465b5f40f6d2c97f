//! The layout of a launch on the process's own memory.
//!
//! In a register, a pointer into such memory is its real address with its window on top, so it
//! still names its object. In memory and as a number it is the real address alone.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpvet_ir::launch::Launch;
use warpvet_ir::{Initial, Kind, Object, ObjectId, Space};

use super::layout::MAX_OBJECTS;
use super::screen::MAX_THREADS;
use super::{Layout, Placed, Watch, Window};
use crate::lanes::volume;
use crate::live::{Pointer, Region, Regions, Track};
use crate::program::Program;
use crate::{Options, SimError};

const REAL_BITS: u64 = (1 << 48) - 1;
/// A history takes over ten times the bytes that it covers, so a large object's is kept in parts.
const LEAST_PART: u64 = 2 << 20;
const MAX_PARTS: u64 = 12;

#[derive(Default)]
pub struct InPlace<'a> {
    /// The windows of the objects that lie in regions. They are the layout's last.
    windows: Range<u64>,
    /// For each region that the kernel may reach, by address: the position of the object that is
    /// all of it, and its track.
    homes: Vec<(usize, Track<'a>)>,
}

impl<'a> Layout<'a> {
    pub fn live(
        program: &'a Program<'a>,
        launch: &'a Launch,
        pointers: &[Pointer],
        regions: &'a Regions,
    ) -> Result<Self, SimError> {
        let mut layout = Layout::of_some(program, launch, |it| it.initial != Initial::Input)?;
        let (kernel, effects, first) = (program.kernel, &program.effects, layout.objects.len());
        for placed in &mut layout.objects {
            placed.usage = effects.usages.reaching([placed.id]);
            placed.shift = placed.usage.granule().trailing_zeros();
        }
        let mut views: Vec<&Region> = Vec::new();
        for Pointer { object: id, address, bounds } in pointers {
            layout.addresses[*id] = *address;
            let Some(region) = regions.find(*address) else { continue };
            let all = &region.addresses;
            let bounds = bounds.as_ref().map_or(all.clone(), |own| super::overlap(own, all));
            let placed = layout.place(*id, &kernel.objects[*id], bounds)?;
            placed.origin = address - (placed.base & REAL_BITS);
            layout.addresses[*id] = placed.base + placed.origin;
            views.push(region);
        }
        let others =
            regions.iter().take(if effects.usages.elsewhere.is_some() { usize::MAX } else { 0 });
        let mut reached: Vec<&Region> = views.iter().copied().chain(others).collect();
        reached.sort_by_key(|region| region.addresses.start);
        reached.dedup_by_key(|region| region.addresses.start);
        let mut members = FxHashMap::<u64, Vec<usize>>::default();
        for (index, region) in (first..).zip(views) {
            members.entry(region.addresses.start).or_default().push(index);
        }
        let mut homes = Vec::new();
        for region in reached {
            let mut members = members.remove(&region.addresses.start).unwrap_or_default();
            let usage = effects.usages.reaching(members.iter().map(|&it| layout.objects[it].id));
            let track = Track::new(region, usage.granule(), &regions.spare);
            let is_whole = |&index: &usize| {
                let placed = &layout.objects[index];
                placed.bytes == region.bytes() && placed.object.space == program.elsewhere.space
            };
            let home = members.iter().copied().find(is_whole).unwrap_or(layout.objects.len());
            if home == layout.objects.len() {
                layout.place(
                    ObjectId::from_u32(0),
                    &program.elsewhere,
                    region.addresses.clone(),
                )?;
                members.push(home);
            }
            for index in members {
                let placed = &mut layout.objects[index];
                (placed.home, placed.written) = (home, usage.writes);
                (placed.usage, placed.shift) = (usage, track.shift);
                placed.start = (placed.base & REAL_BITS) - region.addresses.start;
                placed.region = Some((region, homes.len()));
            }
            homes.push((home, track));
        }
        let windows = [first, layout.objects.len()].map(|index| Window::at(index).0.into());
        layout.in_place = Some(InPlace { windows: windows[0]..windows[1], homes });
        Ok(layout)
    }

    fn place(
        &mut self,
        id: ObjectId,
        object: &'a Object,
        addresses: Range<u64>,
    ) -> Result<&mut Placed<'a>, SimError> {
        let index = self.objects.len();
        if index >= MAX_OBJECTS {
            return Err(SimError::BadLaunch(format!(
                "it can reach over {MAX_OBJECTS} allocations"
            )));
        }
        let base = Window::at(index).start() | addresses.start;
        let bytes = addresses.end.saturating_sub(addresses.start);
        self.objects.push(Placed::new(index, id, object, base, bytes));
        Ok(&mut self.objects[index])
    }

    /// Screens each object that can have a race, unless it `is_suspect` or a screen will not do.
    pub fn choose_watches(
        &mut self,
        program: &Program,
        options: &Options,
        is_suspect: impl Fn(&Placed) -> bool,
    ) {
        let checks_races = options.enabled.contains(Kind::DataRace);
        let checks_same = options.enabled.contains(Kind::SameValueRace);
        let can_screen = !options.is_plain
            && program.kernel.rules.cluster.is_none()
            && volume(self.launch.block) <= MAX_THREADS;
        for index in 0..self.objects.len() {
            let home = &self.objects[self.objects[index].home];
            let (usage, space) = (home.usage, home.object.space);
            let is_proved = checks_races && !checks_same && !usage.may_race;
            let is_harmless = !options.is_plain && (is_proved || !usage.can_conflict(space));
            // Unchecked races in a buffer still decide whether its blocks can run at once.
            let is_moot = space == Space::Shared && !checks_races && !checks_same;
            let watch = if !home.is_contested() || is_harmless || is_moot {
                Watch::Off
            } else if can_screen && !usage.needs_history(space) && !is_suspect(home) {
                Watch::Screen
            } else {
                Watch::History
            };
            let placed = &mut self.objects[index];
            let is_aligned = 1 << placed.shift == usage.granule();
            placed.writes_agree = !checks_same && is_aligned && usage.writes_agree(program.kernel);
            placed.watch = watch;
        }
    }

    /// Keeps a history of the objects that share a store.
    pub fn watch_closely(&mut self, home: usize) {
        let members = self.objects.iter_mut().filter(|placed| placed.home == home);
        members.for_each(|placed| placed.watch = Watch::History);
    }

    /// Turns each history to that part of its object, and says whether any has a later one.
    pub fn focus(&mut self, part: u64) -> bool {
        let mut has_more = false;
        for placed in self.objects.iter_mut().filter(|placed| placed.watch == Watch::History) {
            let bytes = placed.region.map_or(placed.bytes, |(region, _)| region.bytes());
            let size = (bytes / MAX_PARTS).next_multiple_of(LEAST_PART).max(LEAST_PART);
            placed.focus = part * size..(part + 1) * size;
            has_more |= placed.focus.end < bytes;
        }
        has_more
    }

    /// Whether what a block finds in some region may depend on which blocks ran before it.
    pub fn needs_order(&self) -> bool {
        self.tracks().any(|(home, _)| home.watch == Watch::History || home.usage.depends_on_order())
    }

    pub fn is_watched(&self) -> bool {
        self.objects.iter().any(|placed| placed.watch != Watch::Off)
    }

    pub fn keep_pages(&mut self, keeps: bool) {
        let homes = self.in_place.iter_mut().flat_map(|in_place| &mut in_place.homes);
        homes.for_each(|(_, track)| track.keeps_pages = keeps);
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        self.in_place.is_some()
    }

    /// The objects that are not in the process's memory, which come first.
    pub fn simulated(&self) -> &[Placed<'a>] {
        let live = self.in_place.as_ref().map_or(0, |it| it.windows.end - it.windows.start);
        &self.objects[..self.objects.len() - live as usize]
    }

    /// Each region that the kernel may reach, as an object and its track.
    pub fn tracks(&self) -> impl Iterator<Item = (&Placed<'a>, &Track<'a>)> {
        let homes = self.in_place.iter().flat_map(|in_place| &in_place.homes);
        homes.map(|(home, track)| (&self.objects[*home], track))
    }

    #[inline]
    pub fn track(&self, placed: &Placed) -> Option<&Track<'a>> {
        Some(&self.in_place.as_ref()?.homes[placed.region?.1].1)
    }

    /// What a pointer into `window` is as a number.
    #[inline]
    pub fn number(&self, pointer: u64, window: Window) -> u64 {
        match &self.in_place {
            Some(it) if it.windows.contains(&window.0.into()) => {
                pointer.wrapping_sub(window.start())
            }
            _ => pointer,
        }
    }

    /// As [`Self::number`], for a pointer that has not strayed from its window.
    #[inline]
    pub fn plain(&self, pointer: u64) -> u64 {
        self.number(pointer, Window::of(pointer))
    }

    /// The pointer that a number is: into `window` if that is known, or else into its region.
    pub fn pointer(&self, number: u64, window: Option<Window>) -> u64 {
        let Some(InPlace { windows, homes }) = &self.in_place else { return number };
        let by_address = || {
            let after = homes.partition_point(|(_, it)| it.region.addresses.start <= number);
            let (home, track) = &homes[after.checked_sub(1)?];
            (number <= track.region.addresses.end).then(|| Window::at(*home))
        };
        match window.filter(|&window| window != Window::NULL).or_else(by_address) {
            Some(window) if windows.contains(&window.0.into()) => {
                number.wrapping_add(window.start())
            }
            _ => number,
        }
    }
}
