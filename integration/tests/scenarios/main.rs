//! Every scenario, in one binary so that they share one control plane. Build the programs first:
//! `cargo build --workspace --all-targets`.

mod staging;
