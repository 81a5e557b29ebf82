//! Comparing what the GPU has made of a window with what the CPU has.

use kernels_gpu::with_cell_type;

use crate::grid::Window;
use crate::{Cell, CellType, Error, Result};

/// Bit for bit, but for which NaN marks a missing cell.
pub(super) fn cells([gpu, cpu]: [&[u8]; 2], cell_type: CellType, window: Window) -> Result<()> {
    if gpu == cpu {
        return Ok(());
    }
    with_cell_type!(cell_type, T => {
        let pairs = gpu.as_chunks().0.iter().zip(cpu.as_chunks().0).enumerate().filter(|(_, (a, b))| a != b);
        let pairs = pairs.map(|(index, (a, b))| (index, T::from_ne_bytes(*a), T::from_ne_bytes(*b)));
        let mut differing = pairs.filter(|(_, a, b)| !(a.to_f64().is_nan() && b.to_f64().is_nan()));
        let Some((index, gpu, cpu)) = differing.next() else { return Ok(()) };
        let (column, row) = (window.column + index % window.size.width, window.row + index / window.size.width);
        Err(untrusted(format!(
            "in column {column} of row {row} the GPU has {gpu:?} and the CPU {cpu:?}, and {} more cells of that window differ",
            differing.count()
        )))
    })
}

pub(super) fn totals([gpu, cpu]: [&[u64]; 2], Window { column, row, size }: Window) -> Result<()> {
    match gpu == cpu {
        true => Ok(()),
        false => Err(untrusted(format!(
            "the GPU and the CPU have different totals for the {size} cells from column {column} of row {row}"
        ))),
    }
}

fn untrusted(cause: String) -> Error {
    Error::data("trust the kernel", cause)
}

#[test]
fn a_difference_is_located() {
    let window = Window { column: 10, row: 20, size: crate::Size::new(2, 2) };
    let compare = |last: f32| {
        let both = [[f32::NAN, 1.0, 2.0, last], [-f32::NAN, 1.0, 2.0, 0.0]];
        cells(both.each_ref().map(|it| bytemuck::cast_slice(it)), CellType::Float32, window)
    };
    assert!(compare(0.0).is_ok());
    for wrong in [-0.0, f32::NAN] {
        assert!(compare(wrong).unwrap_err().to_string().contains("column 11 of row 21"));
    }
}
