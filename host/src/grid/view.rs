//! A caller's memory, lent as a grid.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use kernels_gpu::SpanMut;

use super::check_len;
use crate::device::Buffer;
use crate::{Cell, CellType, Device, Error, Grid, Result, Size};

/// Cells in the caller's memory, to read. A `&View` goes wherever a `&Grid` does.
///
/// A view whose rows follow each other is never copied, if on a GPU it starts at a multiple of 16 bytes.
/// Any other is first packed on its GPU. The CPU reads any stride in place, but for slope, aspect, hillshade
/// and kernels of your own.
///
/// ```
/// use rasterkern::{Size, Sum, View, ViewMut};
///
/// let wide = [1, 2, 0, 3, 4, 0];
/// let left = View::strided(Size::new(2, 2), 3, &wide)?;
/// let mut sums = [0; 4];
/// Sum::new().grid(&left).constant(10).compute_into(&mut ViewMut::new(left.size(), &mut sums)?)?;
/// assert_eq!(sums, [11, 12, 13, 14]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub struct View<'a, T> {
    /// Only ever shared, so it is neither written nor moved out.
    grid: Grid<T>,
    lent: PhantomData<&'a [T]>,
}

/// Cells in the caller's memory, for the functions that end in `_into` to write.
///
/// A view that a [`View`] would read in place is written in place. For another, the result may be made
/// apart and copied in. What lies between the rows is never touched. After an error, the cells hold
/// any values.
pub struct ViewMut<'a, T> {
    /// Callers never get it mutably, which would let it outlive the memory.
    grid: Grid<T>,
    lent: PhantomData<&'a mut [T]>,
}

impl<'a, T: Cell> View<'a, T> {
    /// All of a slice, row after row, on the CPU.
    pub fn new(size: Size, cells: &'a [T]) -> Result<Self> {
        check_len(size, cells.len())?;
        Self::strided(size, size.width, cells)
    }

    /// Rows of a slice that start `stride` cells apart, on the CPU. The slice may end with the last row.
    pub fn strided(size: Size, stride: usize, cells: &'a [T]) -> Result<Self> {
        check_room::<T>(size, stride, cells.len())?;
        // SAFETY: the slice holds the rows, and stays borrowed.
        unsafe { Self::from_raw(&Device::cpu(), size, stride, cells.as_ptr()) }
    }

    /// Rows that start `stride` cells apart from `first` on, in the memory of any device.
    ///
    /// # Safety
    /// The rows are initialised, lie in one allocation on `device`, and are not written during `'a`. On
    /// a GPU that holds in the order of the device's stream, until the work queued on the view is done:
    /// see [`Device::gpu_on_stream`] and [`Device::synchronize`].
    pub unsafe fn from_raw(
        device: &Device,
        size: Size,
        stride: usize,
        first: *const T,
    ) -> Result<Self> {
        // SAFETY: by this function's contract, and a view is never written.
        let grid = unsafe { borrow(device, size, stride, first.cast_mut()) }?;
        Ok(Self { grid, lent: PhantomData })
    }
}

impl<'a, T: Cell> ViewMut<'a, T> {
    /// As [`View::new`].
    pub fn new(size: Size, cells: &'a mut [T]) -> Result<Self> {
        check_len(size, cells.len())?;
        Self::strided(size, size.width, cells)
    }

    /// As [`View::strided`].
    pub fn strided(size: Size, stride: usize, cells: &'a mut [T]) -> Result<Self> {
        check_room::<T>(size, stride, cells.len())?;
        // SAFETY: the slice holds the rows, and stays borrowed exclusively.
        unsafe { Self::from_raw(&Device::cpu(), size, stride, cells.as_mut_ptr()) }
    }

    /// As [`View::from_raw`].
    ///
    /// # Safety
    /// As [`View::from_raw`], and nothing else reads the rows meanwhile either.
    pub unsafe fn from_raw(
        device: &Device,
        size: Size,
        stride: usize,
        first: *mut T,
    ) -> Result<Self> {
        // SAFETY: by this function's contract.
        Ok(Self { grid: unsafe { borrow(device, size, stride, first) }?, lent: PhantomData })
    }

    /// Copies in a grid of this size, from any device.
    pub fn copy_from(&mut self, grid: &Grid<T>) -> Result<()> {
        self.grid.copy_from(grid)
    }

    /// As [`Grid::span_mut`].
    pub fn span_mut(&mut self) -> Result<SpanMut<T>> {
        self.grid.span_mut()
    }

    pub(crate) fn grid_mut(&mut self) -> &mut Grid<T> {
        &mut self.grid
    }

    /// As [`Grid::bytes`], to write.
    pub(crate) fn bytes_mut(&mut self) -> ViewMut<'_, u8> {
        let first = self.grid.cells.span_mut().as_ptr();
        // SAFETY: the cells stay borrowed exclusively.
        ViewMut { grid: unsafe { self.grid.lend_bytes(first) }, lent: PhantomData }
    }
}

impl<T: Cell> Grid<T> {
    /// This grid, for an operation to write again.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let (first, len) = (self.cells.span_mut().as_ptr(), self.cells.len());
        // SAFETY: the cells stay borrowed exclusively, and freeing them is queued behind any work.
        let cells = unsafe { Buffer::borrow(self.device(), first, len) };
        ViewMut { grid: Grid { size: self.size, stride: self.stride, cells }, lent: PhantomData }
    }

    /// The same memory, with a cell for each byte.
    pub(crate) fn bytes(&self) -> View<'_, u8> {
        let first = self.cells.span().as_ptr().cast_mut();
        // SAFETY: the cells stay borrowed, and a view is never written.
        View { grid: unsafe { self.lend_bytes(first) }, lent: PhantomData }
    }

    /// # Safety
    /// As [`Buffer::borrow`], and `first` is this grid's first cell.
    unsafe fn lend_bytes(&self, first: *mut T) -> Grid<u8> {
        let each = size_of::<T>();
        // SAFETY: by this function's contract.
        let cells = unsafe { Buffer::borrow(self.device(), first.cast(), self.cells.len() * each) };
        let size = Size::new(self.size.width * each, self.size.height);
        Grid { size, stride: self.stride * each, cells }
    }
}

impl Grid<u8> {
    /// Its size in cells of this type.
    pub(crate) fn size_as(&self, cell_type: CellType) -> Size {
        Size::new(self.size.width / cell_type.bytes(), self.size.height)
    }

    /// The reverse of [`bytes`](Self::bytes). Fails unless they are aligned.
    pub(crate) fn cast<T: Cell>(&self) -> Result<View<'_, T>> {
        let first = self.cells.span().as_ptr().cast_mut();
        // SAFETY: the cells stay borrowed, and a view is never written.
        Ok(View { grid: unsafe { self.lend(first) }?, lent: PhantomData })
    }

    /// Likewise, to write.
    pub(crate) fn cast_mut<T: Cell>(&mut self) -> Result<ViewMut<'_, T>> {
        let first = self.cells.span_mut().as_ptr();
        // SAFETY: the cells stay borrowed exclusively.
        Ok(ViewMut { grid: unsafe { self.lend(first) }?, lent: PhantomData })
    }

    /// # Safety
    /// As [`Buffer::borrow`], and `first` is this grid's first byte.
    unsafe fn lend<T: Cell>(&self, first: *mut u8) -> Result<Grid<T>> {
        assert!([self.size.width, self.stride].iter().all(|it| it.is_multiple_of(size_of::<T>())));
        let size = Size::new(self.size.width / size_of::<T>(), self.size.height);
        // SAFETY: by this function's contract.
        unsafe { borrow(self.device(), size, self.stride / size_of::<T>(), first.cast()) }
    }
}

/// The cells from the first of such a grid to its last.
fn extent<T>(size: Size, stride: usize) -> Result<usize> {
    check_len(size, size.cells())?;
    if stride < size.width {
        return Err(Error::argument("stride", stride, format!("a row has {} cells", size.width)));
    }
    let cells = stride.saturating_mul(size.height - 1).saturating_add(size.width);
    match cells.max(stride) <= isize::MAX as usize / size_of::<T>() {
        true => Ok(cells),
        false => {
            Err(Error::argument("stride", stride, format!("no memory holds {size} such cells")))
        }
    }
}

fn check_room<T>(size: Size, stride: usize, len: usize) -> Result<()> {
    match extent::<T>(size, stride)? {
        needed if needed <= len => Ok(()),
        needed => {
            let remedy = format!("a grid of {size} at a stride of {stride} takes {needed} cells");
            Err(Error::argument("slice's length", len, remedy))
        }
    }
}

/// # Safety
/// As [`Buffer::borrow`], for the rows.
unsafe fn borrow<T: Cell>(
    device: &Device,
    size: Size,
    stride: usize,
    first: *mut T,
) -> Result<Grid<T>> {
    let len = extent::<T>(size, stride)?;
    if first.is_null() || !first.is_aligned() {
        let remedy =
            format!("a {} lies at a multiple of {} bytes, above 0", T::TYPE, align_of::<T>());
        return Err(Error::argument("address", format!("{first:p}"), remedy));
    }
    // SAFETY: by this function's contract. A grid takes nothing from between its rows.
    Ok(Grid { size, stride, cells: unsafe { Buffer::borrow(device, first, len) } })
}

impl<T> Deref for View<'_, T> {
    type Target = Grid<T>;

    fn deref(&self) -> &Grid<T> {
        &self.grid
    }
}

impl<T> Deref for ViewMut<'_, T> {
    type Target = Grid<T>;

    fn deref(&self) -> &Grid<T> {
        &self.grid
    }
}

impl<T: Cell> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&self.grid).finish()
    }
}

impl<T: Cell> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.grid).finish()
    }
}
