//! Kernel entries, and the typed names by which the host launches them.

use core::marker::PhantomData;

/// Names a kernel entry that takes one `P` by value. Made by [`kernel!`](crate::kernel!).
pub struct Kernel<P> {
    name: &'static str,
    mark: &'static str,
    parameters: PhantomData<fn(P)>,
}

impl<P> Kernel<P> {
    #[doc(hidden)]
    pub const fn new(name: &'static str, mark: &'static str, _body: unsafe fn(P)) -> Self {
        assert!(name.is_ascii(), "PTX needs a kernel's name to be ASCII");
        Self { name, mark, parameters: PhantomData }
    }

    /// The entry's name in the PTX.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// A comment that is in a PTX file only if its entry of that name is this kernel's.
    pub const fn mark(self) -> &'static str {
        self.mark
    }

    /// The same, for a PTX file that its caller vouches for.
    pub const fn unmarked(self) -> Self {
        Self { mark: "", ..self }
    }
}

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Kernel<P> {}

/// Declares a kernel entry, and a [`Kernel`] constant that ties its name to its parameter type.
///
/// `kernel!(pub const FOO = foo(Params) => body;)` makes every GPU thread of the entry `foo` call
/// `body`, an `unsafe fn(Params)`. `Params` must be `#[repr(C)]`. Whoever launches the kernel answers
/// for the contract of `body`.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel {
    ($($(#[$doc:meta])* $vis:vis const $handle:ident = $entry:ident($params:ty) => $body:expr;)+) => {$(
        $(#[$doc])*
        $vis const $handle: $crate::Kernel<$params> =
            $crate::Kernel::new(stringify!($entry), $crate::entry_mark!($entry, "::mark"), $body);

        #[allow(unexpected_cfgs, reason = "the PTX build sets it, for the crate that it compiles")]
        const _: () = {
            #[cfg(kernel_entries)]
            $crate::ptx_entry!($entry, $params, $body);
            $crate::emulated_entry!($entry, $params, $body);
        };
    )+};
}

#[doc(hidden)]
#[macro_export]
macro_rules! entry_mark {
    ($entry:ident $(, $inner:literal)?) => {
        concat!("// ", stringify!($entry), " is that of ", module_path!(), $($inner,)? ".")
    };
}

#[cfg(target_os = "cuda")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx, asm_experimental_arch)]
macro_rules! ptx_entry {
    ($entry:ident, $params:ty, $body:expr) => {
        // `global_asm!` cannot stand in a block.
        mod mark {
            core::arch::global_asm!($crate::entry_mark!($entry));
        }

        #[unsafe(export_name = stringify!($entry))]
        #[deny(improper_ctypes_definitions)]
        unsafe extern "ptx-kernel" fn entry_point(params: $params) {
            let run: unsafe fn($params) = $body;
            // SAFETY: the launcher upholds the body's contract.
            unsafe { run(params) }
        }
    };
}

#[cfg(feature = "emulate")]
#[doc(hidden)]
#[macro_export]
macro_rules! emulated_entry {
    ($entry:ident, $params:ty, $body:expr) => {
        #[unsafe(export_name = concat!("emulated_", stringify!($entry)))]
        static EXPORTED: $crate::intrinsics::emulated::Exported =
            $crate::intrinsics::emulated::Exported {
                entry: entry_point,
                parameter_bytes: size_of::<$params>(),
            };

        unsafe extern "C-unwind" fn entry_point(params: *const core::ffi::c_void) {
            let run: unsafe fn($params) = $body;
            // SAFETY: the launcher passes its parameters, and upholds the body's contract.
            unsafe { run(params.cast::<$params>().read()) }
        }
    };
}

#[cfg(not(feature = "emulate"))]
#[doc(hidden)]
#[macro_export]
macro_rules! emulated_entry {
    ($($unused:tt)*) => {};
}
