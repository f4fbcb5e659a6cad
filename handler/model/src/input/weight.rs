//! The memory that values would take, found without building them.
//!
//! A count of values or bytes would not do: `{"":0}` takes twenty times the memory of `123456`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::Tagged;

/// What a 256 MB function can spare.
const MAX_MEGABYTES: usize = 180;

// The sizes of serde_json's values on the heap. They are fixed so that a spec weighs the same
// everywhere.
pub const VALUE: usize = 32;
const MAP_NODE: usize = 640;
const FIELDS_IN_A_NODE: usize = 11;
/// A node that overflows is split in two.
const FIELDS_IN_A_SPLIT_NODE: usize = 6;

/// serde_json parses the text under this key as more JSON, which would go unweighed.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// The memory that is left for what is being read, in bytes.
pub struct Allowance(usize);

impl Allowance {
    pub fn take(&mut self, weight: usize) -> Result<(), String> {
        self.0 = self.0.checked_sub(weight).ok_or_else(|| {
            format!(
                "the input as a whole would take more than the limit of {MAX_MEGABYTES} MB of memory once read; split it up"
            )
        })?;
        Ok(())
    }

    /// A spec's own values count twice, since its checks copy them.
    pub fn take_for_spec(&mut self, weight: usize) -> Result<(), String> {
        self.take(weight.saturating_mul(2))
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_MEGABYTES << 20)
    }
}

/// Deserializes from anything, to the bytes that a `serde_json::Value` of it would hold.
pub struct Weight(pub usize);

/// As `Weight`, for YAML in which each tag becomes a map with one key.
pub struct TaggedWeight(pub usize);

pub fn of_list(items: &[usize]) -> usize {
    of_slots(items.len()) + items.iter().sum::<usize>()
}

fn of_slots(items: usize) -> usize {
    if items == 0 { 0 } else { allocation(items.next_power_of_two().max(4) * VALUE) }
}

fn of_text(text: &str) -> usize {
    if text.is_empty() { 0 } else { allocation(text.len()) }
}

fn allocation(bytes: usize) -> usize {
    (bytes + 8).next_multiple_of(16).max(32)
}

impl<'de> Deserialize<'de> for Weight {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scale::<Self>(PhantomData)).map(Self)
    }
}

impl<'de> Deserialize<'de> for TaggedWeight {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Content(usize);

        impl<'de> Deserialize<'de> for Content {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any(Scale::<TaggedWeight>(PhantomData)).map(Self)
            }
        }

        let Tagged(Content(content), tag) = Tagged::deserialize(from)?;
        Ok(Self(content + tag.map_or(0, |tag| MAP_NODE + of_text(&tag))))
    }
}

impl From<Weight> for usize {
    fn from(weight: Weight) -> Self {
        weight.0
    }
}

impl From<TaggedWeight> for usize {
    fn from(weight: TaggedWeight) -> Self {
        weight.0
    }
}

/// Weighs a value, and what is inside it as `Inner`.
struct Scale<Inner>(PhantomData<Inner>);

macro_rules! weightless {
    ($($method:ident($($type:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $type)?) -> Result<usize, E> {
            Ok(0)
        }
    )*};
}

impl<'de, Inner: Deserialize<'de> + Into<usize>> de::Visitor<'de> for Scale<Inner> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    weightless!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    weightless!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<usize, E> {
        Ok(of_text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<usize, A::Error> {
        let (mut count, mut weight) = (0, 0);
        while let Some(item) = items.next_element::<Inner>()? {
            count += 1;
            weight += item.into();
        }
        Ok(weight + of_slots(count))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<usize, A::Error> {
        let (mut count, mut weight) = (0_usize, 0);
        while let Some((key, value)) = fields.next_entry::<String, Inner>()? {
            if key == RAW_VALUE_KEY {
                return Err(de::Error::custom(format!("the key {RAW_VALUE_KEY} is reserved")));
            }
            count += 1;
            weight += of_text(&key) + value.into();
        }
        let nodes = match count {
            0 => 0,
            1..=FIELDS_IN_A_NODE => 1,
            _ => count / FIELDS_IN_A_SPLIT_NODE + 1,
        };
        Ok(weight + nodes * MAP_NODE)
    }
}
