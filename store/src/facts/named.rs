//! Enums that the file holds by name.

pub(crate) trait Named: Sized {
    fn from_name(name: &str) -> Option<Self>;
}

/// Defines an enum with a name for each variant.
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $kind:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$meta])*
        pub enum $kind {
            $($(#[$about])* $variant,)*
        }

        impl $kind {
            /// `variant as usize` is a variant's position here.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }

        impl $crate::facts::Named for $kind {
            fn from_name(name: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|variant| variant.name() == name)
            }
        }
    };
}
pub(super) use named_enum;
