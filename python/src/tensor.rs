//! Arrays of other libraries, lent by DLPack.

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDeviceType};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use rasterkern::arrays::{Band, Meaning, Target};
use rasterkern::{CellType, Device, Result, Size, View, ViewMut};

use crate::call::Site;
use crate::options::Value;

/// An array, which its library keeps alive for as long as this lives.
pub struct Tensor {
    _owner: ImportedDlpack,
    gpu: Option<usize>,
    is_managed: bool,
    is_read_only: bool,
    address: usize,
    cell_type: CellType,
    /// The length and stride, in cells, of each dimension before the rows.
    leading: Vec<(usize, isize)>,
    size: Size,
    stride: usize,
}

// SAFETY: other threads only read the plain fields. The owner is touched when it is dropped, by the thread
// that made it, since this is not `Send`.
unsafe impl Sync for Tensor {}

impl<'py> FromPyObject<'_, 'py> for Tensor {
    type Error = PyErr;

    fn extract(capsule: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let refuse = |cause: &dyn ToString| PyBufferError::new_err(cause.to_string());
        let owner = from_dlpack(capsule, None, None)?;
        let tensor = owner.validate().map_err(|error| refuse(&error))?;
        let strides = tensor.strides_or_compact().map_err(|error| refuse(&error))?;
        let axes = tensor.shape().iter().zip(strides.iter());
        let mut leading =
            Vec::from_iter(axes.map(|(&len, &stride)| (len as usize, stride as isize)));
        let (width, step) = leading.pop().unwrap_or((1, 1));
        let (height, stride) =
            leading.pop().filter(|&(len, _)| len > 1).unwrap_or((1, width as isize));
        if (width > 1 && step != 1) || stride < width as isize || tensor.num_elements() == 0 {
            return Err(refuse(
                &"an array must have cells, side by side along rows that do not overlap",
            ));
        }
        let kind = tensor.device().device_type;
        let gpu = match kind {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => None,
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
                Some(tensor.device().device_id as usize)
            }
            _ => {
                return Err(PyTypeError::new_err(
                    "The array is neither on the CPU nor on an NVIDIA GPU; move it to one.",
                ));
            }
        };
        Ok(Self {
            gpu,
            is_managed: kind == DLDeviceType::CUDAMANAGED,
            is_read_only: owner.flags().contains(DlpackFlags::READ_ONLY),
            address: tensor.data_ptr().expose_provenance() + tensor.byte_offset() as usize,
            cell_type: cell_type(tensor.dtype())
                .ok_or_else(|| refuse(&"an array has a type that no cell has"))?,
            leading,
            size: Size::new(width, height),
            stride: stride as usize,
            _owner: owner,
        })
    }
}

fn cell_type(dtype: DLDataType) -> Option<CellType> {
    use CellType::*;
    let by_width = match dtype.code {
        DLDataTypeCode::UINT | DLDataTypeCode::BOOL => &[Byte, UInt16, UInt32, UInt64][..],
        DLDataTypeCode::INT => &[Int8, Int16, Int32, Int64],
        DLDataTypeCode::FLOAT => &[Float32, Float64],
        _ => &[],
    };
    by_width
        .iter()
        .copied()
        .find(|it| 8 * it.bytes() == usize::from(dtype.bits) && dtype.lanes == 1)
}

impl Tensor {
    pub fn size(&self) -> Size {
        self.size
    }

    /// How many rasters it has.
    pub fn planes(&self) -> usize {
        self.leading.iter().map(|&(len, _)| len).product()
    }

    /// The first byte of a raster, and its rows as bytes with their stride.
    fn plane(&self, site: &Site, mut index: usize) -> (*mut u8, Size, usize) {
        assert!(
            self.gpu == site.gpu || (self.is_managed && site.gpu.is_some()),
            "an array is on another device"
        );
        let (bytes, mut offset) = (self.cell_type.bytes(), 0);
        for &(len, stride) in self.leading.iter().rev() {
            offset += (index % len) as isize * stride;
            index /= len;
        }
        let first = self.address.wrapping_add_signed(offset * bytes as isize);
        assert!(first.is_multiple_of(bytes), "an array is not aligned");
        (
            std::ptr::with_exposed_provenance_mut(first),
            Size::new(self.size.width * bytes, self.size.height),
            self.stride * bytes,
        )
    }

    fn view(&self, site: &Site, index: usize) -> Result<View<'_, u8>> {
        let ((first, size, stride), device): (_, &Device) = (self.plane(site, index), &site.home);
        // SAFETY: DLPack vouches for the rows, and for their order with the stream. As with any extension
        // that releases the GIL, the program must not write to an array during a call.
        unsafe { View::from_raw(device, size, stride, first) }
    }

    /// A raster to write. Indices beyond the last start again.
    ///
    /// # Safety
    /// The array is the package's own new one, and no other target of it is alive.
    pub unsafe fn target(&self, site: &Site, index: usize) -> Result<Target<'_>> {
        assert!(!self.is_read_only, "a result is read-only");
        let (first, size, stride) = self.plane(site, index);
        // SAFETY: as in `view`, and by this function's contract.
        let bytes = unsafe { ViewMut::from_raw(&site.home, size, stride, first) }?;
        Ok(Target { bytes, cell_type: self.cell_type })
    }
}

/// An array to read: its cells, which are valid, and its nodata, scale and offset.
#[derive(FromPyObject)]
pub struct Source(pub Tensor, Option<Tensor>, Option<Value>, f64, f64);

impl Source {
    /// Indices beyond the last raster start again.
    pub fn band(&self, site: &Site, index: usize) -> Result<Band<'_>> {
        let Self(cells, valid, nodata, scale, offset) = self;
        assert!(
            valid
                .as_ref()
                .is_none_or(|valid| valid.size == cells.size && valid.cell_type == CellType::Byte)
        );
        let meaning = Meaning {
            cell_type: cells.cell_type,
            nodata: nodata.map(|it| it.0),
            scale: *scale,
            offset: *offset,
            is_masked: valid.is_some(),
        };
        let valid = valid.as_ref().map(|valid| valid.view(site, index)).transpose()?;
        Ok(Band { bytes: cells.view(site, index)?, valid, meaning })
    }
}

/// That raster of a source, if there is one.
pub fn band_of<'a>(
    source: &'a Option<Source>,
    site: &Site,
    index: usize,
) -> Result<Option<Band<'a>>> {
    source.as_ref().map(|it| it.band(site, index)).transpose()
}
