//! Randomness that no test needs to repeat.

use std::hash::{BuildHasher, RandomState};

use rand::SeedableRng;
use rand::rngs::StdRng;

pub fn rng() -> StdRng {
    StdRng::seed_from_u64(RandomState::new().hash_one(()))
}
