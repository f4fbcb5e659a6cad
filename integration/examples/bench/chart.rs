//! The results as an SVG. It has no background, and its colours stand out on white and on black.

use crate::results::{Bars, Lane, NO_RESULT, Outcome, Results};

const WIDTH: f64 = 880.0;
/// Where the labels end and the marks begin.
const LEFT: f64 = 235.0;
const ROW: f64 = 24.0;
const LONGEST_BAR: f64 = 530.0;
const INK: &str = "#768390";
const BLUE: &str = "#2f81f7";
const ORANGE: &str = "#db6d28";

pub fn draw(results: &Results) -> String {
    let mut canvas = Canvas::default();
    for findings in results.findings() {
        if !findings.lanes.is_empty() {
            canvas.races(&findings.lanes);
        }
        findings.bars.iter().for_each(|bars| canvas.bars(bars));
    }
    let (height, body) = (canvas.y, canvas.elements.join("\n"));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">
<title>eks-gate beside its peers</title>
{body}
</svg>
"#
    )
}

/// Drawn a row at a time, from the top.
#[derive(Default)]
struct Canvas {
    elements: Vec<String>,
    /// The middle of the current row.
    y: f64,
}

impl Canvas {
    fn races(&mut self, lanes: &[Lane]) {
        let column = |number: &u8| LEFT + ROW * (f64::from(*number) - 0.5);
        self.title("Did it wait out the race?");
        for (x, outcome, meaning) in [
            (430.0, Outcome::Waited(0.0), "waited"),
            (520.0, Outcome::Early, "opened early"),
            (650.0, Outcome::Absent, "nothing to wait on"),
            (800.0, Outcome::Failed, NO_RESULT),
        ] {
            self.mark(x, outcome);
            self.text(x + 15.0, "", meaning);
        }
        self.y += ROW + 4.0;
        for number in lanes[0].outcomes.keys() {
            self.text(
                column(number),
                r#"text-anchor="middle" font-size="11""#,
                &number.to_string(),
            );
        }
        for lane in lanes {
            self.row(&lane.tool);
            lane.outcomes.iter().for_each(|(number, outcome)| self.mark(column(number), *outcome));
            self.text(WIDTH - 12.0, r#"text-anchor="end" font-weight="bold""#, &lane.score());
        }
        self.y += ROW;
    }

    fn bars(&mut self, Bars { title, gate, peer }: &Bars) {
        self.title(&format!("{title} (median)"));
        let longest = gate.iter().map(|(_, seconds)| *seconds).fold(peer.1, f64::max);
        for ((label, seconds), colour) in gate.iter().map(|bar| (bar, BLUE)).chain([(peer, INK)]) {
            self.row(label);
            let length = LONGEST_BAR * seconds / longest;
            self.block(LEFT + 3.0, length, colour);
            self.text(LEFT + length + 11.0, "", &format!("{:.0} ms", 1000.0 * seconds));
        }
        self.y += ROW;
    }

    /// The shapes differ as well as the colours.
    fn mark(&mut self, x: f64, outcome: Outcome) {
        let y = self.y;
        let (path, colour) = match outcome {
            Outcome::Waited(_) => return self.block(x - 9.0, 18.0, BLUE),
            Outcome::Early => (format!("M{} {}l10 10m0 -10l-10 10", x - 5.0, y - 5.0), ORANGE),
            Outcome::Failed => (format!("M{} {}h10v10h-10z", x - 5.0, y - 5.0), ORANGE),
            Outcome::Absent => (format!("M{} {y}h6", x - 3.0), INK),
        };
        self.elements.push(format!(r#"<path d="{path}" stroke="{colour}" stroke-width="2"/>"#));
    }

    fn block(&mut self, x: f64, width: f64, colour: &str) {
        let y = self.y - 9.0;
        self.elements.push(format!(
            r#"<rect x="{x}" y="{y}" width="{width:.1}" height="18" rx="3" fill="{colour}"/>"#
        ));
    }

    fn title(&mut self, title: &str) {
        self.y += ROW;
        self.text(8.0, r#"font-size="16" font-weight="bold""#, title);
    }

    fn row(&mut self, label: &str) {
        self.y += ROW;
        self.text(LEFT - 8.0, r#"text-anchor="end""#, label);
    }

    fn text(&mut self, x: f64, attributes: &str, text: &str) {
        let (y, text) = (self.y + 4.5, text.replace('&', "&amp;").replace('<', "&lt;"));
        self.elements.push(format!(r#"<text x="{x:.1}" y="{y}" {attributes}>{text}</text>"#));
    }
}
