//! Kernels over one raster of `f32`, whose GPU code may be written by hand and is then checked against one
//! safe function. For any other, [`cell_kernel!`](crate::cell_kernel!) can do more.
//!
//! ```
//! use kernels_gpu::neighbourhood::Neighbourhood;
//!
//! kernels_gpu::neighbourhood_kernel!(drop_to_south => cell);
//!
//! #[inline(always)]
//! fn cell(around: &Neighbourhood<3>) -> f32 {
//!     around.centre() - around.at(0, 1)
//! }
//!
//! let step = Neighbourhood::new([[5.0; 3], [5.0; 3], [2.0; 3]], 30.0, 30.0);
//! assert_eq!(cell(&step), 3.0);
//! ```

mod params;
#[doc(hidden)]
pub mod walk;

pub use self::params::{Params, Tile};
use crate::Kernel;

/// The side of the largest neighbourhood.
const LARGEST: usize = 7;

/// A cell and those around it, `N` cells a side. `N` is 1, 3, 5 or 7.
///
/// Offsets count from the centre: `right` along the row, and `down` to later rows. In a north-up
/// raster those are east and south. Cells beyond the raster's edge are missing.
#[derive(Clone, Copy, Debug)]
pub struct Neighbourhood<const N: usize> {
    cells: [[f32; N]; N],
    cell_width: f32,
    cell_height: f32,
    /// Whether it is known that no cell is missing, which lets the compiler drop the tests for that.
    is_complete: bool,
}

impl<const N: usize> Neighbourhood<N> {
    /// These rows of cells, with NaN for a missing one, and the cells' size in metres.
    #[inline(always)]
    pub fn new(cells: [[f32; N]; N], cell_width: f32, cell_height: f32) -> Self {
        const { assert!(N % 2 == 1 && N <= LARGEST, "a neighbourhood's side is 1, 3, 5 or 7") };
        Self { cells, cell_width, cell_height, is_complete: false }
    }

    /// The cell whose result is wanted. It is never missing when a kernel's function is called.
    #[inline(always)]
    pub fn centre(&self) -> f32 {
        self.cells[N / 2][N / 2]
    }

    /// A neighbour, or `None` if it is missing. Panics beyond the neighbourhood.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, right: isize, down: isize) -> Option<f32> {
        let reach = N / 2;
        let is_within = right.unsigned_abs() <= reach && down.unsigned_abs() <= reach;
        assert!(is_within, "({right}, {down}) is beyond a neighbourhood of {N} × {N}");
        let value = self.cells[reach.wrapping_add_signed(down)][reach.wrapping_add_signed(right)];
        (self.is_complete || !value.is_nan()).then_some(value)
    }

    /// A neighbour, or the centre in place of a missing one. Panics beyond the neighbourhood.
    #[inline(always)]
    #[track_caller]
    pub fn at(&self, right: isize, down: isize) -> f32 {
        self.get(right, down).unwrap_or(self.centre())
    }

    /// The metres from one column to the next. On a grid in degrees it shrinks towards the poles.
    #[inline(always)]
    pub fn cell_width(&self) -> f32 {
        self.cell_width
    }

    /// The metres from one row to the next.
    #[inline(always)]
    pub fn cell_height(&self) -> f32 {
        self.cell_height
    }

    /// What `cell` makes of this neighbourhood, or NaN if its centre is missing.
    #[inline(always)]
    pub fn result(&self, cell: fn(&Self) -> f32) -> f32 {
        if self.is_complete || !self.centre().is_nan() { cell(self) } else { f32::NAN }
    }
}

/// What the host needs to run a kernel on either device. Implement it with
/// [`neighbourhood_kernel!`](crate::neighbourhood_kernel!).
///
/// # Safety
/// Given valid [`Params`] and a block for each of its [`Tile`]s, the entry reads only `input` and
/// `cell_sizes`, writes only its tile's cells of `output`, and has no data race.
pub unsafe trait NeighbourhoodKernel {
    /// The GPU's entry.
    const ENTRY: Kernel<Params>;
    /// The cells that each of its blocks computes.
    const TILE: Tile;
    /// How many cells the kernel sees to each side.
    const REACH: usize;

    /// Computes one row on the CPU.
    ///
    /// # Safety
    /// `params` is valid on the CPU, has such a row, and nothing else uses that row of the output.
    unsafe fn row(params: Params, row: usize);
}

/// Makes a function of a [`Neighbourhood`](crate::neighbourhood::Neighbourhood) into a kernel: a type
/// named `Kernel` that implements [`NeighbourhoodKernel`](crate::neighbourhood::NeighbourhoodKernel).
///
/// - `neighbourhood_kernel!(name => cell)` runs `cell` on both devices.
/// - `neighbourhood_kernel!(name => cell, unsafe { body, TILE })` has every GPU thread call `body`
///   instead, an `unsafe fn(Params)`. Its author vouches for the trait's contract.
#[macro_export]
macro_rules! neighbourhood_kernel {
    ($name:ident => $cell:path) => {
        /// # Safety
        /// As `walk::column`.
        #[inline(always)]
        unsafe fn walk_column(params: $crate::neighbourhood::Params) {
            // SAFETY: the contract is the same.
            unsafe { $crate::neighbourhood::walk::column(params, $cell) }
        }
        $crate::neighbourhood_kernel!($name => $cell, unsafe { walk_column, $crate::neighbourhood::walk::TILE });
    };
    ($name:ident => $cell:path, unsafe { $body:path, $tile:expr }) => {
        #[doc = concat!("The kernel `", stringify!($name), "`.")]
        pub struct Kernel;

        $crate::kernel!(const ENTRY = $name($crate::neighbourhood::Params) => $body;);

        // SAFETY: `walk::column` keeps the contract, and the author of any other body vouches for it.
        unsafe impl $crate::neighbourhood::NeighbourhoodKernel for Kernel {
            const ENTRY: $crate::Kernel<$crate::neighbourhood::Params> = ENTRY;
            const TILE: $crate::neighbourhood::Tile = $tile;
            const REACH: usize = $crate::neighbourhood::walk::reach($cell);

            #[inline(always)]
            unsafe fn row(params: $crate::neighbourhood::Params, row: usize) {
                // SAFETY: the contract is the same.
                unsafe { $crate::neighbourhood::walk::row(params, row, $cell) }
            }
        }

        // SAFETY: the host turns each launch into valid `Params`.
        unsafe impl $crate::SafeKernel for Kernel {
            type Parameters = ();
            type Total = ();
            const SIGNATURE: $crate::safe::Signature = {
                const INPUT: $crate::safe::Named = $crate::neighbourhood::walk::input::<Kernel>();
                $crate::neighbourhood::walk::signature::<Kernel>(&[INPUT])
            };

            #[inline(always)]
            unsafe fn on_cpu(launch: &$crate::safe::Launch, row: usize, _: &mut [u64]) {
                // SAFETY: a tile is a row.
                unsafe { $crate::neighbourhood::walk::row(launch.into(), row, $cell) }
            }

            fn merge(_: &mut [u64], _: &[u64]) {}

            fn total(_: &[u64]) {}
        }
    };
}
