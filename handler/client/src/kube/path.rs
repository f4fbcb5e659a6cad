//! API paths, built from escaped parts so that a name is never anything but a name.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use model::rules::kinds::{Served, split_api_version};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, Default)]
pub struct Path {
    segments: String,
    query: Vec<String>,
}

impl Path {
    pub fn root(segment: &str) -> Self {
        Self::default().join(segment)
    }

    /// The discovery document of `v1` or `apps/v1`.
    pub fn group_version(api_version: &str) -> Self {
        match split_api_version(api_version) {
            ("", version) => Self::root("api").join(version),
            (group, version) => Self::root("apis").join(group).join(version),
        }
    }

    pub fn collection(api_version: &str, namespace: Option<&str>, plural: &str) -> Self {
        let base = Self::group_version(api_version);
        match namespace {
            Some(namespace) => base.join("namespaces").join(namespace).join(plural),
            None => base.join(plural),
        }
    }

    /// The namespace is left out if the resource has none.
    pub fn of(served: &Served, namespace: Option<&str>) -> Self {
        let namespace = namespace.filter(|_| served.namespaced);
        Self::collection(&served.api_version(), namespace, &served.resource.plural)
    }

    #[must_use]
    pub fn join(mut self, segment: &str) -> Self {
        self.segments.push('/');
        self.segments.extend(utf8_percent_encode(segment, ESCAPED));
        self
    }

    #[must_use]
    pub fn with(mut self, key: &'static str, value: &str) -> Self {
        if !value.is_empty() {
            self.query.push(format!("{key}={}", utf8_percent_encode(value, ESCAPED)));
        }
        self
    }

    #[must_use]
    pub fn selecting(self, labels: &str) -> Self {
        self.with("labelSelector", labels)
    }

    pub fn without_query(&self) -> &str {
        &self.segments
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.segments)?;
        if self.query.is_empty() { Ok(()) } else { write!(f, "?{}", self.query.join("&")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_in_its_place() {
        let path = Path::collection("apps/v1", Some("n"), "deployments").join("a/b?c#d");
        assert_eq!(
            path.selecting("x in (y)&watch=1").to_string(),
            "/apis/apps/v1/namespaces/n/deployments/a%2Fb%3Fc%23d?labelSelector=x%20in%20%28y%29%26watch%3D1"
        );
    }
}
