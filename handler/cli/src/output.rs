//! What a command prints, and its exit status.

use std::io::Write;

use model::redact::escape_controls;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Ready = 0,
    NotReady = 1,
    BadInput = 2,
    Interrupted = 130,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Prints a command's whole result. A reader that stops early, as `head` does, is no failure.
pub fn finish(text: &str) -> Exit {
    match writeln!(std::io::stdout(), "{}", escape_controls(text)) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            note(&format!("error: cannot write the result: {error}"));
            Exit::NotReady
        }
        _ => Exit::Ready,
    }
}

/// A line on standard error, which leaves standard output to the result.
pub fn note(text: &str) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(std::io::stderr(), "{}", escape_controls(text));
}
