//! The launcher of the sum's kernels.

use kernels_gpu::Kernel;
use kernels_gpu::add::Params;
use kernels_gpu::add::entries::*;
use kernels_gpu::stored::{Exceptions, Wide};

use super::Checked;
use crate::Result;
use crate::device::Buffer;
use crate::device::gpu::{Gpu, Launch};

/// The kernels that add in this type.
pub(super) trait Entries: Wide + 'static {
    const GENERAL: Kernel<Params<Self>>;
    const SHAPED: &[(Shape, Kernel<Params<Self>>)] = &[];
}

impl Entries for i32 {
    const GENERAL: Kernel<Params<Self>> = ADD_I32;
    const SHAPED: &[(Shape, Kernel<Params<Self>>)] =
        &[(INT16, ADD_INT16), (INT16_WIDENED, ADD_INT16_WIDENED)];
}

impl Entries for i64 {
    const GENERAL: Kernel<Params<Self>> = ADD_I64;
}

impl Entries for i128 {
    const GENERAL: Kernel<Params<Self>> = ADD_I128;
}

impl Entries for f32 {
    const GENERAL: Kernel<Params<Self>> = ADD_F32;
    const SHAPED: &[(Shape, Kernel<Params<Self>>)] = &[(FLOAT32_PAIR, ADD_FLOAT32_PAIR)];
}

impl Entries for f64 {
    const GENERAL: Kernel<Params<Self>> = ADD_F64;
}

pub(super) fn add<W: Entries>(sum: &Checked, gpu: &Gpu, constant: W) -> Result<Exceptions> {
    let others = Buffer::from_vec(&sum.device, sum.other_terms())?;
    let mut exceptions = Buffer::zeroed(&sum.device, 1)?;
    let params = sum.params(constant, others.span(), exceptions.span_mut());

    let shaped = W::SHAPED.iter().find(|(shape, _)| shape.describes(&params));
    let (kernel, cells) =
        shaped.map_or((W::GENERAL, CELLS), |(shape, kernel)| (*kernel, shape.cells));
    // SAFETY: the sum is checked, and buffers are aligned.
    unsafe { gpu.launch(kernel, Launch::covering(sum.len.div_ceil(cells), BLOCK), &params)? };
    Ok(if sum.rules.counts_exceptions { exceptions.to_vec()?[0] } else { Exceptions::default() })
}
