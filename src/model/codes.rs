/// Declares an enum whose variants are written, read and printed as fixed codes.
macro_rules! codes {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$($attribute:tt)*])* $variant:ident = $code:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $vis enum $name {
            $($(#[$($attribute)*])* #[serde(rename = $code)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$variant => $code),+
                }
            }

            /// The variant's doc comment, as one line. It is empty if there is none.
            pub fn doc(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($($crate::model::codes!(@doc $($attribute)*)),*).trim()),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.code())
            }
        }
    };
    (@doc doc = $line:literal) => { $line };
    (@doc $($other_attribute:tt)*) => { "" };
}

pub(crate) use codes;
