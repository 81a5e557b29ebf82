//! A kernel's run-time parameters.

use core::ops::Deref;
use core::str::FromStr;

use crate::Cell;

/// Declares a kernel's parameters: a struct with a default for each field, which the kernel takes by reference.
///
/// A field is a number, a `bool`, an array of numbers or a [`Table`](crate::Table). The command line sets the
/// public ones. A function named by `prepare` runs once on the host, before the kernel. It can refuse the values
/// with a reason, and work out the private fields.
///
/// ```
/// kernels_gpu::parameters! {
///     /// A straight line.
///     pub struct Stretch {
///         /// What becomes 1.
///         pub high: f32 = 255.0,
///         gain: f32 = 0.0,
///     }
///     prepare = invert;
/// }
///
/// fn invert(stretch: &mut Stretch) -> Result<(), &'static str> {
///     stretch.gain = 1.0 / stretch.high;
///     if stretch.high > 0.0 { Ok(()) } else { Err("high must be above 0") }
/// }
///
/// assert_eq!(Stretch::default().high, 255.0);
/// ```
#[macro_export]
macro_rules! parameters {
    (
        $(#[$attribute:meta])*
        $vis:vis struct $name:ident {
            $($(#[$($about:tt)*])* $field_vis:vis $field:ident: $type:ty = $default:expr),* $(,)?
        }
        $(prepare = $prepare:path;)?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        $vis struct $name {
            $($(#[$($about)*])* $field_vis $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        const _: () = assert!(align_of::<$name>() <= 8, "parameters are aligned to at most 8 bytes");

        // SAFETY: the layout is C's, and each field is a `Value` that is written in its place.
        unsafe impl $crate::safe::Parameters for $name {
            const FIELDS: &'static [$crate::safe::parameters::Field<Self>] = &[$(
                $crate::safe::parameters::Field {
                    name: stringify!($field),
                    about: concat!($($crate::doc_line!($($about)*)),*),
                    is_public: !stringify!($field_vis).is_empty(),
                    show: |parameters| &parameters.$field,
                    set: |parameters, text| {
                        $crate::safe::parameters::Value::parse(text).map(|value| parameters.$field = value)
                    },
                },
            )*];

            fn write(&self, bytes: &mut [u8]) {
                $($crate::safe::parameters::Value::write(&self.$field, &mut bytes[core::mem::offset_of!(Self, $field)..]);)*
            }

            $(fn prepare(&mut self) -> Result<(), &'static str> {
                $prepare(self)
            })?
        }
    };
}

/// # Safety
/// The type has one layout on both devices, holds no address, and is aligned to at most 8 bytes.
/// `write` turns as many zeros as it has bytes into a copy of it.
#[diagnostic::on_unimplemented(
    message = "a kernel takes only its parameters by reference, and `{Self}` is none",
    note = "declare them with `kernels_gpu::parameters!`, and take cells and neighbourhoods by value"
)]
pub unsafe trait Parameters: Copy + Default + Send + Sync + 'static {
    const FIELDS: &'static [Field<Self>];

    fn write(&self, bytes: &mut [u8]);

    fn prepare(&mut self) -> Result<(), &'static str> {
        Ok(())
    }
}

// SAFETY: it has no bytes.
unsafe impl Parameters for () {
    const FIELDS: &'static [Field<Self>] = &[];

    fn write(&self, _: &mut [u8]) {}
}

pub struct Field<P> {
    pub name: &'static str,
    pub about: &'static str,
    pub is_public: bool,
    pub show: fn(&P) -> &dyn core::fmt::Debug,
    /// Fails with what it expected.
    pub set: fn(&mut P, &str) -> Result<(), Expected>,
}

/// What a parameter's text should have been.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Truth,
    Number(crate::CellType),
    Exactly(usize),
    AtMost(usize),
}

/// # Safety
/// As [`Parameters`].
#[diagnostic::on_unimplemented(
    message = "a parameter cannot be `{Self}`",
    note = "it is a number such as `f32` or `u32`, a `bool`, an array of numbers, or a `Table`"
)]
pub unsafe trait Value: Sized {
    fn parse(text: &str) -> Result<Self, Expected>;
    fn write(&self, bytes: &mut [u8]);
}

// SAFETY: a number is its bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: Cell + FromStr> Value for T {
    fn parse(text: &str) -> Result<Self, Expected> {
        // A float that is too large parses as infinity.
        let is_meant = |number: &T| number.to_f64().is_finite() || !text.contains(char::is_numeric);
        text.trim().parse().ok().filter(is_meant).ok_or(Expected::Number(T::TYPE))
    }

    fn write(&self, bytes: &mut [u8]) {
        [*self].write(bytes);
    }
}

// SAFETY: a `bool` is one byte.
unsafe impl Value for bool {
    fn parse(text: &str) -> Result<Self, Expected> {
        text.trim().parse().map_err(|_| Expected::Truth)
    }

    fn write(&self, bytes: &mut [u8]) {
        bytes[0] = u8::from(*self);
    }
}

// SAFETY: an array of numbers is its bytes.
unsafe impl<T: Cell + FromStr, const N: usize> Value for [T; N] {
    fn parse(text: &str) -> Result<Self, Expected> {
        match text.split(',').count() == N {
            true => Table::<T, N>::parse(text).map(|table| table.numbers),
            false => Err(Expected::Exactly(N)),
        }
    }

    fn write(&self, bytes: &mut [u8]) {
        bytes[..size_of::<Self>()].copy_from_slice(bytemuck::cast_slice(self));
    }
}

/// A parameter that is a list of up to `N` numbers, written with commas. It dereferences to a slice.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table<T, const N: usize> {
    len: usize,
    numbers: [T; N],
}

impl<T: Cell, const N: usize> Table<T, N> {
    /// A copy of `numbers`. Panics if there are more than `N`.
    #[track_caller]
    pub fn new(numbers: &[T]) -> Self {
        let mut table = Self { len: numbers.len(), numbers: [T::zeroed(); N] };
        table.numbers[..numbers.len()].copy_from_slice(numbers);
        table
    }
}

impl<T, const N: usize> Deref for Table<T, N> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.numbers[..self.len.min(N)]
    }
}

impl<T: Cell, const N: usize> core::fmt::Debug for Table<T, N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.deref().fmt(f)
    }
}

// SAFETY: the numbers follow the length without a gap, since none is aligned to more than it.
unsafe impl<T: Cell + FromStr, const N: usize> Value for Table<T, N> {
    fn parse(text: &str) -> Result<Self, Expected> {
        let mut table = Self::new(&[]);
        for number in text.split(',').filter(|_| !text.is_empty()) {
            *table.numbers.get_mut(table.len).ok_or(Expected::AtMost(N))? = T::parse(number)?;
            table.len += 1;
        }
        Ok(table)
    }

    fn write(&self, bytes: &mut [u8]) {
        (self.len as u64).write(bytes);
        self.numbers.write(&mut bytes[size_of::<usize>()..]);
    }
}
