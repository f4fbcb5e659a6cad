//! Every scenario, in one binary so that they share one control plane. Build the programs first:
//! `cargo build --workspace --all-targets`.

mod authentication;
mod botocore;
mod cdk;
mod checks;
mod cli;
mod common;
mod compatibility;
mod conformance;
mod connections;
mod delete;
mod demo;
mod emulator;
mod enforcement;
mod faults;
mod freshness;
mod hand_over;
mod invocation;
mod leaks;
mod least_privilege;
mod limits;
mod load;
mod long_waits;
mod pod_identity;
mod probe_builder;
mod proxy;
mod races;
mod reaching;
mod reply;
mod rollback;
mod staging;
mod stand_ins;
mod templates;
mod terraform;
mod throttling;
mod webhook;
