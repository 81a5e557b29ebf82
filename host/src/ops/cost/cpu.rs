//! Costs on the CPU, by Dijkstra's algorithm. A cell that falls again after its turn simply gets another.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernels_gpu::cost::start::{Census, Start};
use kernels_gpu::cost::{Effort, Field, Ground, NEIGHBOURS, Stencil, UNREACHED, by_edge, by_fan};
use rayon::prelude::*;

use super::patch::Progress;
use super::queue::Queue;
use crate::Result;
use crate::device::cpu::vectorized;

/// The cells between two reports.
const STINT: usize = 1 << 18;

/// # Safety
/// As [`Start`], on the CPU.
pub(super) unsafe fn start(start: Start) -> Census {
    let (size, counted) = (start.field.size, start.counted[0]..start.counted[1]);
    let mark = |row: usize| {
        (row * size.width..(row + 1) * size.width).fold(Census::EMPTY, |all, index| {
            // SAFETY: the row is this thread's.
            let census = unsafe {
                let (cost, census) = start.cell(index);
                start.field.costs.set(index, cost);
                census
            };
            if counted.contains(&index) { all.join(census) } else { all }
        })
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

/// # Safety
/// The field is [sound](Field), on the CPU, and has the `woken` cells.
pub(super) unsafe fn lower(
    field: &Field,
    woken: &[Range<usize>],
    progress: Progress,
) -> Result<()> {
    let (mut queue, width) = (Queue::new(), field.size.width);
    for index in woken.iter().cloned().flatten() {
        // SAFETY: by this function's contract.
        unsafe {
            let cost = field.costs.get(index);
            let cell = if cost < UNREACHED { [index % width, index / width] } else { continue };
            let mut near = NEIGHBOURS.into_iter().filter_map(|by| field.shifted(cell, by));
            if near.any(|it| cost < field.costs.get(field.index(it))) {
                queue.push(cost.to_bits(), cell.map(|it| it as u32));
            }
        }
    }
    // SAFETY: by this function's contract.
    while unsafe { advance(field, &mut queue) } {
        progress(STINT as f64 / field.size.cells() as f64)?;
    }
    Ok(())
}

vectorized! {
    /// Gives a stint of cells their turn, and returns whether more are waiting.
    ///
    /// # Safety
    /// As [`lower`], for the cells in the queue.
    unsafe fn advance(field: &Field, queue: &mut Queue) -> bool {
        let (mut batch, mut done) = (Vec::new(), 0);
        while done < STINT {
            if !queue.pop(&mut batch) {
                return false;
            }
            done += batch.len();
            for &(key, cell) in &batch {
                let cell = cell.map(|it| it as usize);
                // SAFETY: by this function's contract. Each copy knows its rules when it is compiled.
                unsafe {
                    match (field.effort, field.is_smooth) {
                        _ if field.costs.get(field.index(cell)).to_bits() != key => {}
                        (Effort::Level, false) => offer(&Field { effort: Effort::Level, is_smooth: false, ..*field }, cell, queue),
                        (Effort::Level, true) => offer(&Field { effort: Effort::Level, is_smooth: true, ..*field }, cell, queue),
                        (Effort::Surface, _) => offer(&Field { effort: Effort::Surface, ..*field }, cell, queue),
                        _ => offer(field, cell, queue),
                    }
                }
            }
        }
        true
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

/// Makes every offer that a cell has a part in.
///
/// # Safety
/// As [`Around::of`].
#[inline(always)]
unsafe fn offer(field: &Field, cell: [usize; 2], queue: &mut Queue) {
    // SAFETY: by this function's contract.
    unsafe {
        let (around, own) = (
            Around::of(field, cell),
            (field.ground(field.index(cell)), field.costs.get(field.index(cell))),
        );
        let mut higher = 0_u32;
        for index in 0..8 {
            higher |= u32::from(
                (own.1 < around.costs[index])
                    & !around.grounds[index].is_barrier()
                    & !around.is_cut_off(index),
            ) << index;
        }
        while higher != 0 {
            let index = higher.trailing_zeros() as usize % 8;
            higher &= higher - 1;
            let (to, near, back) = (around.grounds[index], around.cells[index], (index + 4) % 8);
            let (lengths, current) =
                (stencil(field, near[1]), around.costs[index].min(field.limit));
            let lesser = |a: f64, b: f64| if b < a { b } else { a };
            let mut best = lesser(current, by_edge(field.effort, lengths.edges[back], own, to));
            // The neighbour's fans on both sides of this cell. Their other ends are this cell's neighbours too.
            for (fan, way) in
                [(back, 7), ((back + 7) % 8, 1)].into_iter().take(2 * usize::from(field.is_smooth))
            {
                let is_side = index % 2 == 0;
                let other = (index + way * if is_side { 2 } else { 1 }) % 8;
                let other = (around.grounds[other], around.costs[other]);
                if other.1 < best {
                    best = lesser(
                        best,
                        by_fan(
                            field.effort,
                            &lengths.fans[fan],
                            if is_side { [own, other] } else { [other, own] },
                            to,
                        ),
                    );
                }
            }
            if best < current {
                field.costs.set(field.index(near), best);
                queue.push(best.to_bits(), near.map(|it| it as u32));
            }
        }
    }
}
