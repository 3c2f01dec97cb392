//! Hostnames, wildcards, and the set of names that each stands for.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use crate::api::{Interned, Pool};

/// `a.example.com`; or `*.example.com`, for one or more leading labels; or `*`, for every name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hostname(Interned<Arc<str>>);

static HOSTNAMES: LazyLock<Pool<Arc<str>>> = LazyLock::new(Pool::default);

impl Hostname {
    pub fn new(written: Option<&str>) -> Self {
        Self(HOSTNAMES.intern(written.unwrap_or("*").into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_shared(&self) -> Arc<str> {
        Arc::clone(&self.0)
    }

    pub fn is_any(&self) -> bool {
        self.as_str() == "*"
    }

    /// Also true of `*`.
    pub fn is_wildcard(&self) -> bool {
        self.0.starts_with('*')
    }

    /// Whether every name of `other` is one of this.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.0.strip_prefix('*').is_some_and(|suffix| other.0.ends_with(suffix))
    }

    /// The names in both. Two hostnames are nested or disjoint, so that is the narrower one or nothing.
    pub fn intersect<'a>(&'a self, other: &'a Self) -> Option<&'a Self> {
        if self.covers(other) { Some(other) } else { other.covers(self).then_some(self) }
    }

    /// This and every hostname that covers it, the most specific first.
    pub fn widening(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.clone()), |current| {
            let labels = current.0.strip_prefix("*.").unwrap_or(&current.0);
            let wider = labels.split_once('.').map(|(_, rest)| format!("*.{rest}"));
            (!current.is_any()).then(|| Self::new(wider.as_deref()))
        })
    }

    /// Among hostnames that cover a name, the more specific one has the greater value.
    pub fn specificity(&self) -> usize {
        if self.0.starts_with('*') { self.0.len() } else { usize::MAX }
    }
}

impl fmt::Display for Hostname {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> Hostname {
        Hostname::new(Some(text))
    }

    #[test]
    fn a_wildcard_covers_deeper_names_but_not_its_own_suffix() {
        let wildcard = host("*.example.com");
        assert!(wildcard.covers(&host("a.b.example.com")) && wildcard.covers(&host("*.b.example.com")));
        assert!(!wildcard.covers(&host("example.com")) && !wildcard.covers(&host("anexample.com")));
        assert!(!wildcard.covers(&host("*")));
    }

    #[test]
    fn widening_ends_with_every_name() {
        let wider: Vec<String> = host("a.example.com").widening().map(|name| name.to_string()).collect();
        assert_eq!(wider, ["a.example.com", "*.example.com", "*.com", "*"]);
    }
}
