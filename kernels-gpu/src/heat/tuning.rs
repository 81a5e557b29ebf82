//! Every tuning constant of `heat`. None of them changes a result.
//!
//! They were tuned on an H100, an H200, and Zen 3 and 5. The GPU's need no more than sm_75 has: 255 registers a
//! thread, 65,536 a block, and 32 KiB of shared memory.

/// Cells that a lane owns in a row: one 16-byte access.
pub const LANE_CELLS: usize = 4;
/// The cells that are read across a tile or a strip: a warp's width.
pub const SPAN: usize = 32 * LANE_CELLS;
/// The most steps that a tile takes at once, and the rows that each of its warps owns.
pub const TILE_STEPS: usize = 15;
/// The most rounds of those in one launch, which a GPU with a screen must end within seconds.
pub const TILE_ROUNDS: usize = 64;
/// Warps that share a tile. With 8, a block has every register of a multiprocessor to itself.
pub const TILE_WARPS: usize = 8;

/// Steps that a strip takes at once. Each costs nine registers; 15 divides the usual 90.
pub const STRIP_STEPS: usize = 15;
/// On cells that are not square. With more, its two loops outgrow the cache of instructions.
pub const UNEVEN_STRIP_STEPS: usize = 10;
/// Among materials. Each costs 1.5 KiB of shared memory.
pub const MATERIAL_STRIP_STEPS: usize = 10;
/// What a row costs a strip, in tenths of an ordinary one, if it has other cells: under the even rule and the uneven.
pub const ODD_TENTHS: (usize, usize) = (13, 19);
/// The most strips on mixed ground that a multiprocessor is given at once. More would be shorter, and gain nothing.
pub const RESIDENT_STRIPS: usize = 8;
/// A grid goes in strips if each of so many then has this many rows for each of its steps.
pub const LEAST_ROWS_A_STEP: usize = 3;
/// The most rows in a strip, as a rule. Longer strips repeat fewer rows, but share out less evenly.
pub const STRIP_ROWS: usize = 512;
/// The fewest rows of ordinary cells that are worth a strip on open ground.
pub const OPEN_ROWS: usize = 256;
/// About how many bands of the survey a strip has, and the fewest and the most rows in one.
pub const SURVEY_BANDS: usize = 12;
pub const SURVEY_ROWS: (usize, usize) = (8, 64);

/// In `f64`: the margin of a tile, and so the most steps in one launch.
pub const DOUBLE_HALO: usize = 8;
/// In `f64`: the rows that a warp owns, at most 16. Each costs eight registers.
pub const DOUBLE_ROWS: usize = 16;
/// In `f64`: warps that share a tile. With 4, a multiprocessor holds two blocks, so that one computes
/// while the other waits for memory.
pub const DOUBLE_WARPS: usize = 4;

/// The shape of a tile among materials.
#[derive(Clone, Copy)]
pub struct MaterialTile {
    /// The rows that a warp owns. Each costs 16 registers, or twice that in `f64`.
    pub rows: usize,
    /// The margin, and so the most steps in one launch: a multiple of [`LANE_CELLS`].
    pub halo: usize,
}

/// Among materials, in `f32` and in `f64`: the largest tiles that spill no register.
pub const MATERIAL_TILE: MaterialTile = MaterialTile { rows: 11, halo: 12 };
pub const MATERIAL_DOUBLE_TILE: MaterialTile = MaterialTile { rows: 6, halo: 8 };

/// Threads in a block of the kernels that only copy.
pub const COPY_BLOCK: u32 = 256;
/// The rows that a thread prepares.
pub const PREPARED_ROWS: usize = 4;

/// Steps that the CPU takes at once. Each keeps two rows of a strip in the first-level cache.
pub const CPU_STEPS: usize = 15;
/// Cells across a strip of the CPU, with both margins.
pub const CPU_SPAN: usize = 256;
/// The margin of such a strip: at least [`CPU_STEPS`], in whole cache lines.
pub const CPU_HALO: usize = 16;
/// Lanes that the CPU steps between two checks for subnormal results, once it has met one.
pub const CPU_CHUNK: usize = 16;
/// The fewest and the most rows that a core takes at a time.
pub const CPU_BAND_ROWS: (usize, usize) = (32, 1024);
/// How many rows ahead the CPU asks for memory.
pub const CPU_PREFETCH_ROWS: usize = 2;

/// In `f64`: steps that the CPU takes at once, and so the margin of a strip.
pub const CPU_DOUBLE_STEPS: usize = 8;
/// In `f64`: cells across a strip, with both margins.
pub const CPU_DOUBLE_SPAN: usize = 192;
/// In `f64`: cells that take the quick path together, if they have all their links.
pub const CPU_DOUBLE_CHUNK: usize = 32;

/// Among materials: steps that the CPU takes at once, and cells across a strip with both margins.
pub const CPU_MATERIAL_STEPS: usize = 6;
pub const CPU_MATERIAL_SPAN: usize = 128;

const _: () = assert!(CPU_STEPS <= CPU_HALO);

const _: () = assert!(CPU_SPAN.is_multiple_of(CPU_CHUNK * LANE_CELLS));
const _: () = assert!(DOUBLE_HALO.is_multiple_of(LANE_CELLS));
const _: () = assert!(CPU_DOUBLE_SPAN.is_multiple_of(CPU_DOUBLE_CHUNK));
const _: () = assert!(MATERIAL_TILE.halo.is_multiple_of(LANE_CELLS));
const _: () = assert!(MATERIAL_DOUBLE_TILE.halo.is_multiple_of(LANE_CELLS));
