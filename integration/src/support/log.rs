//! A program's output, which can be awaited while it grows.

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::background::runtime;
use super::wait::in_time;

#[derive(Clone, Default)]
pub struct Log(watch::Sender<String>);

impl Log {
    /// Appends what `source` gives, a line at a time, until it ends.
    pub(crate) fn follow(&self, source: impl AsyncRead + Send + Unpin + 'static) -> JoinHandle<()> {
        let log = self.0.clone();
        runtime().spawn(async move {
            let (mut source, mut line) = (BufReader::new(source), Vec::new());
            while matches!(source.read_until(b'\n', &mut line).await, Ok(1..)) {
                log.send_modify(|text| text.push_str(&String::from_utf8_lossy(&line)));
                line.clear();
            }
        })
    }

    pub fn text(&self) -> String {
        self.0.borrow().clone()
    }

    /// The lines that are JSON.
    pub fn records(&self) -> Vec<Value> {
        records(&self.0.borrow()).collect()
    }

    /// Waits until the whole text satisfies `test`.
    pub async fn wait_until(&self, what: &str, test: impl Fn(&str) -> bool) -> Result<()> {
        let mut changes = self.0.subscribe();
        let seen =
            in_time(what, async { changes.wait_for(|text| test(text)).await.map(drop) }).await;
        Ok(seen.with_context(|| format!("the output so far:\n{}", self.text()))??)
    }

    pub async fn wait_for(&self, phrase: &str) -> Result<()> {
        self.wait_until(&format!("{phrase:?}"), |text| text.contains(phrase)).await
    }
}

pub(crate) fn records(text: &str) -> impl Iterator<Item = Value> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok())
}
