//! An example of a raw kernel: a matrix product, in tiles that pass through shared memory.

use kernels_gpu::intrinsics::thread;
use kernels_gpu::math::Real;
use kernels_gpu::{Shape, Span, SpanMut, shared_array};

const TILE: usize = 16;

/// `c = a × b`, where `a` is `rows × inner` and `b` is `inner × columns`.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula names them")]
pub struct Product {
    pub a: Span<f32>,
    pub b: Span<f32>,
    pub c: SpanMut<f32>,
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
}

impl Product {
    /// A thread for each element of `c`.
    pub fn shape(&self) -> Shape {
        let tiles = [self.columns, self.rows].map(|len| len.div_ceil(TILE) as u32);
        Shape::new(tiles, [TILE as u32; 2])
    }
}

kernels_gpu::raw_kernel! {
    /// Multiplies two matrices.
    pub const MATMUL = matmul(Product) => body
}

/// # Safety
/// The spans hold their matrices, and the launch has [`Product::shape`].
unsafe fn body(Product { a, b, c, rows, inner, columns }: Product) {
    let (of_a, of_b) = (shared_array![f32; TILE * TILE], shared_array![f32; TILE * TILE]);
    let (x, y) = (thread::thread_idx_x() as usize, thread::thread_idx_y() as usize);
    let (column, row) = (thread::index_2d().x as usize, thread::index_2d().y as usize);
    let mut sum = 0.0;
    // SAFETY: indices are tested, no thread leaves early, and barriers part the writes from the reads.
    unsafe {
        for start in (0..inner).step_by(TILE) {
            let (in_a, in_b) =
                (row < rows && start + x < inner, column < columns && start + y < inner);
            of_a.set(y * TILE + x, if in_a { a.get(row * inner + start + x) } else { 0.0 });
            of_b.set(y * TILE + x, if in_b { b.get((start + y) * columns + column) } else { 0.0 });
            thread::sync_threads();
            for k in 0..TILE {
                sum = Real::mul_add(of_a.get(y * TILE + k), of_b.get(k * TILE + x), sum);
            }
            thread::sync_threads();
        }
        if row < rows && column < columns {
            c.set(row * columns + column, sum);
        }
    }
}
