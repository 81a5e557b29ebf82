//! A band of an input, and the several ways in which its cells can be missing.

use gdal::Dataset;
use gdal::raster::RasterBand;
use gdal_sys::GDALDataType::GDT_Byte;
use kernels_gpu::with_cell_type;

use super::band::{self, Layout};
use super::messages::leniently;
use super::warn;
use crate::Number;
use crate::grid::Window;
use crate::grid::encoding::Encoding;

pub(super) struct InputBand {
    pub encoding: Encoding,
    /// A second value that means missing, which reading turns into the declared one.
    alias: Option<Number>,
    has_mask_band: bool,
    /// The band whose zeros mark this one's missing cells.
    alpha: Option<usize>,
    pub is_alpha: bool,
    /// Empty if the file names none.
    pub unit: String,
}

impl InputBand {
    /// One whose cells are worked out, and not read.
    pub fn derived(encoding: Encoding, is_alpha: bool, unit: &str) -> Self {
        Self {
            encoding,
            alias: None,
            has_mask_band: false,
            alpha: None,
            is_alpha,
            unit: unit.into(),
        }
    }

    /// `alpha` is the number of the raster's alpha band.
    pub fn of(
        band: &RasterBand,
        number: usize,
        alpha: Option<usize>,
        undeclared: Option<Number>,
    ) -> Result<Self, String> {
        let cell_type = band::cell_type(band).ok_or_else(|| {
            format!("band {number} holds complex numbers; pick a part of them, as in DERIVED_SUBDATASET:AMPLITUDE:file.tif")
        })?;
        let flags = leniently(|| band.mask_flags())?;
        let has_mask_band = !flags.is_all_valid()
            && !flags.is_alpha()
            && (flags.is_per_dataset() || !flags.is_nodata());
        let (is_alpha, alpha) = (alpha == Some(number), alpha.filter(|&alpha| alpha != number));

        let declared = band::nodata(band, cell_type);
        if let Some(value) =
            undeclared.filter(|value| number == 1 && value.as_stored_in(cell_type).is_none())
        {
            warn(format!(
                "No cell of a {cell_type} raster can be {value}, so that nodata marks none."
            ));
        }
        let undeclared = undeclared.and_then(|value| value.as_stored_in(cell_type));
        let encoding = Encoding {
            cell_type,
            nodata: declared.or(undeclared),
            scale: band.scale().unwrap_or(1.0),
            offset: band.offset().unwrap_or(0.0),
            masked: has_mask_band || alpha.is_some(),
        };
        if !(encoding.scale.is_normal() && encoding.offset.is_finite()) {
            return Err(format!(
                "band {number} has a scale of {} and an offset of {}",
                encoding.scale, encoding.offset
            ));
        }
        let alias = undeclared.filter(|&value| Some(value) != encoding.nodata);
        Ok(Self { encoding, alias, has_mask_band, alpha, is_alpha, unit: band.unit() })
    }

    /// Reads the mask and the alpha band as one mask, in rows of `stride` bytes.
    pub fn read_mask(
        &self,
        dataset: &Dataset,
        band: &RasterBand,
        window: Window,
        stride: usize,
        mask: &mut [u8],
    ) -> gdal::errors::Result<()> {
        let width = window.size.width;
        let bytes = |stride| Layout { code: Some(GDT_Byte), stride };
        match self.has_mask_band {
            true => band::read(&band.open_mask_band()?, window, bytes(stride), mask)?,
            false => mask
                .chunks_mut(stride)
                .take(window.size.height)
                .for_each(|row| row[..width].fill(1)),
        }
        if let Some(alpha) = self.alpha {
            let mut opacity = vec![0; window.size.cells()];
            band::read(&dataset.rasterband(alpha)?, window, bytes(width), &mut opacity)?;
            for (mask, opacity) in mask.chunks_mut(stride).zip(opacity.chunks(width)) {
                mask.iter_mut().zip(opacity).for_each(|(mask, opacity)| *mask = *opacity.min(mask));
            }
        }
        Ok(())
    }

    /// Gives every missing cell the declared nodata.
    pub fn replace_alias(&self, cells: &mut [u8]) {
        let Some(alias) = self.alias else { return };
        let aliased = Encoding { nodata: Some(alias), ..self.encoding }.missing_cells();
        let missing = self.encoding.storage(Default::default()).missing;
        with_cell_type!(self.encoding.cell_type, T => {
            for cell in cells.as_chunks_mut().0 {
                if !aliased.is_valid(T::from_ne_bytes(*cell)) {
                    *cell = missing.get::<T>().to_ne_bytes();
                }
            }
        });
    }
}
