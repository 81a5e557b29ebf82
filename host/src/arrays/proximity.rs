//! Distances to the nearest target.

use kernels_gpu::proximity::mask::pitch;

use super::{Band, Call, Meaning, Part, Place, Target};
use crate::device::Buffer;
use crate::grid::Window;
use crate::ops::proximity::excerpt::Excerpt;
use crate::ops::proximity::{self, Finder, Results, STRIP, Scratch, Shape};
use crate::{Cell, Device, Grid, Number, Result, Size};

/// The values that are targets. If there are none, every cell is that is neither 0 nor missing.
#[derive(Clone, Copy)]
pub struct Targets<'a>(pub &'a [Number]);

#[derive(Clone, Copy)]
pub struct Proximity {
    pub place: Place,
    pub max_distance: Option<f64>,
}

/// Where results go. Without any target, every cell is missing.
pub struct Found<'a> {
    pub distances: Target<'a>,
    /// Each target's index in the raster, as a 64-bit integer; or -1.
    pub nearest: Option<Target<'a>>,
    pub bearings: Option<Target<'a>>,
}

impl Targets<'_> {
    /// What to store for the value of a target where there is none.
    pub fn spare_value(self, meaning: Meaning) -> Number {
        proximity::Targets::new(meaning.encoding(), self.0).spare_value(meaning.encoding().nodata)
    }

    /// On the band's own device, since a bit for each cell crosses the bus sooner than the cells would.
    fn mask(self, band: &Band) -> Result<Buffer<u32>> {
        let valid = band.valid_on(&Device::cpu())?;
        let valid = valid.as_ref().map_or(Ok(&[][..]), |valid| valid.buffer().host())?;
        proximity::Targets::new(band.meaning.encoding(), self.0).find_in(&band.bytes, valid)
    }

    /// For a band on the host, writes for each row a word for each 32 columns, with a bit for each target.
    pub fn pack(self, band: &Band, bits: &mut Target) -> Result<()> {
        let Size { width, height } = band.size();
        let (mask, mut bits) = (self.mask(band)?.into_vec()?, bits.cells::<u32>()?);
        assert_eq!(bits.size(), Size::new(width.div_ceil(STRIP), height));
        let rows = bits.grid_mut().buffer_mut().host_mut()?.chunks_mut(width.div_ceil(STRIP));
        for (row, words) in rows.enumerate() {
            words
                .iter_mut()
                .zip(mask.chunks(pitch(height)))
                .for_each(|(word, strip)| *word = strip[row]);
        }
        Ok(())
    }
}

impl Proximity {
    /// Fails if a raster of this size cannot be measured so, whatever its cells.
    pub fn check(self, raster: Size) -> Result<()> {
        self.shape(raster).map(drop)
    }

    fn shape(self, raster: Size) -> Result<Shape> {
        Shape::new(self.place.measured(), raster, self.max_distance)
    }

    /// Measures a whole raster. For one on a GPU, the work is only queued.
    pub fn run(self, call: Call, band: &Band, targets: Targets, found: &mut Found) -> Result<()> {
        let (shape, window) = (self.shape(band.size())?, Window::whole(band.size()));
        found.fill(call, &shape, |device| {
            let mask = targets.mask(band)?;
            let mask = if mask.device() == device {
                mask
            } else {
                Buffer::from_slice(device, mask.host()?)?
            };
            Ok((Finder::new(&shape, mask)?, window))
        })
    }

    /// Measures whole strips of a raster from top to bottom, from their [packed](Targets::pack) bits and, for
    /// each row, the columns of four targets: its first, the nearest on each side of the strips, and its last.
    pub fn run_part(
        self,
        call: Call,
        part: Part,
        bits: &Band,
        neighbours: &Band,
        found: &mut Found,
    ) -> Result<()> {
        let (shape, window) = (self.shape(part.raster)?, part.window(found.distances.size()));
        let (bits, neighbours) =
            (bits.bytes.cast::<u32>()?.to_vec()?, neighbours.bytes.cast::<i32>()?.to_vec()?);
        let excerpt = Excerpt { window, bits: &bits, neighbours: neighbours.as_chunks().0 };
        found.fill(call, &shape, |device| excerpt.finder(&shape, device))
    }
}

impl Found<'_> {
    fn fill<'s>(
        &mut self,
        call: Call,
        shape: &Shape,
        finder: impl Fn(&Device) -> Result<(Finder<'s>, Window)>,
    ) -> Result<()> {
        let Self { distances, nearest, bearings } = self;
        let (size, home) = (distances.size(), distances.bytes.device().clone());
        let cell_bytes =
            [nearest.as_ref(), bearings.as_ref(), Some(distances)].into_iter().flatten();
        let cost =
            shape.cost(size, bearings.is_some(), cell_bytes.map(|it| it.cell_type.bytes()).sum());
        let check = || call.check();
        call.on_device(&home, cost, |device| {
            let (mut finder, window) = finder(device)?;
            finder.check = &check;
            let mut scratch = Scratch::new(device, size, size.width)?;
            let needs_spare = bearings.is_some() && nearest.is_none();
            let mut spare =
                needs_spare.then(|| Buffer::for_output(device, size.cells())).transpose()?;
            distances.cells()?.grid_mut().write_on(device, |distances| {
                write_any(nearest.as_mut(), device, |nearest| {
                    write_any(bearings.as_mut(), device, |bearings| {
                        let (distances, nearest) =
                            (distances.buffer_mut(), nearest.or(spare.as_mut()));
                        finder.measure(
                            window,
                            &mut scratch,
                            Results { distances, nearest, bearings },
                        )
                    })
                })
            })
        })
    }
}

/// Has `write` fill `out`, if there is one, on `device`.
fn write_any<T: Cell>(
    out: Option<&mut Target>,
    device: &Device,
    write: impl FnOnce(Option<&mut Buffer<T>>) -> Result<()>,
) -> Result<()> {
    let Some(out) = out else { return write(None) };
    out.bytes
        .grid_mut()
        .cast_mut()?
        .grid_mut()
        .write_on(device, |out: &mut Grid<T>| write(Some(out.buffer_mut())))
}
