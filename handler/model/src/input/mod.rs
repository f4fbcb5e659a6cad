//! Text as people write it, turned into values that the rest of the gate can trust.

pub mod cel;
pub mod duration;
pub mod jsonpath;
pub mod manifest;
pub mod names;
pub mod text;
pub mod weight;

/// Makes a type that has `FromStr` a string in serde and in the JSON Schema.
#[macro_export]
macro_rules! written_as_text {
    ($type:ty, $($schema:tt)+) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($($schema)+)
            }
        }
    };
}
pub use written_as_text;

/// A user's text inside an error message: quoted, escaped and short.
pub fn quote(text: &str) -> String {
    format!("{:?}", crate::redact::truncate(text, 80))
}

/// A key with case, `_` and `-` taken out, so that all its spellings compare equal.
pub fn fold(key: &str) -> String {
    key.trim().chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}
