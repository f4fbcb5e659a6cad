//! Two ways to ask less of a service: share an answer, and space the questions.

mod latest;
mod rate;

pub use latest::Latest;
pub use rate::Rate;
