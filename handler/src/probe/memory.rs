//! What one check has learned in earlier looks.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::time::Instant;

use super::glance::{Glance, Sign, Standing};
use super::search::Probe;
use super::sweep::Sweeps;
use crate::cluster::Api;
use crate::model::{Finding, Look};

#[derive(Default)]
pub struct Memory {
    pub sweeps: Sweeps,
    /// The probe that reached each route, so that the search for one is not repeated.
    pub(super) probes: RefCell<HashMap<String, Rc<Probe>>>,
    sign: RefCell<Option<Sign>>,
    standing: RefCell<Option<Standing>>,
    unanswered: RefCell<Option<Finding>>,
}

impl Memory {
    /// For a wait that began in another invocation, where anything may have flapped.
    pub fn wary() -> Self {
        Self { sweeps: Sweeps::wary(), ..Self::default() }
    }

    /// Runs `look`, unless a glance shows that the last one's finding still stands.
    pub async fn look(&self, api: &Api, look: impl Future<Output = Look>) -> Look {
        if let Some(standing) = self.standing.take() {
            match standing.glance(api).await {
                Glance::Same => {
                    let finding = standing.finding.clone();
                    self.standing.replace(Some(standing));
                    return Err(finding);
                }
                // Where results have been mixed, one good answer is no news.
                Glance::Changed if !self.sweeps.is_wary() => api.pace.limit(false),
                Glance::Changed | Glance::Stale => {}
            }
        }
        let began = Instant::now();
        let look = self.sweeps.settle(look.await);
        if let (Some(sign), Err(finding)) = (self.sign.take(), &look)
            && !finding.cause.is_blindness()
        {
            self.standing.replace(Some(Standing::new(sign, finding.clone(), began.elapsed())));
        }
        look
    }

    /// Says how to tell, with one request, that the look now failing would fail again.
    pub fn note(&self, sign: Sign) {
        self.sign.replace(Some(sign));
    }

    /// Waits for `answer`. Should the gate's time end first, `silence` is what it had seen.
    pub(super) async fn awaiting<T>(&self, silence: Finding, answer: impl Future<Output = T>) -> T {
        self.unanswered.replace(Some(silence));
        let answer = answer.await;
        self.unanswered.take();
        answer
    }

    pub fn unanswered(&self) -> Option<Finding> {
        self.unanswered.borrow().clone()
    }
}
