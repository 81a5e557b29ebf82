//! The files behind GDAL's names, which may lie inside an archive.

use std::ffi::{CStr, CString};
use std::io;
use std::path::{Path, PathBuf};

/// The files that make up a dataset, its main file first.
pub(super) fn file_list(dataset: &gdal::Dataset) -> Vec<PathBuf> {
    // SAFETY: GDAL returns null or a list of C strings, which is copied and then freed.
    unsafe {
        let list = gdal_sys::GDALGetFileList(dataset.c_dataset());
        let name = |index| {
            CStr::from_ptr(*list.offset(index as isize)).to_string_lossy().into_owned().into()
        };
        let files = (0..gdal_sys::CSLCount(list)).map(name).collect();
        gdal_sys::CSLDestroy(list);
        files
    }
}

/// A file that is open for reading through GDAL.
pub(super) struct VirtualFile(*mut gdal_sys::VSILFILE);

impl VirtualFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let name = CString::new(path.as_os_str().as_encoded_bytes())?;
        // SAFETY: both arguments are C strings.
        let file = unsafe { gdal_sys::VSIFOpenL(name.as_ptr(), c"rb".as_ptr()) };
        if file.is_null() { Err(io::Error::last_os_error()) } else { Ok(Self(file)) }
    }
}

impl io::Read for VirtualFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and that many bytes can be written.
        Ok(unsafe { gdal_sys::VSIFReadL(bytes.as_mut_ptr().cast(), 1, bytes.len(), self.0) })
    }
}

impl Drop for VirtualFile {
    fn drop(&mut self) {
        // SAFETY: the file is open, and is not used again.
        unsafe { gdal_sys::VSIFCloseL(self.0) };
    }
}
