//! Decoding each block once, though the halos of several windows reach into it.
//!
//! A piece is one of the plan's windows without its halo. The first slot that needs it reads it, and the
//! last drops it, so about two rows of them are held.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Input, Plan};
use crate::files::Target;
use crate::grid::Window;
use crate::sync::lock;
use crate::{Result, Size};

/// The stored cells and the mask of each band.
type Bands = Vec<[Vec<u8>; 2]>;

/// For one pass over all windows of a plan, and one input.
pub(in crate::jobs) struct Pieces {
    plan: Plan,
    /// By their columns and rows.
    held: Mutex<HashMap<[usize; 2], Piece>>,
    /// The memory of those that are done with.
    spare: Mutex<Vec<Bands>>,
}

struct Piece {
    bands: Arc<OnceLock<Result<Bands>>>,
    /// The windows that have yet to ask for it.
    readers: usize,
}

impl Pieces {
    /// One for each input, or none if they would not help, or would take more than `memory` together.
    pub fn for_each(inputs: &[Input], plan: Plan, memory: u64) -> Vec<Self> {
        let Plan { raster, window, halo, slots } = plan;
        let (across, reach) =
            (raster.width.div_ceil(window.width), halo.div_ceil(window.width.min(window.height)));
        let held =
            (2 * reach * (across + 1) + slots).min(across * raster.height.div_ceil(window.height));
        let bytes =
            (held * window.cells()).saturating_mul(inputs.iter().map(Input::cell_bytes).sum());
        let count =
            if halo > 0 && window != raster && bytes as u64 <= memory { inputs.len() } else { 0 };
        (0..count).map(|_| Self { plan, held: Mutex::default(), spare: Mutex::default() }).collect()
    }

    /// Fills `targets` for one of the plan's windows with its halo.
    pub(super) fn read(&self, input: &Input, window: Window, targets: &mut [Target]) -> Result<()> {
        let mut pieces = self.touching(window);
        // The last is the one that no other slot is busy with.
        if input.source.has_random_access() {
            pieces.reverse();
        }
        for piece in pieces {
            let held = self.take(piece);
            let bands =
                held.get_or_init(|| self.decode(input, piece)).as_ref().map_err(Clone::clone)?;
            for (target, [cells, mask]) in targets.iter_mut().zip(bands) {
                copy_overlap(cells, piece, target.cells, window);
                copy_overlap(mask, piece, target.mask, window);
            }
            lock(&self.spare)
                .extend(Arc::into_inner(held).and_then(|last| last.into_inner()?.ok()));
        }
        Ok(())
    }

    fn touching(&self, window: Window) -> Vec<Window> {
        window.aligned(self.plan.window, self.plan.raster).split(self.plan.window).collect()
    }

    fn take(&self, piece: Window) -> Arc<OnceLock<Result<Bands>>> {
        let (mut held, key) = (lock(&self.held), [piece.column, piece.row]);
        let readers = || self.touching(piece.grown(self.plan.halo, self.plan.raster)).len();
        let entry =
            held.entry(key).or_insert_with(|| Piece { bands: Arc::default(), readers: readers() });
        let bands = Arc::clone(&entry.bands);
        entry.readers -= 1;
        if entry.readers == 0 {
            held.remove(&key);
        }
        bands
    }

    /// It must not use rayon, whose other work may wait for this piece.
    fn decode(&self, input: &Input, piece: Window) -> Result<Bands> {
        let (len, mut bands) = (piece.size.cells(), lock(&self.spare).pop().unwrap_or_default());
        bands.resize_with(input.bands.len(), Default::default);
        let targets =
            input.bands.iter().zip(&mut bands).map(|(&(band, encoding), [cells, mask])| {
                cells.resize(len * encoding.cell_type.bytes(), 0);
                mask.resize(len * usize::from(encoding.masked), 0);
                Target { band, cells, mask }
            });
        input.source.read_placed(input.offset, piece, &mut Vec::from_iter(targets))?;
        Ok(bands)
    }
}

/// Copies the cells that two windows share. Both have as many bytes for each cell, or none.
fn copy_overlap(from: &[u8], source: Window, to: &mut [u8], destination: Window) {
    let Some(Window { column, row, size: Size { width, height } }) = source.overlap(destination)
    else {
        return;
    };
    let each = from.len() / source.size.cells();
    for row in row..row + height {
        let [first, start] = [source, destination]
            .map(|it| ((row - it.row) * it.size.width + column - it.column) * each);
        to[start..][..width * each].copy_from_slice(&from[first..][..width * each]);
    }
}

#[test]
fn the_last_window_leaves_no_piece_behind() {
    for halo in [1, 9, 20, 99] {
        let plan = Plan { raster: Size::new(70, 50), window: Size::new(16, 9), halo, slots: 1 };
        let (pieces, mut seen) =
            (Pieces { plan, held: Mutex::default(), spare: Mutex::default() }, HashMap::new());
        for piece in plan.windows().flat_map(|core| pieces.touching(core.grown(halo, plan.raster)))
        {
            let bands = pieces.take(piece);
            assert!(Arc::ptr_eq(
                seen.entry([piece.column, piece.row]).or_insert(bands.clone()),
                &bands
            ));
        }
        assert!(lock(&pieces.held).is_empty());
    }
}
