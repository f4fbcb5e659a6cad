//! Starts work only while the machine has room for it, as `make -l` does.
//!
//! Most scenarios only wait, and a few take a whole core. No fixed number of them suits both kinds, or every machine.

use std::sync::LazyLock;

use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, System};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

/// In percent, of all cores together.
const BUSY: f32 = 90.0;

/// This many start however busy the machine is, so that someone else's load cannot stop the tests.
static ALWAYS: Semaphore = Semaphore::const_new(4);

/// Held by whoever is next in line, so that each start is felt before the next.
static METER: LazyLock<Mutex<System>> = LazyLock::new(Mutex::default);

/// Hold it until the work ends.
pub struct Slot {
    _permit: Option<SemaphorePermit<'static>>,
}

pub async fn wait_for_room() -> Slot {
    let mut meter = METER.lock().await;
    let has_room = async {
        meter.refresh_cpu_usage();
        loop {
            tokio::time::sleep(MINIMUM_CPU_UPDATE_INTERVAL).await;
            meter.refresh_cpu_usage();
            if meter.global_cpu_usage() < BUSY {
                return;
            }
        }
    };
    tokio::select! {
        permit = ALWAYS.acquire() => Slot { _permit: permit.ok() },
        () = has_room => Slot { _permit: None },
    }
}
