//! A set of runs in a device's memory, where kernels can search it.

use kernels_gpu::fill::runs::{NumberedRun, RunSet};

use super::runs::{Run, Runs};
use crate::device::Buffer;
use crate::{Device, Result};

pub(crate) struct DeviceRuns {
    runs: Buffer<NumberedRun>,
    row_starts: Buffer<u32>,
    top: i32,
    cells: u32,
}

impl DeviceRuns {
    pub fn set(&self) -> RunSet {
        let Self { top, cells, .. } = *self;
        RunSet { runs: self.runs.span(), row_starts: self.row_starts.span(), top, cells }
    }
}

impl Runs {
    /// The bytes of this set, on the host and on the device together.
    pub fn bytes(&self) -> usize {
        self.len() * (size_of::<Run>() + size_of::<NumberedRun>())
            + self.rows().len() * size_of::<u32>()
    }

    /// A copy that kernels can search. The set must have fewer than 2³² cells.
    pub fn upload(&self, device: &Device) -> Result<DeviceRuns> {
        let cells = u32::try_from(self.cells()).expect("a problem's size is checked");
        let numbered = |(&Run { row, start, end }, first): (&Run, usize)| NumberedRun {
            row,
            start,
            end,
            first: first as u32,
        };
        let (rows, mut next) = (self.rows(), 0);
        let row_start = |row| {
            next += self[next..].iter().take_while(|run| run.row < row).count();
            next as u32
        };
        Ok(DeviceRuns {
            runs: Buffer::from_vec(
                device,
                self.iter().zip(self.numbers()).map(numbered).collect(),
            )?,
            row_starts: Buffer::from_vec(device, (rows.start..=rows.end).map(row_start).collect())?,
            top: rows.start,
            cells,
        })
    }
}
