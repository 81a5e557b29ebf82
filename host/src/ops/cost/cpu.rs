//! Costs on the CPU, by Dijkstra's algorithm. A cell that falls again after its turn simply gets another.
//! While it waits for that, its cost is stored with a minus sign.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernels_gpu::cost::start::{Census, Start};
use kernels_gpu::cost::{
    Effort, Entry, Field, Ground, NEIGHBOURS, Stencil, UNREACHED, by_edge, by_fan,
};
use rayon::prelude::*;

use super::queue::Queue;
use crate::device::cpu::vectorized;

/// # Safety
/// As [`Start`], on the CPU.
pub(super) unsafe fn start(start: Start) -> Census {
    let (size, counted) = (start.field.size, start.counted[0]..start.counted[1]);
    // SAFETY: the row is this thread's.
    let mark = |row: usize| unsafe {
        let mut all = Census::EMPTY;
        for index in row * size.width..(row + 1) * size.width {
            start.field.costs.set(index, UNREACHED);
            if (start.sources.get(index) != 0) | (start.field.friction.get(index) < 0.0) {
                let (cost, census) = start.cell(index);
                start.field.costs.set(index, cost);
                all = if counted.contains(&index) { all.join(census) } else { all };
            }
        }
        all
    };
    let census = (0..size.height).into_par_iter().map(mark).reduce(|| Census::EMPTY, Census::join);
    // SAFETY: costs are touched only atomically meanwhile.
    (0..if start.field.is_smooth { size.height } else { 0 }).into_par_iter().for_each(
        |row| unsafe {
            let is_drawn = |&column: &usize| {
                start.sources.get(row * size.width + column) != 0 && start.has_lines([column, row])
            };
            for (column, line) in (0..size.width)
                .filter(is_drawn)
                .flat_map(|column| (0..start.field.lines()).map(move |line| (column, line)))
            {
                let lower =
                    |address, cost| _ = AtomicU64::from_ptr(address).fetch_min(cost, Relaxed);
                start.draw(
                    [column, row],
                    line,
                    |address| AtomicU64::from_ptr(address).load(Relaxed),
                    lower,
                );
            }
        },
    );
    census
}

/// The work on one tile for one band of costs.
pub(super) struct Visit {
    tile: [Range<u32>; 2],
    most: f64,
    queue: Queue,
    /// The tile's cells that wait for a later band.
    pub later: Vec<Entry>,
    /// Those of other tiles that have fallen.
    pub beyond: Vec<Entry>,
    pub turns: usize,
    /// The cells that had no cost before.
    pub reached: usize,
}

impl Visit {
    #[inline(always)]
    fn push(&mut self, entry: Entry) {
        match self.tile[0].contains(&entry.cell[0]) & self.tile[1].contains(&entry.cell[1]) {
            true if entry.cost <= self.most => self.queue.push(entry),
            true => self.later.push(entry),
            false => self.beyond.push(entry),
        }
    }
}

vectorized! {
    /// Gives each cell of a tile's columns and rows its turn, if it comes to wait with a cost within the band.
    ///
    /// # Safety
    /// The field is [sound](Field), on the CPU, and has the cells. Nothing else uses the tile or the cells beside it.
    pub(super) unsafe fn visit(field: &Field, tile: [Range<u32>; 2], waiting: Vec<Entry>, band: [f64; 2]) -> Visit {
        let (later, beyond) = (Vec::with_capacity(waiting.len()), Vec::new());
        let mut visit = Visit { tile, most: band[1], queue: Queue::new(band), later, beyond, turns: 0, reached: 0 };
        for entry in waiting {
            visit.push(entry);
        }
        // SAFETY: by this function's contract. Each copy knows its rules when it is compiled.
        unsafe {
            match (field.effort, field.is_smooth) {
                (Effort::Level, false) => drain(&Field { effort: Effort::Level, is_smooth: false, ..*field }, &mut visit),
                (Effort::Level, true) => drain(&Field { effort: Effort::Level, is_smooth: true, ..*field }, &mut visit),
                (Effort::Surface, _) => drain(&Field { effort: Effort::Surface, ..*field }, &mut visit),
                (Effort::Away, _) => drain(&Field { effort: Effort::Away, ..*field }, &mut visit),
                (Effort::Towards, _) => drain(&Field { effort: Effort::Towards, ..*field }, &mut visit),
            }
        }
        visit
    }
}

/// # Safety
/// As [`visit`].
#[inline(always)]
unsafe fn drain(field: &Field, visit: &mut Visit) {
    while let Some(Entry { cost, cell: [column, row] }) = visit.queue.pop() {
        let cell = [column as usize, row as usize];
        // SAFETY: by this function's contract.
        unsafe {
            if field.costs.get(field.index(cell)).to_bits() == (-cost).to_bits() {
                field.costs.set(field.index(cell), cost);
                offer(field, cell, visit);
                visit.turns += 1;
            }
        }
    }
}

/// A cell's neighbours. Those that the field lacks are barriers.
pub(super) struct Around {
    pub cells: [[usize; 2]; 8],
    pub grounds: [Ground; 8],
    pub costs: [f64; 8],
}

impl Around {
    /// # Safety
    /// The field is sound, on the CPU, and has the cell.
    #[inline(always)]
    pub unsafe fn of(field: &Field, cell @ [column, row]: [usize; 2]) -> Self {
        let mut around =
            Self { cells: [cell; 8], grounds: [Ground::BARRIER; 8], costs: [UNREACHED; 8] };
        let is_inner = column.wrapping_sub(1) < field.size.width.saturating_sub(2)
            && row.wrapping_sub(1) < field.size.height.saturating_sub(2);
        for (index, by @ [right, down]) in NEIGHBOURS.into_iter().enumerate() {
            let near = if is_inner {
                Some([column.wrapping_add_signed(right), row.wrapping_add_signed(down)])
            } else {
                field.shifted(cell, by)
            };
            if let Some(near) = near {
                // SAFETY: by this function's contract.
                unsafe {
                    (around.grounds[index], around.costs[index]) =
                        (field.ground(field.index(near)), field.costs.get(field.index(near)))
                };
                around.cells[index] = near;
            }
        }
        around
    }

    /// Whether a neighbour lies beyond two barriers that touch at a corner.
    #[inline(always)]
    pub fn is_cut_off(&self, index: usize) -> bool {
        (index % 2 == 1)
            & self.grounds[(index + 7) % 8].is_barrier()
            & self.grounds[(index + 1) % 8].is_barrier()
    }
}

/// # Safety
/// The field is sound, on the CPU, and has the row.
#[inline(always)]
pub(super) unsafe fn stencil(field: &Field, row: usize) -> &Stencil {
    // SAFETY: by this function's contract.
    unsafe { &*field.stencil(row).as_ptr() }
}

/// Asks for the rows above and below a cell, which its turn will read.
#[inline(always)]
fn prefetch(field: &Field, cell: [usize; 2]) {
    #[cfg(target_arch = "x86_64")]
    for index in
        [field.index(cell).wrapping_sub(field.size.width), field.index(cell) + field.size.width]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a hint reads nothing, whatever its address.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(field.costs.as_ptr().wrapping_add(index).cast());
            _mm_prefetch::<_MM_HINT_T0>(field.friction.as_ptr().wrapping_add(index).cast());
        }
    }
}

/// Makes every offer that a cell has a part in, but those with a cell that waits, which will make them itself.
///
/// # Safety
/// As [`visit`], for a cell of the tile.
#[inline(always)]
unsafe fn offer(field: &Field, cell: [usize; 2], visit: &mut Visit) {
    // SAFETY: by this function's contract.
    unsafe {
        let (around, own) = (
            Around::of(field, cell),
            (field.ground(field.index(cell)), field.costs.get(field.index(cell))),
        );
        let (mut offers, mut lengths, mut open) = ([0.0; 8], [0.0; 8], 0_u32);
        for index in 0..8 {
            lengths[index] = stencil(field, around.cells[index][1]).edges[(index + 4) % 8];
        }
        for index in 0..8 {
            offers[index] = by_edge(field.effort, lengths[index], own, around.grounds[index]);
        }
        for index in 0..8 {
            let least = if field.is_smooth { own.1 } else { offers[index] };
            let is_open = (least < around.costs[index].abs())
                & !around.grounds[index].is_barrier()
                & !around.is_cut_off(index);
            open |= u32::from(is_open) << index;
        }
        while open != 0 {
            let index = open.trailing_zeros() as usize % 8;
            open &= open - 1;
            let (near, back, before) =
                (around.cells[index], (index + 4) % 8, around.costs[index].abs());
            let lesser = |a: f64, b: f64| if b < a { b } else { a };
            let current = lesser(before, field.limit);
            let mut best = lesser(current, offers[index]);
            // The neighbour's fans on both sides of this cell. Their other ends are this cell's neighbours too.
            for turn in 0..2 * usize::from(field.is_smooth) {
                let is_side = index.is_multiple_of(2);
                let other = (index + [7, 1][turn] * if is_side { 2 } else { 1 }) % 8;
                let other = (around.grounds[other], around.costs[other]);
                // With a minus sign, its bits are above any cost's.
                if other.1.to_bits() < best.to_bits() {
                    let (fan, ends) = (
                        &stencil(field, near[1]).fans[(back + 7 * turn) % 8],
                        if is_side { [own, other] } else { [other, own] },
                    );
                    best = lesser(best, by_fan(field.effort, fan, ends, around.grounds[index]));
                }
            }
            if best < current {
                field.costs.set(field.index(near), -best);
                prefetch(field, near);
                visit.push(Entry { cost: best, cell: [near[0] as u32, near[1] as u32] });
                visit.reached += usize::from(before == UNREACHED);
            }
        }
    }
}
