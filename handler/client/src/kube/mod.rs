//! The Kubernetes API, as a client that can read, watch and dry-run and nothing else. It decides
//! nothing.

pub mod access;
mod aliases;
mod api;
mod cache;
mod census;
pub mod client;
mod clues;
mod connection;
mod definitions;
mod discovery;
mod error;
mod memory;
mod network;
mod objects;
mod path;
mod protocol;
mod read_only;
mod reader;
mod request;
mod response;
mod sharing;
mod source;
mod survey;
mod throttle;
pub mod transport;
mod watch;

pub use api::Api;
pub use cache::Cache;
pub use census::{Indistinct, Server, Servers};
pub use connection::Connection;
pub use error::Error;
pub use memory::Memory;
pub use path::Path;
pub use reader::{Dependency, Interest, Poll, Reader};
pub use request::{DryRun, Form};
pub use response::Proxied;
pub use source::{Source, Upkeep};
pub use watch::Selection;
