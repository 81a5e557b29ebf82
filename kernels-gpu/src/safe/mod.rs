//! Kernels that are one safe function, and how each device takes such a function over a grid.
//!
//! A macro turns the function into a [`Function`], which fetches its arguments from a [`Cursor`]. The
//! modules `cells`, `reduction` and `histogram` each move cursors in their own way, on either device.

mod argument;
mod around;
pub mod cells;
mod cursor;
pub mod histogram;
mod launch;
mod macros;
pub mod parameters;
mod place;
pub mod reduction;
mod results;
mod scratch;
mod staging;

pub use self::argument::{Argument, Input, Named};
pub use self::around::Around;
pub use self::cursor::Cursor;
pub use self::histogram::Bin;
pub use self::launch::{Launch, MOST_INPUTS, MOST_OUTPUTS, Plane, THREADS};
pub use self::parameters::{Parameters, Table};
pub use self::place::{GroundRow, Place};
pub use self::results::Output;
pub use self::staging::Stager;
use crate::neighbourhood::{self, Tile};
use crate::{CellType, Kernel, Size};

/// A kernel's function, with its arguments taken apart.
///
/// # Safety
/// `ARGUMENTS` describes what `stage` and `call` ask for, and the inputs are numbered in that order.
pub unsafe trait Function {
    type Parameters: Parameters;
    type Result: Copy;
    const ARGUMENTS: &'static [Named];

    /// Has `stager` bring in each input that is read by neighbourhoods.
    ///
    /// # Safety
    /// As [`Stager::stage`].
    unsafe fn stage(stager: &mut impl Stager);

    /// The result at a cursor, unless a cell that the function needs is missing.
    ///
    /// # Safety
    /// As [`Cursor`].
    unsafe fn call(cursor: &impl Cursor, parameters: &Self::Parameters) -> Option<Self::Result>;
}

/// A kernel that the host can run on either device. The macros that make a kernel of a function implement it.
///
/// # Safety
/// Given a valid launch, both devices keep to its memory and have no data race.
pub unsafe trait SafeKernel {
    /// Its [`parameters!`](crate::parameters!), or `()`.
    type Parameters: Parameters;
    /// What it makes of a whole raster: `()` if it writes cells, an `Option` that is `None` if a reduction
    /// found no cell, or the counts of a histogram as a `Vec<u64>`.
    type Total: core::fmt::Debug + Send;
    #[doc(hidden)]
    const SIGNATURE: Signature;

    /// Computes one of the tiles of [`Signature::cpu`].
    ///
    /// # Safety
    /// The launch is valid and has such a tile, which nothing else computes. The scratch has the size
    /// that was asked for.
    #[doc(hidden)]
    unsafe fn on_cpu(launch: &Launch, tile: usize, scratch: &mut [u64]);

    /// Joins the words of later parts of the raster to those of as many earlier ones.
    #[doc(hidden)]
    fn merge(earlier: &mut [u64], later: &[u64]);

    #[doc(hidden)]
    fn total(words: &[u64]) -> Self::Total;
}

/// All that the host knows of a kernel.
#[derive(Clone, Copy)]
pub struct Signature {
    /// Its documentation.
    pub about: &'static str,
    pub arguments: &'static [Named],
    pub work: Work,
    pub entry: Entry,
    pub cpu: Tiling,
}

#[derive(Clone, Copy)]
pub enum Work {
    Cells(&'static [Output]),
    /// Each tile gives so many words, which are all zero if it has no cell.
    /// The first is 1 if it has any, and `cell_type` says what each later one holds in its low bytes.
    Reduction {
        words: usize,
        cell_type: fn(usize) -> CellType,
    },
    Histogram {
        bins: usize,
    },
}

/// The GPU's code.
#[derive(Clone, Copy)]
pub enum Entry {
    /// Takes a block of [`THREADS`] for each tile.
    Tiles(Kernel<Launch>, Tiling),
    /// Takes such a block for so many cells, whatever their rows.
    Runs(Kernel<Launch>, usize),
    /// Of a [`neighbourhood_kernel!`](crate::neighbourhood_kernel!), whose tiles on the CPU are rows.
    Neighbourhood(Kernel<neighbourhood::Params>, Tile),
}

/// How a device cuts up the cells. Tiles are numbered in reading order.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub tile: Size,
    /// Shared memory for a block, or scratch for a core.
    pub bytes: usize,
}

impl Tiling {
    /// The columns and rows of tiles that cover so many cells.
    #[inline(always)]
    pub const fn count(self, size: Size) -> Size {
        Size::new(size.width.div_ceil(self.tile.width), size.height.div_ceil(self.tile.height))
    }

    /// The column and row of a tile's first cell. There are fewer than 2³¹ tiles.
    #[inline(always)]
    fn corner(self, size: Size, tile: usize) -> (usize, usize) {
        let (tile, across) = (tile as u32, (self.count(size).width as u32).max(1));
        ((tile % across) as usize * self.tile.width, (tile / across) as usize * self.tile.height)
    }
}

/// How many cells the widest of these arguments sees to each side.
pub const fn reach(arguments: &[Named]) -> usize {
    let [Named { input, .. }, later @ ..] = arguments else { return 0 };
    let (own, others) = (if let Some(input) = input { input.side / 2 } else { 0 }, reach(later));
    if own > others { own } else { others }
}

impl Signature {
    /// The entry's name.
    pub const fn name(&self) -> &'static str {
        match self.entry {
            Entry::Tiles(kernel, _) | Entry::Runs(kernel, _) => kernel.name(),
            Entry::Neighbourhood(kernel, _) => kernel.name(),
        }
    }

    /// The arguments that are rasters, with their names.
    pub fn inputs(&self) -> impl Iterator<Item = (&'static str, Input)> + Clone + use<> {
        self.arguments.iter().filter_map(|argument| Some((argument.name, argument.input?)))
    }

    pub const fn outputs(&self) -> &'static [Output] {
        if let Work::Cells(outputs) = self.work { outputs } else { &[] }
    }
}
