//! How a wait looks: live lines on a terminal, a line for each change elsewhere, a table at the end.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output::note;
use crate::engine::{CheckReport, Clock, Report};
use crate::input::duration::Span;
use crate::model::{Evidence, Verdict};

pub struct Progress {
    labels: Vec<String>,
    clock: Clock,
    /// Empty where there is no terminal to redraw.
    lines: Vec<ProgressBar>,
}

impl Progress {
    pub fn new<'a>(labels: impl Iterator<Item = &'a str>, clock: Clock) -> Self {
        let labels: Vec<String> = labels.map(str::to_owned).collect();
        let screen = MultiProgress::new();
        let is_live = std::io::stderr().is_terminal() && !screen.is_hidden();
        let line = |label: &String| {
            let line = screen.add(
                ProgressBar::new_spinner()
                    .with_style(style("{spinner}"))
                    .with_prefix(label.clone()),
            );
            line.enable_steady_tick(Duration::from_millis(120));
            line
        };
        let lines = labels.iter().filter(|_| is_live).map(line).collect();
        Self { labels, clock, lines }
    }

    pub fn show(&self, index: usize, verdict: &Verdict, has_changed: bool) {
        let check = CheckReport::new(&self.labels[index], verdict);
        if let Some(line) = self.lines.get(index) {
            line.set_style(style(match check.evidence {
                Some(Evidence::Proven) => "{spinner:.green}",
                Some(_) => "{spinner:.cyan}",
                None => "{spinner:.yellow}",
            }));
            line.set_message(format!("{}: {}", state(&check), check.detail));
        } else if has_changed {
            note(&format!("{:>6}  {}", Span(self.clock.elapsed()).to_string(), row(&check)));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.lines.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// indicatif leaves the colour out under `NO_COLOR`.
fn style(mark: &str) -> ProgressStyle {
    let style =
        ProgressStyle::with_template(&format!("{mark} {{elapsed:>3}} {{prefix}}  {{wide_msg}}"));
    style.unwrap_or_else(|_| ProgressStyle::default_spinner())
}

pub fn table(report: &Report, was_interrupted: bool) -> String {
    let waited = Span(Duration::from_secs(report.waited_seconds));
    let ending = match (report.ready, was_interrupted) {
        (true, _) => format!("Ready after {waited}: {}", report.evidence),
        (_, true) => format!("Interrupted after {waited}: not ready"),
        _ => format!("Not ready after {waited}"),
    };
    let outputs = report.outputs.iter().filter(|_| report.ready);
    let outputs =
        outputs.map(|(name, value)| format!("output    {name}: {}", value.escape_debug()));
    report.checks.iter().map(row).chain(outputs).chain([ending]).collect::<Vec<_>>().join("\n")
}

fn row(check: &CheckReport) -> String {
    format!("{:<8}  {}: {}", state(check), check.check, check.detail)
}

fn state(check: &CheckReport) -> String {
    check.evidence.map_or(check.state.to_owned(), |evidence| evidence.to_string())
}
