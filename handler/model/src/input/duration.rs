//! Durations: `90`, `90s`, `1m30s` or `PT90S`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;

use super::{quote, written_as_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

written_as_text!(Span, {"type": ["string", "number"], "format": "eks-gate-duration"});

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => {
                let signed = text.trim().to_lowercase().parse::<SignedDuration>();
                signed.ok().and_then(|signed| signed.try_into().ok())
            }
        };
        parsed.map(Self).ok_or_else(|| {
            format!("{} is not a duration; write it as 90, 90s, 1m30s or PT90S", quote(text))
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs_f64().round() as u64;
        match (seconds / 60, seconds % 60) {
            (0, ..10) => write!(f, "{}s", (self.0.as_secs_f64() * 10.0).round() / 10.0),
            (0, seconds) => write!(f, "{seconds}s"),
            (minutes, 0) => write!(f, "{minutes}m"),
            (minutes, seconds) => write!(f, "{minutes}m{seconds}s"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_ninety_seconds() {
        for text in ["90", " 90.0 ", "90s", "90S", "1m30s", "1m 30s", "1.5m", "PT90S", "pt1m30s"] {
            assert_eq!(text.parse(), Ok(Span(Duration::from_secs(90))), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["-5", "-5s", "soon", "NaN", "inf", "1e99", "1,5", "P1Y"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn shown_as_people_say_it() {
        let shown = [0, 1_500, 45_200, 599_990, 90_000].map(|ms| Span(Duration::from_millis(ms)));
        assert_eq!(shown.map(|span| span.to_string()), ["0s", "1.5s", "45s", "10m", "1m30s"]);
    }
}
