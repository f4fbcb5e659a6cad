//! What the gate can see and do with each access that a user can give it.

pub mod choice;
pub mod least_privilege;
mod read_only;
mod table;
mod without_watch;
