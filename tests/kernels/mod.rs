//! Kernels of a user's own, through those of `tests/probes`.

mod files;
mod grids;
mod raw;

use rasterkern::{Ptx, Size};

use crate::support::Suite;

// SAFETY: the probes' build script compiles it from their source.
const PTX: Ptx = unsafe { Ptx::new(probes::PTX) };

pub fn register(suite: &mut Suite) {
    grids::register(suite);
    files::register(suite);
    raw::register(suite);
}

fn random<T>(size: Size, seed: u64, cell: impl Fn(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..size.cells()).map(|_| cell(&mut random)).collect()
}

/// The cell so far from the one at `index`, unless that is missing or beyond the edge.
fn neighbour<T: Copy>(
    cells: &[Option<T>],
    size: Size,
    index: usize,
    (right, down): (isize, isize),
) -> Option<T> {
    let x = (index % size.width).checked_add_signed(right).filter(|&x| x < size.width)?;
    *cells.get((index / size.width).checked_add_signed(down)? * size.width + x)?
}

/// What the probes of this side make of some cells.
fn checksums(cells: &[Option<u32>], extras: &[u8], size: Size, side: isize) -> Vec<Option<u32>> {
    let checksum = |index: usize| {
        let offsets = (0..side * side).map(|at| (at % side - side / 2, at / side - side / 2));
        let terms = offsets.map(|offset| neighbour(cells, size, index, offset).unwrap_or(12345));
        cells[index].map(|_| {
            terms
                .fold(u32::from(extras[index]), |sum, term| sum.wrapping_mul(31).wrapping_add(term))
                / 2
        })
    };
    (0..size.cells()).map(checksum).collect()
}

/// Likewise, the probe `wave` in so many steps.
fn waves(
    mut state: [Vec<Option<i32>>; 2],
    drive: &[u8],
    size: Size,
    steps: u64,
) -> [Vec<Option<i32>>; 2] {
    for _ in 0..steps {
        let [now, before] = &state;
        let step = |index: usize| {
            let (own, earlier) = now[index].zip(before[index])?;
            let at = |offset| neighbour(now, size, index, offset).unwrap_or(own);
            let next = at((1, 0)) + at((0, -1))
                - neighbour(before, size, index, (-2, 2)).unwrap_or(earlier)
                + i32::from(drive[index]);
            Some((Some(next % 1000).filter(|_| next % 211 != 0), Some(own)))
        };
        let (now, before) = (0..size.cells()).map(|index| step(index).unwrap_or_default()).unzip();
        state = [now, before];
    }
    state
}
