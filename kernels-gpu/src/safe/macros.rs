//! From a function to a kernel.

/// Makes a function into a kernel that writes rasters: a type named `Kernel`, so there is one in a module.
///
/// | An argument of type | Is |
/// |---|---|
/// | `f32`, `u16` or any other [`Cell`](crate::Cell) | The cell of the next input. Where it is missing, so is the result. |
/// | `Option<f32>` | The same, but the function is called where it is missing too |
/// | [`Around<f32, 3>`](crate::Around) | The cell and its neighbours |
/// | [`Place`](crate::Place) | Its column, row and size on the ground |
/// | `&P` | The [`parameters!`](crate::parameters!) |
///
/// It returns a cell, an `Option` of one, or a tuple of up to four for as many outputs. NaN is missing too.
///
/// ```
/// use kernels_gpu::{Around, Place};
///
/// kernels_gpu::cell_kernel! {
///     /// The rise for each metre along the row.
///     pub fn rise(height: Around<f32, 3>, place: Place) -> f32 {
///         (height.at(1, 0) - height.centre()) / place.cell_width()
///     }
/// }
///
/// assert_eq!(rise(Around::new(&[[0.0, 5.0, 25.0]; 3]), Place::new(0, 0, 10.0, 10.0)), 2.0);
/// ```
#[macro_export]
macro_rules! cell_kernel {
    ($($function:tt)*) => {
        $crate::safe_kernel!(cells, (); $($function)*);
    };
}

/// Makes a function into a kernel whose results are merged into one, as `Iterator::reduce` does.
///
/// It takes what that of a [`cell_kernel!`] does, but for neighbourhoods, and returns a number, a tuple,
/// or an `Option` of either. Missing cells and `None` are left out, but a result of NaN is merged like any other.
/// The order of merging is the same on both devices, but is not that of the cells.
///
/// ```
/// kernels_gpu::reduction_kernel! {
///     merge = |(sum, count), (more, others)| (sum + more, count + others);
///
///     /// The sum of the cells, and their number.
///     pub fn mean(cell: f32) -> (f64, u64) {
///         (cell.into(), 1)
///     }
/// }
/// ```
#[macro_export]
macro_rules! reduction_kernel {
    (merge = $merge:expr; $(#[$($attribute:tt)*])* $vis:vis fn $name:ident $arguments:tt -> $result:ty $body:block) => {
        $crate::safe_kernel!(reduction, Option<$crate::safe::reduction::Value<Kernel>>; $(#[$($attribute)*])* $vis fn $name $arguments -> $result $body);

        impl $crate::safe::reduction::Reduction for Kernel {
            #[inline(always)]
            fn merge(earlier: $crate::safe::reduction::Value<Self>, later: $crate::safe::reduction::Value<Self>) -> $crate::safe::reduction::Value<Self> {
                type Value = $crate::safe::reduction::Value<Kernel>;
                let merge: fn(Value, Value) -> Value = $merge;
                merge(earlier, later)
            }
        }
    };
    ($($other:tt)*) => {
        compile_error!("a reduction is `merge = |a, b| ...;` and then one function");
    };
}

/// Makes a function that returns a [`Bin`](crate::Bin) into a kernel that counts the cells in each.
///
/// It takes what that of a [`reduction_kernel!`] does.
///
/// ```
/// kernels_gpu::histogram_kernel! {
///     /// The cells of each class.
///     pub fn classes(class: u8) -> kernels_gpu::Bin<256> {
///         kernels_gpu::Bin::new(class.into())
///     }
/// }
/// ```
#[macro_export]
macro_rules! histogram_kernel {
    ($($function:tt)*) => {
        $crate::safe_kernel!(histogram, $crate::safe::histogram::Counts; $($function)*);
    };
}

/// The text of an attribute that is documentation.
#[doc(hidden)]
#[macro_export]
macro_rules! doc_line {
    (doc = $text:expr) => {
        concat!($text, "\n")
    };
    ($($other:tt)*) => {
        ""
    };
}

/// Takes the arguments one by one into three lists: all names, those that are fetched, and the parameters.
#[doc(hidden)]
#[macro_export]
macro_rules! safe_kernel {
    ($kind:ident, $total:ty; $(#[$($attribute:tt)*])* $vis:vis fn $name:ident($($arguments:tt)*) -> $result:ty $body:block) => {
        $(#[$($attribute)*])*
        #[inline(always)]
        $vis fn $name($($arguments)*) -> $result $body

        $crate::safe_kernel!(
            @ ($kind, $total, $name, $result, concat!($($crate::doc_line!($($attribute)*)),*)) [] [] [] $($arguments)*
        );
    };
    (@ $head:tt $all:tt $fetched:tt $parameters:tt mut $($rest:tt)*) => {
        $crate::safe_kernel!(@ $head $all $fetched $parameters $($rest)*);
    };
    (@ $head:tt [$($all:tt)*] $fetched:tt [] $argument:ident: &$type:ty $(, $($rest:tt)*)?) => {
        $crate::safe_kernel!(@ $head [$($all)* $argument] $fetched [$argument: $type] $($($rest)*)?);
    };
    (@ $head:tt [$($all:tt)*] [$($fetched:tt)*] $parameters:tt $argument:ident: $type:ty $(, $($rest:tt)*)?) => {
        $crate::safe_kernel!(@ $head [$($all)* $argument] [$($fetched)* $argument: $type,] $parameters $($($rest)*)?);
    };
    (@ $head:tt $all:tt $fetched:tt []) => {
        $crate::safe_kernel!(@ $head $all $fetched [_none: ()]);
    };
    (
        @ ($kind:ident, $total:ty, $name:ident, $result:ty, $about:expr)
        [$($all:ident)*] [$($argument:ident: $type:ty,)+] [$parameters:ident: $Parameters:ty]
    ) => {
        #[doc = concat!("The kernel of [`", stringify!($name), "()`].")]
        pub struct Kernel;

        // SAFETY: all three items list the same arguments, and count the inputs among them.
        #[allow(unused_assignments, reason = "no input follows the last")]
        unsafe impl $crate::safe::Function for Kernel {
            type Parameters = $Parameters;
            type Result = $result;
            const ARGUMENTS: &'static [$crate::safe::Named] = &[$($crate::safe::Named {
                name: stringify!($argument),
                input: <$type as $crate::safe::Argument>::INPUT,
            }),+];

            #[inline(always)]
            unsafe fn stage(stager: &mut impl $crate::safe::Stager) {
                let mut input = 0;
                $(
                    // SAFETY: the contract is the same.
                    unsafe { <$type as $crate::safe::Argument>::stage(stager, input) };
                    input += usize::from(<$type as $crate::safe::Argument>::INPUT.is_some());
                )+
            }

            #[inline(always)]
            unsafe fn call(cursor: &impl $crate::safe::Cursor, parameters: &$Parameters) -> Option<$result> {
                let (function, mut input, mut is_there) = ($name, 0, true);
                let $parameters = parameters;
                $(
                    // SAFETY: the contract is the same.
                    let ($argument, is_valid) = unsafe { <$type as $crate::safe::Argument>::fetch(cursor, input) };
                    input += usize::from(<$type as $crate::safe::Argument>::INPUT.is_some());
                    is_there &= is_valid;
                )+
                if is_there { Some(function($($all),*)) } else { None }
            }
        }

        const _: () = {
            $crate::kernel!(const KERNEL_ENTRY = $name($crate::safe::Launch) => $crate::safe::$kind::on_gpu::<Kernel>;);
            // Evaluating it here checks the kernel's limits in either build.
            const KERNEL_SIGNATURE: $crate::safe::Signature = $crate::safe::$kind::signature::<Kernel>($about, KERNEL_ENTRY);
            let _ = KERNEL_SIGNATURE;

            // SAFETY: the module of this kind keeps the contract on both devices.
            #[cfg(not(target_os = "cuda"))]
            unsafe impl $crate::SafeKernel for Kernel {
                type Parameters = $Parameters;
                type Total = $total;
                const SIGNATURE: $crate::safe::Signature = KERNEL_SIGNATURE;

                #[inline(always)]
                unsafe fn on_cpu(launch: &$crate::safe::Launch, tile: usize, scratch: &mut [u64]) {
                    // SAFETY: the contract is the same.
                    unsafe { $crate::safe::$kind::on_cpu::<Self>(launch, tile, scratch) }
                }

                fn merge(earlier: &mut [u64], later: &[u64]) {
                    $crate::safe::$kind::merge::<Self>(earlier, later)
                }

                fn total(words: &[u64]) -> $total {
                    $crate::safe::$kind::total::<Self>(words)
                }
            }
        };
    };
    (@ $($rest:tt)*) => {
        compile_error!("a kernel's arguments have plain names; it takes at least one cell or neighbourhood, by value, and only its parameters by reference");
    };
    ($($other:tt)*) => {
        compile_error!("a kernel is one function with a result and no generics; put another in a module of its own");
    };
}
