//! A hold asks that a fact has stayed true, however many there are and whatever moves meanwhile.

mod churn;
mod relapses;
mod silent_watches;
