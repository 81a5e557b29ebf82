//! From the cells of one grid to those of another, exactly, as `gdalwarp -et 0` goes.

use std::ffi::{c_int, c_void};
use std::ptr;

use gdal::Dataset;
use gdal::errors::{GdalError, Result};
use glam::DVec2;

use super::{Crs, Georeference};

unsafe extern "C" {
    fn VRTCreate(width: c_int, height: c_int) -> gdal_sys::GDALDatasetH;
}

pub(super) struct Transformer(*mut c_void);

/// A raster without bands, in no file. Heights are left out of its CRS, so that none is shifted.
pub(super) fn outline(grid: &Georeference) -> Result<Dataset> {
    let (width, height) = (grid.size.width.try_into()?, grid.size.height.try_into()?);
    // SAFETY: GDAL returns a dataset that is ours to close.
    let mut dataset = unsafe { Dataset::from_c_dataset(VRTCreate(width, height)) };
    let crs = grid.crs.as_ref().map(|crs| Crs::of(&crs.demoted())).transpose()?;
    Georeference { crs, ..grid.clone() }.apply_to(&mut dataset)?;
    Ok(dataset)
}

impl Transformer {
    pub fn new(source: &Georeference, target: &Georeference) -> Result<Self> {
        let (source, target) = (outline(source)?, outline(target)?);
        // SAFETY: both are open, and the transformer keeps neither.
        let handle = unsafe {
            gdal_sys::GDALCreateGenImgProjTransformer2(
                source.c_dataset(),
                target.c_dataset(),
                ptr::null_mut(),
            )
        };
        match handle.is_null() {
            true => Err(GdalError::BadArgument("GDAL finds no way from one to the other".into())),
            false => Ok(Self(handle)),
        }
    }

    /// The argument of `GDALGenImgProjTransform`.
    pub fn handle(&self) -> *mut c_void {
        self.0
    }

    /// Where these places of the target are in the source, in columns and rows.
    pub fn back(&self, places: &[DVec2]) -> Vec<Option<DVec2>> {
        self.carry(places, true)
    }

    /// The reverse.
    pub fn forth(&self, places: &[DVec2]) -> Vec<Option<DVec2>> {
        self.carry(places, false)
    }

    fn carry(&self, places: &[DVec2], is_backward: bool) -> Vec<Option<DVec2>> {
        let (mut x, mut y): (Vec<_>, Vec<_>) = places.iter().map(|it| (it.x, it.y)).unzip();
        let (mut z, mut found) = (vec![0.0; x.len()], vec![0; x.len()]);
        // SAFETY: the transformer is alive, and each array has that many elements.
        super::messages::silently(|| unsafe {
            let (count, [x, y, z]) =
                (x.len() as c_int, [&mut x, &mut y, &mut z].map(|it| it.as_mut_ptr()));
            Ok(gdal_sys::GDALGenImgProjTransform(
                self.0,
                is_backward.into(),
                count,
                x,
                y,
                z,
                found.as_mut_ptr(),
            ))
        });
        let place = |it: usize| {
            Some(DVec2::new(x[it], y[it])).filter(|at| found[it] != 0 && at.is_finite())
        };
        (0..x.len()).map(place).collect()
    }
}

impl Drop for Transformer {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { gdal_sys::GDALDestroyGenImgProjTransformer(self.0) }
    }
}
