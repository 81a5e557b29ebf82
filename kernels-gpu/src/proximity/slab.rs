//! The part of a raster that is being measured, and what is known of its tiles.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::mask::{GROUP, Mask};
use super::{SIDE, Stage};
use crate::SpanMut;

/// The words that describe a tile.
#[derive(Clone, Copy)]
pub enum Fact {
    /// A bit for each row that has a target within the strip.
    Occupied,
    /// A bit for each row that is all targets here, like those on either side, and so matters to no other.
    Solid,
    /// 1 once the search nearby has written its distances.
    Settled,
    /// 1 if a run that starts with it has a line that is too long for a quick metric.
    Far,
    /// How many candidates the strip has above it.
    Rank,
}

impl Fact {
    pub const COUNT: usize = Self::Rank as usize + 1;
}

/// Some neighbouring strips of a raster, from top to bottom. Its strips are counted from its first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slab {
    pub mask: Mask,
    /// For each strip, for each band, each [`Fact`].
    pub facts: SpanMut<u32>,
    /// For each band, a bit for each row that has a target anywhere.
    pub live: SpanMut<u32>,
    /// For each strip: 1 if it has a tile that is not settled, and so needs envelopes.
    pub pending: SpanMut<u32>,
    pub first_strip: u32,
    pub strips: u32,
}

impl Slab {
    /// A slab has fewer than 2³² tiles.
    #[inline(always)]
    pub fn tile_count(&self) -> usize {
        self.strips as usize * self.mask.bands() as usize
    }

    /// The rows of all bands.
    #[inline(always)]
    pub fn padded_height(&self) -> usize {
        (self.mask.bands() * SIDE) as usize
    }

    /// The strip and band of a tile, counting down the strips, as the mask is stored.
    #[inline(always)]
    pub fn tile_down(&self, number: usize) -> (u32, u32) {
        (number as u32 / self.mask.bands(), number as u32 % self.mask.bands())
    }

    /// The strip and band of a tile, counting along the bands, as the output is stored.
    #[inline(always)]
    pub fn tile_across(&self, number: usize) -> (u32, u32) {
        (number as u32 % self.strips, number as u32 / self.strips)
    }

    /// The raster's column at which a strip starts.
    #[inline(always)]
    pub fn column(&self, strip: u32) -> u32 {
        (self.first_strip + strip) * SIDE
    }

    /// The raster's columns in a strip.
    #[inline(always)]
    pub fn columns_in(&self, strip: u32) -> u32 {
        SIDE.min(self.mask.width - self.column(strip))
    }

    #[inline(always)]
    fn index(&self, strip: u32, band: u32, fact: Fact) -> usize {
        (strip * self.mask.bands() + band) as usize * Fact::COUNT + fact as usize
    }

    /// # Safety
    /// [`Survey`] has run, the slab has this tile, and nothing writes the fact meanwhile.
    #[inline(always)]
    pub unsafe fn get(&self, strip: u32, band: u32, fact: Fact) -> u32 {
        // SAFETY: by this function's contract.
        unsafe { self.facts.get(self.index(strip, band, fact)) }
    }

    /// # Safety
    /// The slab is alive and has this tile, whose fact is the caller's alone.
    #[inline(always)]
    pub unsafe fn set(&self, strip: u32, band: u32, fact: Fact, value: u32) {
        // SAFETY: by this function's contract.
        unsafe { self.facts.set(self.index(strip, band, fact), value) }
    }

    /// # Safety
    /// The slab is alive and has this tile, and others only do the same with that fact meanwhile.
    #[inline(always)]
    pub(super) unsafe fn mark_far(&self, strip: u32, band: u32) {
        // SAFETY: by this function's contract.
        unsafe { atomic(self.facts, self.index(strip, band, Fact::Far)) }.store(1, Relaxed);
    }

    /// # Safety
    /// The slab is alive and has this strip, and others only mark or test it meanwhile.
    #[inline(always)]
    pub unsafe fn mark_pending(&self, strip: u32) {
        // SAFETY: by this function's contract.
        unsafe { atomic(self.pending, strip as usize) }.store(1, Relaxed);
    }

    /// # Safety
    /// As [`mark_pending`](Self::mark_pending).
    #[inline(always)]
    pub unsafe fn is_pending(&self, strip: u32) -> bool {
        // SAFETY: by this function's contract.
        unsafe { atomic(self.pending, strip as usize) }.load(Relaxed) != 0
    }
}

/// # Safety
/// The word is alive, and every write to it is atomic while the reference lasts.
#[inline(always)]
unsafe fn atomic<'a>(words: SpanMut<u32>, index: usize) -> &'a AtomicU32 {
    // SAFETY: by this function's contract.
    unsafe { AtomicU32::from_ptr(words.as_ptr().add(index)) }
}

/// Describes a slab's tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey {
    pub slab: Slab,
    /// What the strips' `pending` starts as.
    pub pending: u32,
}

impl Stage for Survey {
    #[inline(always)]
    fn items(&self) -> usize {
        self.slab.tile_count()
    }

    #[inline(always)]
    unsafe fn run(&self, item: usize) {
        let slab @ Slab { mask, .. } = &self.slab;
        let (strip, band) = slab.tile_down(item);
        let (own, top) = (slab.first_strip + strip, band * SIDE);
        let height = SIDE.min(mask.height - top);
        let (mut occupied, mut full) = (0, 0);
        // SAFETY: every row that is read is the mask's, and what is written is this item's alone.
        unsafe {
            for first in (0..SIDE).step_by(GROUP) {
                let words = if first < height { mask.words(own, top + first) } else { [0; GROUP] };
                for index in 0..GROUP {
                    occupied |= u32::from(words[index] != 0) << (first + index as u32);
                    full |= u32::from(words[index] == u32::MAX) << (first + index as u32);
                }
            }
            let is_full = |row| u32::from(row < mask.height && mask.word(own, row) == u32::MAX);
            let solid = full
                & (full << 1 | is_full(top.wrapping_sub(1)))
                & (full >> 1 | is_full(top + SIDE) << (SIDE - 1));
            slab.set(strip, band, Fact::Occupied, occupied);
            slab.set(strip, band, Fact::Solid, solid);
            slab.set(strip, band, Fact::Settled, 0);
            slab.set(strip, band, Fact::Far, 0);
            if band == 0 {
                slab.pending.set(strip as usize, self.pending);
            }
            if strip == 0 {
                let mut live = 0;
                for row in 0..SIDE {
                    let [first, last] = mask.ends(top + row.min(height - 1));
                    live |= u32::from(first <= last && row < height) << row;
                }
                slab.live.set(band as usize, live);
            }
        }
    }
}
