//! A value through time.

/// Each value, with the second from which it holds. The first holds from the start.
#[derive(Clone, Debug)]
pub struct Script<T>(pub Vec<(f64, T)>);

impl<T> Script<T> {
    pub fn always(value: T) -> Self {
        Self(vec![(0.0, value)])
    }

    pub fn until(&self, now: f64) -> &[(f64, T)] {
        &self.0[..self.0.partition_point(|(from, _)| *from <= now).max(1)]
    }

    pub fn at(&self, now: f64) -> &T {
        &self.until(now).last().unwrap().1
    }

    /// Those that hold at some time from `start` to `end`.
    pub fn during(&self, start: f64, end: f64) -> &[(f64, T)] {
        &self.until(end)[self.until(start).len() - 1..]
    }

    pub fn last(&self) -> &(f64, T) {
        self.0.last().unwrap()
    }

    pub fn next_change(&self, now: f64) -> Option<f64> {
        self.0.get(self.until(now).len()).map(|(from, _)| *from)
    }
}
