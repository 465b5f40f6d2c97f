//! Loops over all of a warp's lanes that compile to vector instructions.
//!
//! On x86-64 they need AVX2, which is looked for at run time. Without it, nothing here is called.

use crate::lanes::{LANES, Lanes, Mask};

/// Declares functions that may be called only if [`is_available`].
macro_rules! vectorized {
    ($($function:item)*) => {$(
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt"))]
        $function
    )*};
}
pub(crate) use vectorized;

pub fn is_available() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt")
    }
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Each lane's bit of a mask.
const BITS: Lanes = {
    let (mut bits, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// All ones if `holds`.
#[inline(always)]
pub fn ones(holds: bool) -> u64 {
    u64::from(holds).wrapping_neg()
}

/// A mask as all ones or zeros in each lane. It is worked out once for many instructions.
#[repr(align(64))]
pub struct Active {
    pub lanes: Lanes,
    pub mask: Mask,
}

impl Active {
    pub const ALL: Active = Active { lanes: [u64::MAX; LANES], mask: Mask::MAX };

    #[inline(always)]
    pub fn set(&mut self, mask: Mask) {
        if mask != self.mask {
            self.mask = mask;
            fill(&mut self.lanes, |lane| ones(BITS[lane] & u64::from(mask) != 0));
        }
    }

    /// The bits that `f` gives for any active lane. It is called for idle ones too.
    #[inline(always)]
    pub fn any(&self, f: impl Fn(usize) -> u64) -> u64 {
        join(|lane| f(lane) & self.lanes[lane])
    }

    /// Sets the active lanes of `out` to the first of what `f` gives, and joins the second as
    /// [`Self::any`] does.
    #[inline(always)]
    pub fn map(&self, out: &mut Lanes, f: impl Fn(usize) -> (u64, u64)) -> u64 {
        let mut all = 0;
        if self.mask == Mask::MAX {
            for (lane, out) in out.iter_mut().enumerate() {
                let (value, flaws) = f(lane);
                (*out, all) = (value, all | flaws);
            }
        } else {
            for (lane, out) in out.iter_mut().enumerate() {
                let ((value, flaws), keep) = (f(lane), self.lanes[lane]);
                (*out, all) = (value & keep | *out & !keep, all | flaws & keep);
            }
        }
        all
    }
}

/// The lanes that pass `test`, which is called for all.
#[inline(always)]
pub fn passing(test: impl Fn(usize) -> bool) -> Mask {
    join(|lane| ones(test(lane)) & BITS[lane]) as Mask
}

// The standard library's `from_fn`, `map` and `fold` are not always inlined, and are then compiled
// without the vector instructions.

#[inline(always)]
pub fn fill<T>(out: &mut [T; LANES], f: impl Fn(usize) -> T) {
    for (lane, out) in out.iter_mut().enumerate() {
        *out = f(lane);
    }
}

#[inline(always)]
fn join(f: impl Fn(usize) -> u64) -> u64 {
    let mut all = 0;
    for lane in 0..LANES {
        all |= f(lane);
    }
    all
}
