//! Atomic accesses to global and shared memory.
//!
//! Each function has one contract: the address is aligned, alive, and in global or shared memory, and
//! whatever else reaches it meanwhile is atomic too, from a thread within the function's scope. `block` is
//! this block, `device` the GPU, and `system` also the host.
//!
//! Floats are added in whichever order the threads come, so the last bits of their sum vary from run to
//! run. In global memory, the GPU also takes a subnormal `f32` for zero.

use core::sync::atomic::Ordering;

use super::{Scope, Update, target};

/// Makes a relaxed access as strong as `ordering`.
#[inline(always)]
fn ordered<T>(ordering: Ordering, scope: Scope, access: impl FnOnce() -> T) -> T {
    match ordering {
        Ordering::Relaxed | Ordering::Acquire => {}
        Ordering::Release | Ordering::AcqRel => target::light_fence(scope),
        _ => target::fence(scope),
    }
    let seen = access();
    if !matches!(ordering, Ordering::Relaxed | Ordering::Release) {
        target::light_fence(scope);
    }
    seen
}

/// Defines the functions of one scope.
macro_rules! scoped {
    ($scope:ident = $Scope:ident) => {
        scoped!(@ $scope $Scope add Add(|value| value), "Adds": u32 i32 u64 i64 f32 f64);
        scoped!(@ $scope $Scope sub Add(|value: u32| value.wrapping_neg()), "Subtracts": u32);
        scoped!(@ $scope $Scope sub Add(|value: u64| value.wrapping_neg()), "Subtracts": u64);
        scoped!(@ $scope $Scope sub Add(|value: i32| value.wrapping_neg()), "Subtracts": i32);
        scoped!(@ $scope $Scope sub Add(|value: i64| value.wrapping_neg()), "Subtracts": i64);
        scoped!(@ $scope $Scope sub Add(core::ops::Neg::neg), "Subtracts": f32 f64);
        scoped!(@ $scope $Scope and And(|value| value), "ANDs with": u32 i32 u64 i64);
        scoped!(@ $scope $Scope or Or(|value| value), "ORs with": u32 i32 u64 i64);
        scoped!(@ $scope $Scope xor Xor(|value| value), "XORs with": u32 i32 u64 i64);
        scoped!(@ $scope $Scope min Min(|value| value), "Lowers to": u32 i32 u64 i64);
        scoped!(@ $scope $Scope max Max(|value| value), "Raises to": u32 i32 u64 i64);
        scoped!(@ $scope $Scope exch Exchange(|value| value), "Stores": u32 i32 u64 i64 f32 f64);
        scoped!(@ $scope $Scope swaps: u32 i32 u64 i64 f32 f64);
        scoped!(@ $scope $Scope words: 32 u32, 64 u64);
    };
    (@ $scope:ident $Scope:ident $name:ident $Update:ident($operand:expr), $verb:literal: $($T:ident)*) => {pastey::paste! {$(
        #[doc = concat!($verb, " `value`, and returns what was there.")]
        ///
        /// # Safety
        /// The [contract of atomics](super).
        #[inline(always)]
        pub unsafe fn [<atomic_fetch_ $name _ $T _ $scope>](address: *mut $T, ordering: Ordering, value: $T) -> $T {
            let operand: fn($T) -> $T = $operand;
            // SAFETY: the contract is the same.
            ordered(ordering, Scope::$Scope, || unsafe {
                target::update(address, Update::$Update, operand(value), Scope::$Scope)
            })
        }
    )*}};
    (@ $scope:ident $Scope:ident swaps: $($T:ident)*) => {pastey::paste! {$(
        /// Stores `new` if the bits of `current` are there, and returns what was there.
        ///
        /// # Safety
        /// The [contract of atomics](super).
        #[inline(always)]
        pub unsafe fn [<atomic_compare_and_swap_ $T _ $scope>](address: *mut $T, current: $T, new: $T, ordering: Ordering) -> $T {
            // SAFETY: the contract is the same.
            ordered(ordering, Scope::$Scope, || unsafe {
                target::compare_and_swap(address, current, new, Scope::$Scope)
            })
        }
    )*}};
    (@ $scope:ident $Scope:ident words: $($bits:literal $T:ident),*) => {pastey::paste! {$(
        /// Reads a word.
        ///
        /// # Safety
        /// The [contract of atomics](super).
        #[inline(always)]
        pub unsafe fn [<atomic_load_ $bits _ $scope>](address: *mut $T, ordering: Ordering) -> $T {
            // SAFETY: the contract is the same.
            unsafe {
                match ordering {
                    Ordering::Acquire => target::load_acquire(address, Scope::$Scope),
                    _ => ordered(ordering, Scope::$Scope, || target::load_atomic(address, Scope::$Scope)),
                }
            }
        }

        /// Writes a word.
        ///
        /// # Safety
        /// The [contract of atomics](super).
        #[inline(always)]
        pub unsafe fn [<atomic_store_ $bits _ $scope>](address: *mut $T, ordering: Ordering, value: $T) {
            // SAFETY: the contract is the same.
            unsafe { [<atomic_fetch_exch_ $T _ $scope>](address, ordering, value) };
        }
    )*}};
}

/// A function for each operation, type and scope, such as `atomic_fetch_add_u32_device`.
pub mod mid {
    use super::{Ordering, Scope, Update, ordered, target};

    scoped!(block = Block);
    scoped!(device = Device);
    scoped!(system = System);
}
