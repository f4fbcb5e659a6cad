//! Processes and files that cannot outlive this program, however it ends.
//!
//! Each has a watchdog: a shell that reads a pipe whose other end only this program holds. The pipe closes on a drop,
//! an exit, Ctrl-C or SIGKILL alike, and the shell cleans up.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};

use super::background::runtime;

/// Runs `cleanup` once the returned child is dropped. It leads a new process group, out of Ctrl-C's reach.
fn watchdog(cleanup: &str, argument: &OsStr) -> Result<Child> {
    let _runtime = runtime().enter();
    Command::new("/bin/sh")
        .args(["-c", &format!("read -r _; {cleanup}"), "watchdog"])
        .arg(argument)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("starting a watchdog")
}

/// A child that is killed, with its descendants, when this is dropped.
pub struct Process {
    pub child: Child,
    _watchdog: Child,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // The child joins the watchdog's group, so there is no moment at which it runs unwatched.
        let watchdog = watchdog("kill -s KILL 0", command.as_std().get_program())?;
        let group = watchdog.id().context("the watchdog ended early")?;
        let _runtime = runtime().enter();
        let child = command.process_group(group.try_into()?).spawn();
        let child = child
            .with_context(|| format!("starting {}", command.as_std().get_program().display()))?;
        Ok(Self { child, _watchdog: watchdog })
    }
}

/// A temporary folder that is removed when this is dropped.
pub struct Scratch {
    path: PathBuf,
    _watchdog: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let path = tempfile::Builder::new().prefix("eks-gate-").tempdir()?.keep();
        // The second try is for files that a dying server wrote during the first.
        let watchdog = watchdog(r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, path.as_os_str())?;
        Ok(Self { path, _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file here and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.path.join(name);
        std::fs::write(&file, contents).with_context(|| format!("writing {}", file.display()))?;
        Ok(file)
    }
}
