//! Evaluates a parsed path, counting each step.
//!
//! jsonpath-rust's own evaluator cannot be stopped, and spells out the path of each value that it
//! passes, so that even `..name` takes gigabytes on an object with long keys.

use std::borrow::Cow;

use jsonpath_rust::parser::model::{
    Comparable, Comparison, Filter, FilterAtom, FnArg, JpQuery, Literal, Segment, Selector,
    SingularQuery, SingularQuerySegment, Test, TestFunction,
};
use serde_json::Value;

use super::steps::{Steps, TooCostly};

type Result<T> = std::result::Result<T, TooCostly>;
/// `None` is a query that found nothing.
type Operand<'a> = Option<Cow<'a, Value>>;

pub fn select<'a>(query: &JpQuery, root: &'a Value) -> Result<Vec<&'a Value>> {
    Walk { root, steps: Steps::for_object(root) }.path(&query.segments, root)
}

struct Walk<'a> {
    root: &'a Value,
    steps: Steps,
}

impl<'a> Walk<'a> {
    fn path(&mut self, segments: &[Segment], start: &'a Value) -> Result<Vec<&'a Value>> {
        let mut found = vec![start];
        for segment in segments {
            if found.is_empty() {
                break;
            }
            found = self.segment(segment, &found)?;
        }
        Ok(found)
    }

    fn segment(&mut self, segment: &Segment, from: &[&'a Value]) -> Result<Vec<&'a Value>> {
        let mut found = Vec::new();
        let selectors = match segment {
            Segment::Selector(selector) => std::slice::from_ref(selector),
            Segment::Selectors(selectors) => selectors,
            Segment::Descendant(inner) => {
                from.iter().try_for_each(|value| self.descend(value, &mut found))?;
                return self.segment(inner, &found);
            }
        };
        for selector in selectors {
            from.iter().try_for_each(|value| self.selector(selector, value, &mut found))?;
        }
        Ok(found)
    }

    fn descend(&mut self, value: &'a Value, found: &mut Vec<&'a Value>) -> Result<()> {
        if !value.is_array() && !value.is_object() {
            return self.steps.take(1);
        }
        self.steps.keep(value, found)?;
        children(value).try_for_each(|child| self.descend(child, found))
    }

    fn selector(
        &mut self,
        selector: &Selector,
        value: &'a Value,
        found: &mut Vec<&'a Value>,
    ) -> Result<()> {
        self.steps.take(1)?;
        let keep = |child| self.steps.keep(child, found);
        match selector {
            Selector::Name(name) => value.get(name).map_or(Ok(()), keep),
            Selector::Index(index) => item(value, *index).map_or(Ok(()), keep),
            Selector::Wildcard => children(value).try_for_each(keep),
            Selector::Slice(start, end, step) => {
                let items = value.as_array().map_or(&[][..], Vec::as_slice);
                let step = step.unwrap_or(1);
                let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
                // Backwards, a bound falls after its item.
                let bound = |index: &Option<i64>, absent: usize| {
                    let len = items.len() as i64;
                    let index = index.map(|index| if index < 0 { len + index } else { index });
                    index.map_or(absent, |index| {
                        (index + i64::from(step < 0)).clamp(0, len) as usize
                    })
                };
                let between = |from, to| items.get(from..to).unwrap_or_default().iter();
                match step {
                    0 => Ok(()),
                    1.. => between(bound(start, 0), bound(end, items.len()))
                        .step_by(stride)
                        .try_for_each(keep),
                    _ => between(bound(end, 0), bound(start, items.len()))
                        .rev()
                        .step_by(stride)
                        .try_for_each(keep),
                }
            }
            Selector::Filter(filter) => {
                for child in children(value) {
                    if self.passes(filter, child)? {
                        self.steps.keep(child, found)?;
                    }
                }
                Ok(())
            }
        }
    }

    fn passes(&mut self, filter: &Filter, current: &'a Value) -> Result<bool> {
        self.steps.take(1)?;
        Ok(match filter {
            Filter::Or(parts) => any(parts, |part| self.passes(part, current))?,
            Filter::And(parts) => !any(parts, |part| Ok(!self.passes(part, current)?))?,
            Filter::Atom(FilterAtom::Filter { expr, not }) => self.passes(expr, current)? != *not,
            Filter::Atom(FilterAtom::Test { expr, not }) => {
                let found = self.test(expr, current)?;
                let is_true = |value: &Cow<Value>| !expr.is_res_bool() || **value == true;
                found.first().is_some_and(is_true) != *not
            }
            Filter::Atom(FilterAtom::Comparison(comparison)) => self.holds(comparison, current)?,
        })
    }

    fn holds(&mut self, comparison: &Comparison, current: &'a Value) -> Result<bool> {
        let (left, right) = comparison.vals();
        let (left, right) = (self.operand(left, current)?, self.operand(right, current)?);
        let (is_equal, order) = match (left.as_deref(), right.as_deref()) {
            (Some(left), Some(right)) => {
                self.steps.compare(left, right)?;
                let order = match (left, right) {
                    (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
                    (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
                    _ => None,
                };
                (order.map_or_else(|| left == right, |order| order.is_eq()), order)
            }
            (left, right) => (left == right, None),
        };
        let is_less = order.is_some_and(|order| order.is_lt());
        let is_greater = order.is_some_and(|order| order.is_gt());
        Ok(match comparison {
            Comparison::Eq(..) => is_equal,
            Comparison::Ne(..) => !is_equal,
            Comparison::Lt(..) => is_less,
            Comparison::Lte(..) => is_less || is_equal,
            Comparison::Gt(..) => is_greater,
            Comparison::Gte(..) => is_greater || is_equal,
        })
    }

    fn operand(&mut self, operand: &Comparable, current: &'a Value) -> Result<Operand<'a>> {
        let (mut value, segments) = match operand {
            Comparable::Literal(written) => return Ok(Some(literal(written))),
            Comparable::Function(function) => return self.call(function, current),
            Comparable::SingularQuery(SingularQuery::Current(segments)) => (current, segments),
            Comparable::SingularQuery(SingularQuery::Root(segments)) => (self.root, segments),
        };
        for segment in segments {
            self.steps.take(1)?;
            let next = match segment {
                SingularQuerySegment::Name(name) => value.get(name),
                SingularQuerySegment::Index(index) => item(value, *index),
            };
            let Some(next) = next else { return Ok(None) };
            value = next;
        }
        Ok(Some(Cow::Borrowed(value)))
    }

    fn test(&mut self, test: &Test, current: &'a Value) -> Result<Vec<Cow<'a, Value>>> {
        let found = match test {
            Test::RelQuery(segments) => self.path(segments, current)?,
            Test::AbsQuery(query) => self.path(&query.segments, self.root)?,
            Test::Function(function) => return Ok(Vec::from_iter(self.call(function, current)?)),
        };
        Ok(found.into_iter().map(Cow::Borrowed).collect())
    }

    fn argument(&mut self, argument: &FnArg, current: &'a Value) -> Result<Vec<Cow<'a, Value>>> {
        match argument {
            FnArg::Literal(written) => Ok(vec![literal(written)]),
            FnArg::Test(test) => self.test(test, current),
            FnArg::Filter(filter) => Ok(vec![Cow::Owned(self.passes(filter, current)?.into())]),
        }
    }

    fn single(&mut self, argument: &FnArg, current: &'a Value) -> Result<Operand<'a>> {
        Ok(<[_; 1]>::try_from(self.argument(argument, current)?).ok().map(|[value]| value))
    }

    fn call(&mut self, function: &TestFunction, current: &'a Value) -> Result<Operand<'a>> {
        self.steps.take(1)?;
        let result: Option<Value> = match function {
            TestFunction::Value(argument) => return self.single(argument, current),
            TestFunction::Count(argument) => Some(self.argument(argument, current)?.len().into()),
            TestFunction::Length(argument) if is_plural(argument) => {
                Some(self.argument(argument, current)?.len().into())
            }
            TestFunction::Length(argument) => match self.single(argument, current)?.as_deref() {
                Some(Value::String(text)) => {
                    self.steps.read(text)?;
                    Some(text.chars().count().into())
                }
                Some(Value::Array(items)) => Some(items.len().into()),
                Some(Value::Object(fields)) => Some(fields.len().into()),
                _ => None,
            },
            TestFunction::Custom(name, arguments) => {
                let [left, right] = arguments.as_slice() else { return Ok(None) };
                let operands = self.single(left, current)?.zip(self.single(right, current)?);
                let Some((left, right)) = operands else { return Ok(None) };
                self.membership(name, &left, &right)?.map(Value::from)
            }
            // These are refused as input.
            TestFunction::Match(..) | TestFunction::Search(..) => None,
        };
        Ok(result.map(Cow::Owned))
    }

    fn membership(&mut self, function: &str, left: &Value, set: &Value) -> Result<Option<bool>> {
        let Some(set) = set.as_array() else { return Ok(None) };
        let mut is_member = |value: &Value| {
            self.steps.take(1)?;
            any(set, |member| self.steps.compare(value, member).map(|()| value == member))
        };
        Ok(Some(match (function, left.as_array()) {
            ("in", _) => is_member(left)?,
            ("nin", _) => !is_member(left)?,
            ("any_of", Some(values)) => any(values, is_member)?,
            ("none_of", Some(values)) => !any(values, is_member)?,
            ("subset_of", Some(values)) => !any(values, |value| Ok(!is_member(value)?))?,
            _ => return Ok(None),
        }))
    }
}

fn any<T>(items: &[T], mut test: impl FnMut(&T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether it is a query that could find several values.
fn is_plural(argument: &FnArg) -> bool {
    let FnArg::Test(test) = argument else { return false };
    let (Test::RelQuery(segments) | Test::AbsQuery(JpQuery { segments })) = &**test else {
        return false;
    };
    !segments
        .iter()
        .all(|segment| matches!(segment, Segment::Selector(Selector::Name(_) | Selector::Index(_))))
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    value.as_array().into_iter().flatten().chain(fields)
}

fn item(value: &Value, index: i64) -> Option<&Value> {
    let items = value.as_array()?;
    items.get(usize::try_from(if index < 0 { items.len() as i64 + index } else { index }).ok()?)
}

fn literal(written: &Literal) -> Cow<'static, Value> {
    Cow::Owned(match written {
        Literal::Int(number) => (*number).into(),
        Literal::Float(number) => (*number).into(),
        Literal::String(text) => text.as_str().into(),
        Literal::Bool(flag) => (*flag).into(),
        Literal::Null => Value::Null,
    })
}
