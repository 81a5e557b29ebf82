//! One of GDAL's warp operations. It reads the original through us, so a cell that is missing in any of
//! our ways is missing to it too, and stays out of every average.

use std::ffi::{CString, c_int, c_void};
use std::sync::{Arc, Mutex};

use gdal::Dataset;
use gdal::errors::GdalError;
use gdal_sys::GDALDataType::GDT_Byte;
use gdal_sys::{CPLErr, GDALResampleAlg};
use kernels_gpu::with_cell_type;

use super::{Resampling, Warped, failure};
use crate::files::messages::{quietly, status, strictly};
use crate::files::transformer::{Transformer, outline};
use crate::files::{Georeference, Source, band};
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::sync::lock;
use crate::{Cell, CellType, Error, Number, Overflow, Result, Size};

type ReadFunction =
    unsafe extern "C" fn(*mut c_void, c_int, c_int, c_int, c_int, *mut c_void) -> CPLErr::Type;

unsafe extern "C" {
    fn VRTAddBand(
        dataset: gdal_sys::GDALDatasetH,
        code: gdal_sys::GDALDataType::Type,
        options: *mut c_void,
    ) -> c_int;
    fn VRTAddFuncSource(
        band: gdal_sys::GDALRasterBandH,
        read: ReadFunction,
        feed: *mut c_void,
        nodata: f64,
    ) -> CPLErr::Type;
}

/// That of a band once it is warped. Cells that get no value have its nodata if it has one that a double
/// holds; otherwise they are masked.
pub(super) fn result_encoding(original: Encoding) -> Encoding {
    let nodata = original.nodata.or(original.cell_type.is_float().then_some(Number::NAN));
    let is_long = matches!(original.cell_type, CellType::Int64 | CellType::UInt64);
    Encoding { nodata, masked: nodata.is_none() || is_long, ..original }
}

pub(super) struct Warper {
    operation: gdal_sys::GDALWarpOperationH,
    /// The operation points to these, and the dataset's bands to the feed.
    pub transformer: Transformer,
    _dataset: Dataset,
    feed: Box<Feed>,
}

// SAFETY: none of GDAL's objects here has a file or a thread of its own, and one thread at a time uses them.
unsafe impl Send for Warper {}

/// What the warper's reads are served from.
struct Feed {
    original: Arc<Source>,
    encoding: Encoding,
    band: Mutex<usize>,
    failure: Mutex<Option<Error>>,
}

impl Warper {
    pub fn new(warped: &Warped, encoding: Encoding) -> Result<Self> {
        let (original, is_masked) = (&warped.original, result_encoding(encoding).masked);
        let feed = Box::new(Feed {
            original: Arc::clone(original),
            encoding,
            band: Mutex::new(1),
            failure: Mutex::default(),
        });
        let (code, nodata) =
            (band::type_code(encoding.cell_type).unwrap_or(GDT_Byte), feed.nodata());
        let settings = [("XSCALE", warped.scale.x), ("YSCALE", warped.scale.y)];
        let make = || {
            let transformer = Transformer::new(&original.georeference, &warped.grid)?;
            let dataset = outline(&Georeference::none(original.size()))?;
            let (handle, argument) = (dataset.c_dataset(), (&raw const *feed).cast_mut().cast());
            // A second band of ones shows which cells get a value.
            let bands = &[read_cells as ReadFunction, read_ones][..1 + usize::from(is_masked)];
            // SAFETY: the dataset is a VRT, whose bands get functions that fit their types. The feed, the
            // transformer and the dataset outlive the operation, which copies the options.
            let operation = unsafe {
                for (&read, number) in bands.iter().zip(1..) {
                    VRTAddBand(handle, code, std::ptr::null_mut());
                    status(VRTAddFuncSource(
                        dataset.rasterband(number)?.c_rasterband(),
                        read,
                        argument,
                        0.0,
                    ))?;
                }
                if is_masked && encoding.can_be_missing() {
                    let mut first = dataset.rasterband(1)?;
                    first.create_mask_band(true)?;
                    let mask = first.open_mask_band()?;
                    status(VRTAddFuncSource(mask.c_rasterband(), read_mask, argument, 0.0))?;
                }
                let options = &mut *gdal_sys::GDALCreateWarpOptions();
                (options.hSrcDS, options.eWorkingDataType, options.eResampleAlg) =
                    (handle, code, algorithm(warped.resampling));
                options.pfnTransformer = Some(gdal_sys::GDALGenImgProjTransform);
                options.pTransformerArg = transformer.handle();
                gdal_sys::GDALWarpInitDefaultBandMapping(options, bands.len() as c_int);
                if let Some(nodata) = nodata {
                    gdal_sys::GDALWarpInitSrcNoDataReal(options, nodata);
                    if encoding.nodata.is_some() {
                        gdal_sys::GDALWarpInitDstNoDataReal(options, nodata);
                    }
                }
                for (key, value) in settings {
                    let setting = CString::new(format!("{key}={value}"))?;
                    options.papszWarpOptions =
                        gdal_sys::CSLAddString(options.papszWarpOptions, setting.as_ptr());
                }
                let operation = gdal_sys::GDALCreateWarpOperation(options);
                gdal_sys::GDALDestroyWarpOptions(options);
                operation
            };
            match operation.is_null() {
                true => Err(GdalError::BadArgument("GDAL's warper does not start".into())),
                false => Ok((operation, transformer, dataset)),
            }
        };
        let (operation, transformer, dataset) =
            strictly(make).map_err(|cause| failure(original, cause))?;
        Ok(Self { operation, transformer, _dataset: dataset, feed })
    }

    /// Whether it can warp a band of this encoding.
    pub fn suits(&self, encoding: Encoding) -> bool {
        self.feed.encoding.is_same(&encoding)
    }

    /// The cells of a tile in the [`result_encoding`], and a byte for each that is 0 where it is masked.
    /// `drawn` is the part of the original that it needs, if any.
    pub fn warp(
        &mut self,
        band: usize,
        tile: Window,
        drawn: Option<Window>,
    ) -> Result<[Vec<u8>; 2]> {
        let (feed, result, len) =
            (&self.feed, result_encoding(self.feed.encoding), tile.size.cells());
        *lock(&feed.band) = band;
        let mut cells = with_cell_type!(result.cell_type, T => match result.masked {
            true => vec![0; 2 * len * size_of::<T>()],
            false => result.storage(Overflow::Error).missing.get::<T>().to_ne_bytes().repeat(len),
        });
        feed.flip_signs(&mut cells[..if result.masked { 0 } else { len }]);
        let code = band::type_code(result.cell_type).unwrap_or(GDT_Byte);
        let mut warp = |drawn: Window| {
            let [[column, row, width, height], [left, top, columns, rows]] = [tile, drawn]
                .map(|it| [it.column, it.row, it.size.width, it.size.height].map(|it| it as c_int));
            let cells = cells.as_mut_ptr().cast();
            // SAFETY: the buffer holds the tile in each band, and the other window is in the original.
            status(unsafe {
                gdal_sys::GDALWarpRegionToBuffer(
                    self.operation,
                    column,
                    row,
                    width,
                    height,
                    cells,
                    code,
                    left,
                    top,
                    columns,
                    rows,
                )
            })
        };
        // PROJ complains of each place that it cannot express, which merely gets no value.
        let outcome = drawn.map_or(Ok(()), |drawn| quietly(|| warp(drawn)));
        lock(&feed.failure).take().map_or(Ok(()), Err)?;
        outcome.map_err(|cause| failure(&feed.original, cause))?;
        let ones = cells.split_off(len * result.cell_type.bytes());
        feed.flip_signs(&mut cells);
        let is_set = |one: &[u8]| u8::from(one.iter().any(|&byte| byte != 0));
        Ok([
            cells,
            if result.masked {
                ones.chunks(result.cell_type.bytes()).map(is_set).collect()
            } else {
                vec![1; len]
            },
        ])
    }
}

impl Drop for Warper {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { gdal_sys::GDALDestroyWarpOperation(self.operation) }
    }
}

fn algorithm(resampling: Resampling) -> GDALResampleAlg::Type {
    match resampling {
        Resampling::Nearest => GDALResampleAlg::GRA_NearestNeighbour,
        Resampling::Bilinear => GDALResampleAlg::GRA_Bilinear,
        Resampling::Cubic => GDALResampleAlg::GRA_Cubic,
        Resampling::Average => GDALResampleAlg::GRA_Average,
        Resampling::Mode => GDALResampleAlg::GRA_Mode,
    }
}

impl Feed {
    /// What is added to signed bytes for a GDAL that has only unsigned ones.
    fn bias(&self) -> u8 {
        if band::type_code(self.encoding.cell_type).is_none()
            && self.encoding.cell_type == CellType::Int8
        {
            128
        } else {
            0
        }
    }

    fn flip_signs(&self, cells: &mut [u8]) {
        let bias = self.bias();
        cells.iter_mut().for_each(|cell| *cell ^= bias);
    }

    /// As GDAL sees it.
    fn nodata(&self) -> Option<f64> {
        let result = result_encoding(self.encoding);
        Some(result.nodata.filter(|_| !result.masked)?.to_f64() + f64::from(self.bias()))
    }

    /// Gives every missing cell the nodata, and returns a mask.
    fn read(&self, window: Window, cells: &mut [u8]) -> Result<Vec<u8>> {
        let (encoding, mut mask) = (self.encoding, vec![u8::MAX; window.size.cells()]);
        let asked = if encoding.masked { mask.len() } else { 0 };
        self.original.read_stored(*lock(&self.band), window, cells, &mut mask[..asked])?;
        let (nodata, missing) =
            (encoding.missing_cells(), encoding.storage(Overflow::Error).missing);
        let mut is_exact = true;
        with_cell_type!(encoding.cell_type, T => for (bytes, mask) in cells.as_chunks_mut().0.iter_mut().zip(&mut mask) {
            let cell = T::from_ne_bytes(*bytes);
            let is_valid = (*mask != 0) & nodata.is_valid(cell);
            is_exact &= !is_valid | (T::from_f64(cell.to_f64()) == cell);
            (*bytes, *mask) = if is_valid { (*bytes, u8::MAX) } else { (missing.get::<T>().to_ne_bytes(), 0) };
        });
        self.flip_signs(cells);
        is_exact.then_some(mask).ok_or_else(|| {
            failure(&self.original, "it has integers beyond 2^53, which GDAL's warper would round")
        })
    }
}

/// Declares functions that GDAL calls for a window, whose cells have `$each` bytes.
macro_rules! read_functions {
    ($($name:ident($feed:ident, $window:pat, $bytes:ident: $each:expr) $body:block)*) => {$(
        /// # Safety
        /// `feed` is a live [`Feed`], the window is in its raster, and `cells` has room for that.
        unsafe extern "C" fn $name(feed: *mut c_void, column: c_int, row: c_int, width: c_int, height: c_int, cells: *mut c_void) -> CPLErr::Type {
            let window = Window { column: column as usize, row: row as usize, size: Size::new(width as usize, height as usize) };
            // SAFETY: by this function's contract.
            let ($feed, $window) = (unsafe { &*feed.cast::<Feed>() }, window);
            // SAFETY: likewise. GDAL has initialised the cells.
            let $bytes = unsafe { std::slice::from_raw_parts_mut(cells.cast::<u8>(), window.size.cells() * $each) };
            let outcome: Result<()> = $body;
            outcome.map_or_else(|error| { *lock(&$feed.failure) = Some(error); CPLErr::CE_Failure }, |()| CPLErr::CE_None)
        }
    )*};
}

read_functions! {
    read_cells(feed, window, cells: feed.encoding.cell_type.bytes()) {
        feed.read(window, cells).map(drop)
    }
    read_ones(feed, _, cells: feed.encoding.cell_type.bytes()) {
        with_cell_type!(feed.encoding.cell_type, T => cells.as_chunks_mut().0.fill(T::from_i128(1).to_ne_bytes()));
        Ok(())
    }
    read_mask(feed, window, mask: 1) {
        let mut cells = vec![0; mask.len() * feed.encoding.cell_type.bytes()];
        feed.read(window, &mut cells).map(|valid| mask.copy_from_slice(&valid))
    }
}
