//! kubectl's dialect, translated to RFC 9535 within limits.

use std::fmt;

/// The parser backtracks, so its time grows exponentially with brackets inside brackets.
const MAX_NESTING: usize = 4;
const MAX_DESCENTS: usize = 3;
/// Each union multiplies what the ones before it found.
const MAX_COMBINATIONS: usize = 256;

/// Stands for the parenthesis that opens a function's arguments.
const CALL: char = 'f';

pub enum Refusal {
    Malformed,
    Nesting,
    /// These make the parser backtrack the most.
    NestedCall,
    Descents,
    Combinations,
    /// One match can take seconds, and cannot be interrupted.
    Regex,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed => {
                let example = r#"{.status.conditions[?(@.type=="Ready")].status}"#;
                write!(f, "is not one JSONPath expression, such as {example}")
            }
            Self::Nesting => write!(f, "nests brackets deeper than the limit of {MAX_NESTING}"),
            Self::NestedCall => f.write_str("nests functions deeper than the limit of 1"),
            Self::Descents => write!(f, "has more than the limit of {MAX_DESCENTS} descents (..)"),
            Self::Combinations => {
                write!(
                    f,
                    "has unions that multiply beyond the limit of {MAX_COMBINATIONS} combinations"
                )
            }
            Self::Regex => f.write_str(
                "uses match() or search(), which kubectl's dialect lacks; compare with == instead",
            ),
        }
    }
}

/// Turns each `.name` into `['name']`, since kubectl's names may hold `-`, `/` and `\.`.
pub fn translate(kubectl: &str) -> Result<String, Refusal> {
    let path = unwrap(unwrap(kubectl, '\'', '\''), '{', '}');
    let path = path.strip_prefix('$').unwrap_or(path);
    let path = if path.starts_with(['.', '[']) { path.to_owned() } else { format!(".{path}") };

    let mut standard = String::from("$");
    let mut chars = path.chars().peekable();
    // Each bracket that is open, with the number of items in it so far.
    let mut open: Vec<(char, usize)> = Vec::new();
    let (mut descents, mut combinations) = (0, 1);
    while let Some(next) = chars.next() {
        match next {
            '\'' | '"' => {
                let mut literal = String::new();
                loop {
                    match chars.next().ok_or(Refusal::Malformed)? {
                        '\\' => literal.push(chars.next().ok_or(Refusal::Malformed)?),
                        end if end == next => break,
                        other => literal.push(other),
                    }
                }
                standard.push_str(&quoted(&literal));
            }
            '.' if standard.ends_with(|c: char| c.is_ascii_digit()) => standard.push('.'),
            '.' => {
                if chars.next_if_eq(&'.').is_some() {
                    descents += 1;
                    if descents > MAX_DESCENTS {
                        return Err(Refusal::Descents);
                    }
                    standard.push_str("..");
                }
                let mut name = String::new();
                while let Some(c) = chars.next_if(|c| !" .[](){}=!<>,&|".contains(*c)) {
                    name.push(if c == '\\' { chars.next().ok_or(Refusal::Malformed)? } else { c });
                }
                match name.as_str() {
                    "" if chars.peek() == Some(&'[') => {}
                    "" => return Err(Refusal::Malformed),
                    "*" => standard.push_str("[*]"),
                    _ => standard.push_str(&format!("[{}]", quoted(&name))),
                }
            }
            '[' | '(' if open.len() == MAX_NESTING => return Err(Refusal::Nesting),
            '(' if standard.ends_with("match") || standard.ends_with("search") => {
                return Err(Refusal::Regex);
            }
            '(' if standard.ends_with(char::is_alphabetic) => {
                if open.iter().any(|(bracket, _)| *bracket == CALL) {
                    return Err(Refusal::NestedCall);
                }
                open.push((CALL, 1));
                standard.push(next);
            }
            '[' | '(' => {
                open.push((next, 1));
                standard.push(next);
            }
            ',' => {
                open.last_mut().ok_or(Refusal::Malformed)?.1 += 1;
                standard.push(next);
            }
            ']' | ')' => {
                if let ('[', items) = open.pop().ok_or(Refusal::Malformed)? {
                    combinations *= items;
                }
                if combinations > MAX_COMBINATIONS {
                    return Err(Refusal::Combinations);
                }
                standard.push(next);
            }
            _ => standard.push(next),
        }
    }
    Ok(standard)
}

fn unwrap(text: &str, open: char, close: char) -> &str {
    let text = text.trim();
    text.strip_prefix(open).and_then(|inner| inner.strip_suffix(close)).unwrap_or(text).trim()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
