//! Which rule of a host gets the requests of a match: the first that takes all of them.
//!
//! Rules that only overlap are not seen, nor what a regular expression takes beyond its literal start.

use std::{collections::HashMap, sync::Arc};

use regex_syntax::hir::literal::Extractor;

use crate::{
    model::{PathMatch, Route},
    resolve::Placed,
};

/// A host's routes in order, found by path so that comparing them all takes linear time.
pub struct Host {
    pub routes: Vec<Arc<Placed>>,
    by_path: HashMap<PathMatch, Vec<usize>>,
}

impl Host {
    pub fn new(routes: Vec<Arc<Placed>>) -> Self {
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for (index, placed) in routes.iter().enumerate() {
            by_path.entry(placed.route.matcher.path.clone()).or_default().push(index);
        }
        Self { routes, by_path }
    }

    pub fn winner(&self, wanted: &Route) -> Option<&Arc<Placed>> {
        let first_with = |path: PathMatch| {
            self.by_path.get(&path)?.iter().copied().find(|index| takes_all(&self.routes[*index].route, wanted))
        };
        self.routes.get(wider_paths(&wanted.matcher.path).into_iter().filter_map(first_with).min()?)
    }
}

/// The path match, and the prefixes that take all that it does.
fn wider_paths(path: &PathMatch) -> Vec<PathMatch> {
    let start = match path {
        PathMatch::Exact(path) | PathMatch::Prefix(path) => format!("{path}/"),
        PathMatch::Regex(pattern) => {
            literal_start(pattern).filter(|start| start.starts_with('/')).unwrap_or("/".into())
        }
    };
    start.match_indices('/').map(|(end, _)| PathMatch::Prefix(start[..end].into())).chain([path.clone()]).collect()
}

fn literal_start(pattern: &str) -> Option<String> {
    let starts = Extractor::new().extract(&regex_syntax::parse(pattern).ok()?);
    String::from_utf8(starts.longest_common_prefix()?.to_vec()).ok()
}

/// Their paths aside.
fn takes_all(wide: &Route, narrow: &Route) -> bool {
    let (own, other) = (&wide.matcher, &narrow.matcher);
    (narrow.rule.grpc || !wide.rule.grpc)
        && own
            .method
            .as_deref()
            .is_none_or(|method| Some(method) == other.method.as_deref().or(narrow.rule.grpc.then_some("POST")))
        && own.headers.iter().all(|header| other.headers.contains(header))
        && own.query.iter().all(|parameter| other.query.contains(parameter))
}
