//! A string that matches a schema's regular expression.

use std::ops::RangeInclusive;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

const TRIES: usize = 200;

/// `usual` if that fits, and otherwise a generated string. The same arguments give the same string.
pub fn matching(
    pattern: &str,
    usual: &str,
    length: RangeInclusive<usize>,
    nth: usize,
) -> Option<String> {
    let matcher = regex::Regex::new(pattern).ok()?;
    let fits = |candidate: &str| {
        length.contains(&candidate.chars().count()) && matcher.is_match(candidate)
    };
    if fits(usual) {
        return Some(usual.to_owned());
    }
    let plain = plain(regex_syntax::parse(pattern).ok()?);
    let mut random = StdRng::seed_from_u64(nth as u64);
    let shortest = u32::try_from(*length.start()).ok()?;
    [1, 4, shortest, shortest * 2].into_iter().find_map(|repeats| {
        let generator = rand_regex::Regex::with_hir(plain.clone(), repeats).ok()?;
        (0..TRIES).find_map(|_| {
            let candidate: String = random.sample(&generator);
            // A pattern with no anchor at its end can be met first and padded afterwards.
            let padded = format!("{candidate:x<width$}", width = length.start());
            [candidate, padded]
                .into_iter()
                .find(|candidate| !candidate.is_empty() && fits(candidate))
        })
    })
}

/// Drops anchors, which the generator refuses, and narrows classes to ASCII, which is all that
/// `\d` and `\w` mean to the API server.
fn plain(hir: Hir) -> Hir {
    match hir.into_kind() {
        HirKind::Empty | HirKind::Look(_) => Hir::empty(),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let preferences = [&[('0', '9'), ('a', 'z')][..], &[('A', 'Z')], &[(' ', '~')]];
            let narrowed = preferences.into_iter().find_map(|ranges| {
                let mut narrowed =
                    ClassUnicode::new(ranges.iter().map(|&(a, z)| ClassUnicodeRange::new(a, z)));
                narrowed.intersect(&class);
                (!narrowed.ranges().is_empty()).then_some(narrowed)
            });
            Hir::class(Class::Unicode(narrowed.unwrap_or(class)))
        }
        HirKind::Class(bytes) => Hir::class(bytes),
        HirKind::Repetition(repeated) => {
            Hir::repetition(Repetition { sub: Box::new(plain(*repeated.sub)), ..repeated })
        }
        HirKind::Capture(group) => plain(*group.sub),
        HirKind::Concat(parts) => Hir::concat(parts.into_iter().map(plain).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.into_iter().map(plain).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_from_real_crds_are_met_in_ascii() {
        for (pattern, length) in [
            (r"^arn:aws[a-z-]*:iam::\d{12}:role/.+$", 0..=2048),
            (r"^([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+$", 0..=20),
            (r"^(http|https)://[^\s]+$", 30..=40),
            (r"^$|^[A-Z]\w*$", 12..=12),
            (r"^sg-", 20..=20),
        ] {
            let found = matching(pattern, "probe", length.clone(), 0).unwrap();
            assert!(regex::Regex::new(pattern).unwrap().is_match(&found), "{pattern}: {found}");
            assert!(found.is_ascii() && length.contains(&found.len()), "{pattern}: {found}");
        }
    }
}
