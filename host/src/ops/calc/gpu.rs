//! The launcher of the machine's kernels.

use kernels_gpu::calc::entries::{
    self, BLOCK, CALC_EXACT, CALC_F32, CALC_F64, CALC_F64_DEEP, CALC_F64_NARROW, CALC_F64_SLOW,
    CELLS,
};
use kernels_gpu::calc::{Exact, Operator, Params, Value};
use kernels_gpu::intrinsics::warp::WARP_SIZE;
use kernels_gpu::stored::Exceptions;
use kernels_gpu::{Kernel, SpanMut};

use super::Program;
use crate::device::Buffer;
use crate::device::gpu::{Gpu, Launch};
use crate::{Device, Error, Result};

/// The most shared memory for a block, which every card has.
const SHARED_BYTES: usize = 64 << 10;
/// Beyond this, so few blocks fit a multiprocessor that fewer cells for each thread are faster.
const WIDE_BYTES: usize = 44 << 10;
/// The most memory for slots that are not in that.
const SLOT_BYTES: usize = 32 << 20;

/// A kernel, and the cells that each of its threads owns.
type Entry<V> = (Kernel<entries::Launch<V>>, usize);

/// The kernels that compute in this type.
pub(super) trait Entries: Value + 'static {
    fn entry(program: &Program) -> Entry<Self>;
}

impl Entries for f32 {
    fn entry(program: &Program) -> Entry<Self> {
        assert!(runs_in_f32(program));
        (CALC_F32, CELLS)
    }
}

impl Entries for f64 {
    fn entry(program: &Program) -> Entry<Self> {
        match has_slow_steps(program) {
            _ if slot_bytes::<f64>(program, CELLS / 2) > SHARED_BYTES => (CALC_F64_DEEP, 1),
            true => (CALC_F64_SLOW, CELLS / 2),
            false if slot_bytes::<f64>(program, CELLS) <= WIDE_BYTES => (CALC_F64, CELLS),
            false => (CALC_F64_NARROW, CELLS / 2),
        }
    }
}

impl Entries for Exact {
    fn entry(_: &Program) -> Entry<Self> {
        (CALC_EXACT, 1)
    }
}

fn has_slow_steps(program: &Program) -> bool {
    program.schedule.operators().any(Operator::is_slow)
}

/// Whether the kernel for `f32` can run it. If not, `f64` gives the same bits.
pub(super) fn runs_in_f32(program: &Program) -> bool {
    slot_bytes::<f32>(program, CELLS) <= SHARED_BYTES && !has_slow_steps(program)
}

/// A block's slots, with `cells` for each thread, and its constants if those are several.
fn slot_bytes<V>(program: &Program, cells: usize) -> usize {
    let constants = if cells > 1 { program.schedule.constants.len() } else { 0 };
    (program.schedule.slots * BLOCK as usize * cells + constants) * size_of::<V>()
}

/// # Safety
/// The parameters are [sound](Params), on `device`, whose GPU this is, and those of `program`.
pub(super) unsafe fn evaluate<V: Entries>(
    device: &Device,
    gpu: &Gpu,
    params: Params<V>,
    program: &Program,
    counts: bool,
) -> Result<Exceptions> {
    let (kernel, cells) = V::entry(program);
    let runs_in_a_row = params.size.width.div_ceil(cells * WARP_SIZE as usize);
    let runs = u32::try_from(runs_in_a_row * params.size.height);
    let runs = runs.map_err(|_| Error::argument("size", params.size, "split the grid"))?;

    let bytes = slot_bytes::<V>(program, cells);
    let mut shape = Launch::covering(runs as usize * WARP_SIZE as usize, BLOCK);
    let mut slots = None;
    if cells > 1 {
        shape.shared_bytes = bytes;
    } else {
        shape.blocks_x = shape
            .blocks_x
            .min(gpu.resident_blocks(kernel, BLOCK, 0)?)
            .min(SLOT_BYTES.div_ceil(bytes));
        slots = Some(Buffer::<V>::for_output(device, shape.blocks_x * bytes / size_of::<V>())?);
    }
    let mut exceptions = counts.then(|| Buffer::zeroed(device, 1)).transpose()?;
    let launch = entries::Launch {
        params,
        runs_in_a_row: runs_in_a_row as u32,
        runs,
        slots: slots.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
        exceptions: exceptions.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
    };
    // SAFETY: the runs cover the result, each thread has its slots, and the rest is this function's contract.
    unsafe { gpu.launch(kernel, shape, &launch)? };
    exceptions.map_or(Ok(Exceptions::default()), |counted| Ok(counted.to_vec()?[0]))
}
