//! Finding what kinds of cell lie in each band of rows of each column of [strips](super::strip).

use super::rule::Roles;
use super::tuning::LANE_CELLS;
use super::{Layout, Role, strip};
use crate::intrinsics::thread;
use crate::intrinsics::warp::{WARP_SIZE, ballot, lane_1d};
use crate::unroll::unrolled;
use crate::{Span, SpanMut, kernel};

/// Threads in a block.
pub const BLOCK: u32 = 128;

/// What a survey finds, as bits.
pub mod found {
    /// A cell of the band is free, or perhaps only one within reach.
    pub const FREE: u8 = 1;
    /// A cell of the band, its halo or the rows within reach is not ordinary.
    pub const ODD: u8 = 2;
    /// A cell of the band is too hot.
    pub const TOO_HOT: u8 = 4;
    /// A cell of the band is missing, or is padding.
    pub const MISSING: u8 = 8;
}

/// Parameters of [`HEAT_SURVEY`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    pub layout: Layout,
    /// Those that a strip takes at once.
    pub steps: usize,
    /// The rows in a band, and those within reach above it and below.
    pub band: usize,
    pub reach: usize,
    pub roles: Span<Role>,
    /// The bits of [`found`] for each band, column after column.
    pub findings: SpanMut<u8>,
}

/// # Safety
/// There is a warp and a finding for each band of each column, and `roles` has the layout's cells.
#[inline(always)]
unsafe fn survey(p: Params) {
    /// Rows that are asked for together.
    const BATCH: usize = 8;
    let (Layout { size, pitch }, number) = (p.layout, thread::index_1d() / WARP_SIZE as usize);
    if number >= p.findings.len() {
        return;
    }
    let columns = strip::columns(p.layout, p.steps);
    let (across, down) = (number % columns, number / columns);
    // A column or row before the first wraps round to one beyond the last.
    let offset = (lane_1d() as usize * LANE_CELLS).wrapping_sub(strip::halo(p.steps));
    let column = (across * strip::width(p.steps)).wrapping_add(offset);
    let height = if column < pitch { size.height } else { 0 };
    let (top, rows) = ((down * p.band).wrapping_sub(p.reach), (p.band + 2 * p.reach) as u32);
    let (mut free, mut odd, mut too_hot, mut missing) = (false, false, false, false);
    // SAFETY: by this function's contract. What is read is in the layout; all lanes vote, and one writes.
    unsafe {
        for first in (0..rows).step_by(BATCH) {
            let mut batch = [Roles::ORDINARY; BATCH];
            let row = |own: usize| top.wrapping_add(first as usize + own);
            unrolled!(for own in 0..BATCH => if first + (own as u32) < rows {
                batch[own] = if row(own) < height { Roles::read(p.roles, row(own) * pitch + column) } else { Roles::MISSING };
            });
            if batch.iter().fold(true, |all, &roles| all & (roles == Roles::ORDINARY)) {
                free = true;
                continue;
            }
            odd = true;
            unrolled!(for own in 0..BATCH => if (row(own) < height) & (row(own).wrapping_sub(down * p.band) < p.band) {
                free |= batch[own].any_free();
                too_hot |= batch[own].any_too_hot();
                missing |= batch[own].any_missing();
            });
        }
        let any = |seen, bit| if ballot(seen) == 0 { 0 } else { bit };
        let own = |seen: bool, bit| any(seen & (offset < strip::width(p.steps)), bit);
        let bits = any(odd, found::ODD)
            | own(free, found::FREE)
            | own(too_hot, found::TOO_HOT)
            | own(missing, found::MISSING);
        if lane_1d() == 0 {
            p.findings.set(across * size.height.div_ceil(p.band) + down, bits);
        }
    }
}

kernel! {
    /// Each warp looks over one band of one column.
    pub const HEAT_SURVEY = heat_survey(Params) => survey;
}
