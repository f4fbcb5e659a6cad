//! Starts work only while the machine has room for it, as `make -l` does.
//!
//! Most scenarios only wait, and a few take a whole core. No fixed number of them suits both kinds, or every machine.

use std::sync::LazyLock;

use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, System};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::background::Task;

/// In percent, of all cores together. After each measurement, one more starts for each of these that was not reached.
const BUSY: [f32; 3] = [95.0, 75.0, 55.0];

/// This many start however busy the machine is, so that someone else's load cannot stop the tests.
static ALWAYS: Semaphore = Semaphore::const_new(4);

static ROOM: Notify = Notify::const_new();
static METER: LazyLock<Task> = LazyLock::new(|| Task::spawn(announce_room()));

/// Hold it until the work ends.
pub struct Slot {
    _permit: Option<SemaphorePermit<'static>>,
}

pub async fn wait_for_room() -> Slot {
    LazyLock::force(&METER);
    tokio::select! {
        permit = ALWAYS.acquire() => Slot { _permit: permit.ok() },
        () = ROOM.notified() => Slot { _permit: None },
    }
}

async fn announce_room() {
    let mut meter = System::new();
    meter.refresh_cpu_usage();
    loop {
        tokio::time::sleep(MINIMUM_CPU_UPDATE_INTERVAL).await;
        meter.refresh_cpu_usage();
        for _ in BUSY.iter().filter(|busy| meter.global_cpu_usage() < **busy) {
            ROOM.notify_one();
        }
    }
}
