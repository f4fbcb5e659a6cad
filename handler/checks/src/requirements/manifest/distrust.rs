//! One acceptance is not enough once an object has been refused.

/// What it takes to believe that an object which was refused is now admitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Distrust {
    #[default]
    None,
    /// One API server's cache may be behind.
    EveryServer,
    /// One of a webhook's Pods may be, or it fails now and then.
    LongRun,
}

/// What an object's earlier dry runs came to.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub was_admitted: bool,
    pub distrust: Distrust,
}
