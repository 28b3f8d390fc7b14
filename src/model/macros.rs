//! Macros that declare string enums, request types and response types.

/// An enum whose variants are serialized and stored as fixed strings.
pub trait StringEnum: Sized {
    fn as_str(&self) -> &str;
    /// Returns the variant whose string is `value`, or `None` if there is none.
    fn from_str(value: &str) -> Option<Self>;
}

/// Declares a fieldless enum that implements [`StringEnum`], `Display` and the serde traits.
macro_rules! string_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $value:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
        $(#[$meta])*
        $vis enum $name {
            $(
                #[allow(missing_docs, reason = "a variant is described by its string, and a doc comment would turn the schema's enum into a oneOf")]
                $(#[$variant_meta])*
                #[serde(rename = $value)]
                $variant,
            )+
        }

        impl $name {
            /// Returns its serialized string.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $value,)+
                }
            }
        }

        impl $crate::model::StringEnum for $name {
            fn as_str(&self) -> &str {
                $name::as_str(*self)
            }

            fn from_str(value: &str) -> Option<Self> {
                match value {
                    $($value => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str($name::as_str(*self))
            }
        }
    };
}
pub(crate) use string_enum;

/// Declares types that the server sends. Unknown fields are ignored, so an older client can read a newer server.
macro_rules! response_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
        $item
    )*};
}
pub(crate) use response_types;

/// Declares types that the server receives. An unknown field is rejected with an error that names it.
macro_rules! request_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}
pub(crate) use request_types;
