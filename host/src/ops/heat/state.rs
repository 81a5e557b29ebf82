//! The memory of a run in `f32`.

use kernels_gpu::heat::rule::{EVEN_BLANK, Rates, UNEVEN_BLANK};
use kernels_gpu::heat::{Layout, Role};

use super::pace::Rule;
use crate::device::Buffer;
use crate::{Device, Result};

/// Buffers of the layout's cells, all on one device.
pub(super) struct State {
    pub layout: Layout,
    pub rule: Rule<Buffer<Rates>>,
    pub roles: Buffer<Role>,
    /// The temperatures now.
    pub before: Buffer<f32>,
    /// Where the next steps put theirs.
    pub after: Buffer<f32>,
}

impl State {
    /// A state whose roles and temperatures are yet to be written.
    pub fn allocate(device: &Device, layout: Layout, rule: Rule<Vec<Rates>>) -> Result<Self> {
        Ok(Self {
            layout,
            rule: match rule {
                Rule::Even(rate) => Rule::Even(rate),
                Rule::Uneven(mut rates) => {
                    // The GPU wants rates for each row, even if they are all alike.
                    if device.is_gpu() {
                        let any = rates[0];
                        rates.resize(layout.size.height + Rates::MARGIN, any);
                        rates.splice(..0, [any; Rates::MARGIN]);
                    }
                    Rule::Uneven(Buffer::from_vec(device, rates)?)
                }
            },
            roles: Buffer::for_output(device, layout.cells())?,
            before: Buffer::for_output(device, layout.cells())?,
            after: Buffer::for_output(device, layout.cells())?,
        })
    }

    pub fn device(&self) -> &Device {
        self.roles.device()
    }

    /// What stands in a missing cell.
    pub fn blank(&self) -> f32 {
        match self.rule {
            Rule::Even(_) => EVEN_BLANK,
            Rule::Uneven(_) => UNEVEN_BLANK,
        }
    }

    /// Makes the temperatures that were just written the present ones.
    pub fn swap(&mut self) {
        std::mem::swap(&mut self.before, &mut self.after);
    }
}
