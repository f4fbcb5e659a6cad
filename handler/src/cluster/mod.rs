//! The Kubernetes API, as a client that can read and dry-run and nothing else. It decides nothing.

mod api;
mod connection;
mod definitions;
mod discovery;
mod pace;
mod path;
mod transport;
mod view;

pub use api::{Api, Form};
pub use connection::{Connection, DryRun};
pub use path::Path;
pub use view::{ApiService, View};
