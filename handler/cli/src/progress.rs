//! How a wait looks: a live summary on a terminal, a line for each change elsewhere, a table at the end.

use std::io::IsTerminal;
use std::time::Duration;

use console::{Term, measure_text_width};
use indicatif::{ProgressBar, ProgressStyle};

use crate::output::note;
use engine::{CheckReport, Clock, Report};
use model::input::duration::Span;
use model::{Verdict, count};

/// For the heading, the count of what is left out, and the prompt.
const SPARE_ROWS: usize = 3;

pub struct Progress {
    labels: Vec<String>,
    checks: Vec<Option<CheckReport>>,
    clock: Clock,
    /// `None` where there is no terminal to redraw.
    live: Option<ProgressBar>,
}

impl Progress {
    pub fn new<'a>(labels: impl Iterator<Item = &'a str>, clock: Clock) -> Self {
        let labels: Vec<String> = labels.map(str::to_owned).collect();
        let live = Some(ProgressBar::new_spinner()).filter(|live| !live.is_hidden());
        if let Some(live) = &live {
            // indicatif leaves the colour out under `NO_COLOR`.
            let style = ProgressStyle::with_template("{spinner:.yellow} {elapsed:>3} {msg}");
            live.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            live.enable_steady_tick(Duration::from_millis(120));
        }
        Self { checks: vec![None; labels.len()], labels, clock, live }
    }

    pub fn show(&mut self, index: usize, verdict: &Verdict, has_changed: bool) {
        let check = CheckReport::new(&self.labels[index], verdict);
        let Some(live) = &self.live else {
            if has_changed {
                note(&format!("{:>6}  {}", Span(self.clock.elapsed()).to_string(), row(&check)));
            }
            return;
        };
        self.checks[index] = Some(check);
        let ready = self.checks.iter().flatten().filter(|it| it.evidence.is_some()).count();
        let heading = format!("{ready} of {} ready", count(self.checks.len(), "check"));
        let rows = fitting(&Term::stderr(), self.checks.iter().flatten());
        live.set_message(format!("{heading}\n{}", rows.join("\n")));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.live.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// As many whole rows as the screen holds once it has wrapped them, those that are not ready first.
fn fitting<'a>(screen: &Term, checks: impl Iterator<Item = &'a CheckReport>) -> Vec<String> {
    let (height, width) = screen.size();
    let mut checks = Vec::from_iter(checks);
    checks.sort_by_key(|check| check.evidence);
    let (mut rows, mut used) = (Vec::new(), SPARE_ROWS);
    for text in checks.iter().map(|check| row(check)) {
        used += measure_text_width(&text).div_ceil(usize::from(width).max(1));
        if used > usize::from(height) && !rows.is_empty() {
            rows.push(format!(
                "and {} more; --output json has them all",
                checks.len() - rows.len()
            ));
            break;
        }
        rows.push(text);
    }
    rows
}

pub fn table(report: &Report, was_interrupted: bool) -> String {
    let waited = Span(Duration::from_secs(report.waited_seconds));
    let ending = match (report.ready, was_interrupted) {
        (true, _) => format!("Ready after {waited}: {}", report.evidence),
        (_, true) => format!("Interrupted after {waited}: not ready"),
        _ => format!("Not ready after {waited}"),
    };
    let rows = match std::io::stdout().is_terminal() {
        true => fitting(&Term::stdout(), report.checks.iter()),
        false => report.checks.iter().map(row).collect(),
    };
    let outputs = report.outputs.iter().filter(|_| report.ready);
    let outputs =
        outputs.map(|(name, value)| format!("output    {name}: {}", value.replace('\n', r"\n")));
    Vec::from_iter(rows.into_iter().chain(outputs).chain([ending])).join("\n")
}

fn row(check: &CheckReport) -> String {
    format!("{:<8}  {}: {}", state(check), check.check, check.detail)
}

fn state(check: &CheckReport) -> String {
    check.evidence.map_or(check.state.to_owned(), |evidence| evidence.to_string())
}
