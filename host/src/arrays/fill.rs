//! Filling voids in three steps: survey each chunk, settle ever larger regions, and patch each chunk. A whole
//! raster is one chunk and one region.

use kernels_gpu::with_cell_type;

use super::add::convert;
use super::{Band, Call, Part, Place, Target};
use crate::device::{Buffer, cpu};
use crate::grid::encoding::Encoding;
use crate::ops::fill::quilt::Region;
use crate::ops::fill::{self, Mosaic, Run, Runs, UNQUESTIONED_BYTES, invention, raster, store};
use crate::{Device, Error, FillOptions, Result, Size};

/// A missing cell takes less memory than this, even by itself.
const MOST_CELL_BYTES: u64 = 4096;
/// Four regions' outlines are joined, and copied meanwhile.
const OUTLINE_COPIES: u64 = 8;

#[derive(Clone, Copy)]
pub struct Fill {
    options: FillOptions,
    raster: Size,
    /// For one void. By default, what the machine has.
    pub memory: Option<u64>,
    /// Whether a raster without a valid cell stays as it is, rather than being an error.
    pub may_be_empty: bool,
}

/// Values for some of a raster's cells.
#[derive(Default)]
pub struct Patch(fill::Patch);

/// A region's voids that are yet to be solved, and its cells that they or others may need.
pub struct Voids {
    missing: Runs,
    known: Patch,
    /// What a second model has of both.
    other: Patch,
}

impl Fill {
    /// `options` have the method and `enclosed_only`. Fails if no raster of this size can be filled so.
    pub fn new(
        mut options: FillOptions,
        tolerance: Option<f64>,
        borrows: bool,
        place: Place,
        raster: Size,
    ) -> Result<Self> {
        (options.tolerance, options.is_strict) =
            (tolerance.unwrap_or(options.tolerance), tolerance.is_some());
        let options = FillOptions { borrows, ..options }.placed(
            raster,
            place.geometry,
            || place.measured(),
            "`cell_size`",
        )?;
        Ok(Self { options, raster, memory: None, may_be_empty: false })
    }

    fn region(self, [column, row]: [usize; 2], size: Size) -> Region {
        Region {
            window: Part { raster: self.raster, column, row }.window(size),
            raster: self.raster,
        }
    }

    /// Of the chunk that starts at this column and row, and the same of any `other` model.
    pub fn survey(self, chunk: &Band, other: Option<&Band>, at: [usize; 2]) -> Result<Voids> {
        let (device, encoding) = (chunk.bytes.device(), chunk.meaning.encoding());
        let missing = moved(&raster::missing(&*chunk.values::<f32>(device)?.dense()?)?, at, 1);
        let cells = self.region(at, chunk.size()).rims(&missing);
        let (own, bytes) = (moved(&cells, at, -1), chunk.bytes.dense()?);
        let mut values = match own.is_empty() {
            true => Vec::new(),
            false => {
                with_cell_type!(encoding.cell_type, T => raster::gather(&*bytes.cast::<T>()?, &own)?)
            }
        };
        values
            .iter_mut()
            .for_each(|value| *value = *value * encoding.scale + encoding.additive_offset());
        let other = match other.filter(|_| !(missing.is_empty() && cells.is_empty())) {
            Some(other) => {
                let cells = cells.union(&missing);
                fill::Patch::valid(
                    &cells,
                    raster::gather(
                        &*other.values::<f64>(device)?.dense()?,
                        &moved(&cells, at, -1),
                    )?,
                )
            }
            None => fill::Patch::default(),
        };
        Ok(Voids { missing, known: Patch(fill::Patch { cells, values }), other: Patch(other) })
    }

    /// Joins the `parts` of a region whose arrays are at `home`. The results are the voids that it could solve, and the rest.
    pub fn settle(
        self,
        call: Call,
        home: &Device,
        parts: Vec<Voids>,
        at: [usize; 2],
        size: Size,
    ) -> Result<(Patch, Voids)> {
        let missing = parts.iter().fold(Runs::default(), |all, part| all.union(&part.missing));
        let (known, other): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.known.0, part.other.0)).unzip();
        let [known, other] = [known, other].map(|patches| fill::Patch::joined(&patches));
        let region = self.region(at, size);
        let [closed, open] = region.divide(missing);
        let rims = region.rims(&open);
        let rest = Voids {
            known: Patch(known.within(&rims)),
            other: Patch(other.within(&rims.union(&open))),
            missing: open,
        };
        let needed = OUTLINE_COPIES * (size_of_val(&*rest.missing) + rest.known.bytes()) as u64
            + 2 * rest.other.bytes() as u64;
        if let Some(available) =
            self.memory.filter(|&memory| memory < needed && !rest.missing.is_empty())
        {
            let job = "Outlining the voids that cross chunks".into();
            return Err(Error::TooLarge { job, resource: "memory", needed, available });
        }
        Ok((self.solve(call, home, closed, &known, &other)?, rest))
    }

    fn solve(
        self,
        call: Call,
        home: &Device,
        missing: Runs,
        known: &fill::Patch,
        other: &fill::Patch,
    ) -> Result<Patch> {
        let (cells, options) = (missing.cells(), &self.options);
        if cells == 0 || (self.may_be_empty && cells == self.raster.cells()) {
            return Ok(Patch::default());
        }
        // A GPU refuses what it has no room for, but the system promises memory that it does not have.
        let is_safe =
            home.is_gpu() || (cells as u64).saturating_mul(MOST_CELL_BYTES) <= UNQUESTIONED_BYTES;
        let memory =
            self.memory.unwrap_or_else(|| if is_safe { u64::MAX } else { cpu::available_memory() });
        let (mut mosaic, mut patches) = (Mosaic::new(self.raster, options, memory)?, Vec::new());
        let (mut largest, mut borrowed) = (0, 0);
        mosaic.add_rows(self.raster.height, missing.to_vec())?;
        mosaic.drain(u64::MAX, |problem, _| {
            let rim = known.within(problem.rim()).values;
            assert_eq!(rim.len(), problem.rim().cells(), "a rim's cells were not kept");
            call.on_device(
                home,
                options.cost(if problem.is_speckle() { 0 } else { problem.bytes() }),
                |device| {
                    let other = options.borrows.then(|| other.within(&problem.cells()));
                    let (values, filled) =
                        problem.solve(device, rim.clone(), other, options, &|_| call.check())?;
                    (largest, borrowed) =
                        (largest.max(filled.largest_void), borrowed + filled.report.borrowed);
                    patches.push(fill::Patch { cells: filled.cells, values: values.into_vec()? });
                    Ok(())
                },
            )
        })?;
        let patch =
            if patches.len() == 1 { patches.remove(0) } else { fill::Patch::joined(&patches) };
        invention(patch.values.len() - borrowed, largest, self.raster.cells()).map(call.warn);
        Ok(Patch(patch))
    }

    /// Copies a chunk to `out`, which has its type, with what the patches have of it. Floats that stay
    /// missing become NaN. A copy of the chunk's mask in `valid` is brought up to date.
    pub fn apply(
        self,
        chunk: &Band,
        at: [usize; 2],
        patches: &[Patch],
        out: &mut Target,
        mut valid: Option<&mut Target>,
    ) -> Result<()> {
        let (device, mut encoding) = (chunk.bytes.device(), chunk.meaning.encoding());
        let stored = Encoding { scale: 1.0, offset: 0.0, ..encoding };
        encoding.nodata.take_if(|_| encoding.cell_type.is_float());
        let (own, plain) =
            (self.region(at, chunk.size()).cells(), Encoding::plain(encoding.cell_type, None));
        with_cell_type!(encoding.cell_type, T => out.cells::<T>()?.grid_mut().write_dense(|out| {
            match encoding.cell_type.is_float() {
                true => convert(chunk, stored, out)?,
                false => out.copy_from(&*chunk.bytes.cast()?)?,
            }
            for Patch(patch) in patches {
                let fill::Patch { cells, mut values } = patch.within(&own);
                if cells.is_empty() {
                    continue;
                }
                if encoding.is_scaled() || !encoding.cell_type.is_float() {
                    plain.decode(&store(values.clone(), encoding, &self.options)?, &[], &mut values);
                }
                let cells = moved(&cells, at, -1);
                if let Some(valid) = &mut valid {
                    raster::scatter(valid.bytes.grid_mut(), &cells, &vec![1.0; values.len()].into())?;
                }
                raster::scatter(out, &cells, &Buffer::from_vec(device, values)?)?;
            }
            Ok(())
        }))
    }
}

/// From a chunk's columns and rows to the raster's, or with a `sign` of -1 back.
fn moved(cells: &Runs, at: [usize; 2], sign: i32) -> Runs {
    let [columns, rows] = at.map(|by| sign * by as i32);
    cells.map(|run| Run { row: run.row + rows, start: run.start + columns, end: run.end + columns })
}

fn runs_in(bytes: &[u8]) -> Runs {
    bytemuck::pod_collect_to_vec::<_, Run>(bytes).into_iter().collect()
}

/// As bytes, patches and voids go from one process to another.
impl Patch {
    fn bytes(&self) -> usize {
        size_of_val(&*self.0.cells) + size_of_val(&*self.0.values)
    }

    pub fn as_bytes(&self) -> [&[u8]; 2] {
        [bytemuck::cast_slice(&self.0.cells), bytemuck::cast_slice(&self.0.values)]
    }

    pub fn from_bytes([cells, values]: [&[u8]; 2]) -> Self {
        Self(fill::Patch { cells: runs_in(cells), values: bytemuck::pod_collect_to_vec(values) })
    }
}

impl Voids {
    pub fn as_bytes(&self) -> [&[u8]; 5] {
        let ([cells, values], [other_cells, other_values]) =
            (self.known.as_bytes(), self.other.as_bytes());
        [bytemuck::cast_slice(&self.missing), cells, values, other_cells, other_values]
    }

    pub fn from_bytes([missing, cells, values, other_cells, other_values]: [&[u8]; 5]) -> Self {
        let [known, other] = [[cells, values], [other_cells, other_values]].map(Patch::from_bytes);
        Self { missing: runs_in(missing), known, other }
    }
}
