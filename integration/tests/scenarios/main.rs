//! Every scenario, in one binary so that they share one control plane. Build the programs first:
//! `cargo build --workspace --all-targets`.

mod authentication;
mod botocore;
mod conformance;
mod demo;
mod emulator;
mod pod_identity;
mod probe_builder;
mod races;
mod reply;
mod staging;
mod stand_ins;
mod templates;
mod terraform;
mod webhook;
