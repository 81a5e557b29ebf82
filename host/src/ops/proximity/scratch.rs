//! The memory in which one slab is worked out.

use kernels_gpu::SpanMut;
use kernels_gpu::proximity::candidates::Candidates;
use kernels_gpu::proximity::edges::Edges;
use kernels_gpu::proximity::envelope::Field;
use kernels_gpu::proximity::mask::{Mask, Row};
use kernels_gpu::proximity::slab::{Fact, Slab};

use super::STRIP;
use crate::device::Buffer;
use crate::{Device, Result, Size};

/// Cells in a slab: enough to fill a GPU.
const GPU_SLAB: usize = 1 << 28;
/// Cells in a slab for each core: few enough that its envelopes stay in the cache.
const CORE_SLAB: usize = 1 << 20;

/// One allocation, since a small grid takes less time to measure than several would.
pub(crate) struct Scratch {
    height: usize,
    /// The most that a slab can have.
    pub(super) strips: usize,
    words: Buffer<u32>,
}

/// A scratch, shared out.
pub(super) struct Parts {
    pub slab: Slab,
    pub edges: Edges,
    pub edge_envelopes: SpanMut<u32>,
    pub candidates: Candidates,
    pub envelopes: SpanMut<u32>,
}

/// The words of each part, in the order that [`Scratch::parts`] takes them. The first three keep whole cache lines aligned.
fn lengths(strips: usize, height: usize) -> [usize; 8] {
    let bands = height.div_ceil(STRIP);
    let (tiles, edge_pages) = (strips * bands, (strips + 1) * bands);
    [
        tiles * STRIP * size_of::<Row>() / size_of::<u32>(),
        tiles * STRIP * Field::COUNT,
        edge_pages * STRIP,
        edge_pages * Field::COUNT,
        tiles * Fact::COUNT,
        bands,
        strips,
        strips,
    ]
}

impl Scratch {
    /// The most that scratch for this many columns of a raster takes.
    pub fn bytes(raster: Size, columns: usize) -> u64 {
        let words: usize = lengths(columns.div_ceil(STRIP), raster.height).iter().sum();
        (words * size_of::<u32>()) as u64
    }

    /// For slabs of at most this many columns of a raster.
    pub fn new(device: &Device, raster: Size, columns: usize) -> Result<Self> {
        let cells =
            if device.is_gpu() { GPU_SLAB } else { CORE_SLAB * rayon::current_num_threads() };
        let (height, strips) = (raster.height, columns.div_ceil(STRIP));
        let slabs = strips.div_ceil(cells.div_ceil(height.next_multiple_of(STRIP) * STRIP));
        let strips = strips.div_ceil(slabs);
        let words = Buffer::for_output(device, lengths(strips, height).iter().sum())?;
        Ok(Self { height, strips, words })
    }

    pub(super) fn device(&self) -> &Device {
        self.words.device()
    }

    /// For a slab of `mask` that has no more than [`strips`](Self::strips).
    pub(super) fn parts(&mut self, mask: Mask, first_strip: u32, strips: u32) -> Parts {
        assert!(strips as usize <= self.strips && mask.height as usize == self.height);
        let mut next = self.words.span_mut().as_ptr();
        let [rows, envelopes, gaps, edge_envelopes, facts, live, pending, counts] =
            lengths(strips as usize, self.height).map(|len| {
                let part = SpanMut::from_raw(next, len);
                next = next.wrapping_add(len);
                part
            });
        Parts {
            slab: Slab { mask, facts, live, pending, first_strip, strips },
            edges: Edges { gaps },
            edge_envelopes,
            candidates: Candidates { rows: rows.cast(), counts },
            envelopes,
        }
    }
}
