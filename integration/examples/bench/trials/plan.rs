//! What happens in a trial, and the part of it that the seed decides.

use std::time::Duration;

use rand::Rng;

pub const REPLICAS: usize = 2;
pub const KINDS: [&str; 4] = ["Webhook", "Operator", "Manifest", "PodIdentity"];

#[derive(Clone, Copy, PartialEq)]
pub enum Story {
    Lags,
    Joins,
    Replaces,
    WatchDrops,
    BreaksUnseen,
}

impl Story {
    pub const ALL: [Self; 5] =
        [Self::Lags, Self::Joins, Self::Replaces, Self::WatchDrops, Self::BreaksUnseen];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lags => "one API server lags",
            Self::Joins => "a broken server joins during the default hold",
            Self::Replaces => "a broken server replaces the other during the default hold",
            Self::WatchDrops => "a rollout begins while the watches are down",
            Self::BreaksUnseen => "a webhook breaks with no event after it was proven",
        }
    }

    pub fn kinds(self) -> &'static [&'static str] {
        // The identity webhook has no rollout to watch.
        if self == Self::WatchDrops { &KINDS[..3] } else { &KINDS }
    }
}

pub struct Plan {
    pub story: Story,
    pub kind: &'static str,
    /// The API server that is broken last.
    pub laggard: usize,
    /// From the gate's first report until the story's turn.
    pub pause: Duration,
    /// From when the gate has met the fault until it is healed.
    pub lag: Duration,
}

impl Plan {
    pub fn draw(story: Story, kind: &'static str, rng: &mut impl Rng) -> Self {
        Self {
            story,
            kind,
            laggard: rng.random_range(0..REPLICAS),
            pause: Duration::from_millis(rng.random_range(0..500)),
            lag: Duration::from_millis(rng.random_range(0..1000)),
        }
    }

    /// The other API server.
    pub fn sound(&self) -> usize {
        (self.laggard + 1) % REPLICAS
    }
}
