//! Every scenario, in one binary so that they share one control plane. Build the programs first:
//! `cargo build --workspace --all-targets`.

mod botocore;
mod staging;
mod stand_ins;

#[allow(unused, reason = "stories for any scenario file to call")]
mod races;
