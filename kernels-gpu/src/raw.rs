//! Kernels that every thread of a launch runs, as in CUDA C.

use crate::Kernel;

/// A kernel that takes one `P`. [`raw_kernel!`](crate::raw_kernel!) makes it, and `rasterkern::Ptx` launches it.
pub struct RawKernel<P> {
    #[doc(hidden)]
    pub entry: Kernel<P>,
    #[doc(hidden)]
    pub body: unsafe fn(P),
}

/// Declares a [`RawKernel`], whose every thread calls an `unsafe fn(Params)`.
///
/// `Params` must be `#[repr(C)]`, which the GPU's build checks, and may take up to 4,096 bytes.
///
/// ```
/// use kernels_gpu::SpanMut;
/// use kernels_gpu::intrinsics::thread;
///
/// kernels_gpu::raw_kernel!(pub const COUNT = count(SpanMut<u32>) => body);
///
/// /// # Safety
/// /// The span is alive, and the launch has a thread for each element.
/// unsafe fn body(out: SpanMut<u32>) {
///     // SAFETY: each thread writes its own element.
///     unsafe { out.set(thread::index_1d(), thread::index_1d() as u32) }
/// }
/// ```
#[macro_export]
macro_rules! raw_kernel {
    ($(#[$doc:meta])* $vis:vis const $handle:ident = $entry:ident($params:ty) => $body:path $(;)?) => {
        $(#[$doc])*
        $vis const $handle: $crate::RawKernel<$params> = {
            assert!(size_of::<$params>() <= 4096, "a kernel's parameters take at most 4,096 bytes");
            $crate::kernel!(const ENTRY = $entry($params) => $body;);
            $crate::RawKernel { entry: ENTRY, body: $body }
        };
    };
}

/// The blocks and threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// Blocks along x, y and z: below 2³¹ along the first, and below 2¹⁶ along the others.
    pub grid: [u32; 3],
    /// Threads of a block along each: up to 1,024 in all, and up to 64 along z.
    pub block: [u32; 3],
    /// The bytes of each block's [`dynamic_shared_mem`](crate::intrinsics::shared::dynamic_shared_mem).
    pub shared_bytes: usize,
}

impl Shape {
    /// Blocks and threads in one, two or three dimensions, as in `Shape::new([64, 64], [16, 16])`.
    pub const fn new<const G: usize, const B: usize>(grid: [u32; G], block: [u32; B]) -> Self {
        Self { grid: padded(grid), block: padded(block), shared_bytes: 0 }
    }

    /// The same, with so many bytes of dynamic shared memory.
    pub const fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    #[doc(hidden)]
    pub fn blocks(self) -> u64 {
        product(self.grid)
    }

    #[doc(hidden)]
    pub fn threads(self) -> u64 {
        product(self.block)
    }

    /// Whether it keeps to the limits that all GPUs have.
    #[doc(hidden)]
    pub fn is_launchable(self) -> bool {
        let Self { grid: [x, y, z], block: [.., layers], .. } = self;
        x < 1 << 31 && y.max(z) < 1 << 16 && layers <= 64 && (1..=1024).contains(&self.threads())
    }
}

fn product(sides: [u32; 3]) -> u64 {
    sides.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

const fn padded<const N: usize>(sides: [u32; N]) -> [u32; 3] {
    const { assert!(N >= 1 && N <= 3, "a launch has one, two or three dimensions") };
    let mut all = [1; 3];
    all.split_at_mut(N).0.copy_from_slice(&sides);
    all
}
