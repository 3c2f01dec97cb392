//! The paths of one host in the order in which nginx tries them, as matches that Gateway API puts in the same order.

use std::{cmp::Reverse, collections::BTreeMap};

use regex_syntax::ast::{Ast, parse::Parser};
use serde_json::{Value, json};

use super::{Rank, escapes};
use crate::{
    api::{ingress::PathType, regex},
    model::{
        PathMatch,
        spelling::{canonical_path, with_escapes_in_any_case},
    },
};

/// How a path's text is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reading {
    Exact,
    /// Whole segments.
    Prefix,
    /// Any path that starts with the text, as `/carts` starts with `/cart`.
    Start,
    /// Any path whose start it matches, in any case.
    Regex,
}

pub struct Location<T> {
    pub path: T,
    text: String,
    reading: Reading,
    pub matcher: PathMatch,
    pub rank: Rank,
    /// It is the second of two for one path, and is needed only if another comes between them.
    is_twin: bool,
}

/// How many of one location's requests another takes.
pub enum Overlap {
    None,
    Part,
    Whole,
}

/// What a later location has, and an earlier one that may take the same request must exceed.
#[derive(Clone, Copy)]
struct Later {
    precedence: (u8, usize),
    rank: Rank,
    position: usize,
}

impl Reading {
    pub fn of(written: PathType, is_nginx: bool) -> Self {
        match written {
            PathType::Exact => Self::Exact,
            PathType::ImplementationSpecific if is_nginx => Self::Start,
            PathType::Prefix | PathType::ImplementationSpecific => Self::Prefix,
        }
    }
}

impl<T> Location<T> {
    /// Fails where Envoy has no such regular expression, with a location that takes all that it may have meant.
    pub fn new(path: T, text: &str, reading: Reading) -> Result<Self, Box<(Self, Box<str>)>> {
        let text = if text.is_empty() { "/" } else { text };
        let reading = if text == "/" && reading != Reading::Exact { Reading::Prefix } else { reading };
        let literal = canonical_path(&escapes::in_text(text));
        let (matcher, text) = match reading {
            Reading::Exact => (PathMatch::Exact(literal.as_str().into()), literal),
            Reading::Prefix => {
                let prefix = literal.trim_end_matches('/');
                (PathMatch::Prefix(prefix.into()), format!("{prefix}/"))
            }
            Reading::Start => (PathMatch::Regex(format!("{}.*", exactly(&literal)).into()), literal),
            Reading::Regex => (PathMatch::Regex(whole(text).into()), text.into()),
        };
        let fault = if let PathMatch::Regex(pattern) = &matcher { regex::check(pattern, "").err() } else { None };
        let mut location = Self { path, text, reading, matcher, rank: Rank::default(), is_twin: false };
        let Some(fault) = fault else { return Ok(location) };
        location.matcher = PathMatch::Regex(whole(&regex_syntax::escape(&location.stem().0)).into());
        Err(Box::new((location, fault.message)))
    }

    /// Among regular expressions, ingress-nginx gives a `Prefix` path a second location with a slash.
    pub fn twin(&self) -> Option<Self>
    where
        T: Clone,
    {
        let twin = Self::new(self.path.clone(), &format!("{}/", self.text), self.reading).ok()?;
        (!self.text.ends_with('/')).then_some(Self { is_twin: true, ..twin })
    }

    /// The path of a rule's match.
    pub fn written(&self) -> Value {
        match &self.matcher {
            PathMatch::Exact(path) => json!({"type": "Exact", "value": path}),
            PathMatch::Prefix(path) => json!({"type": "PathPrefix", "value": if path.is_empty() { "/" } else { path }}),
            PathMatch::Regex(pattern) => json!({"type": "RegularExpression", "value": pattern}),
        }
    }

    /// For a rewrite.
    pub fn pattern(&self) -> String {
        whole(&self.text)
    }

    /// `closed` comes earlier, and takes all that starts with its stem.
    pub fn under(&self, closed: &Self) -> Overlap {
        let (own, taken) = (self.stem().0, closed.stem().0);
        // A dot may stand for any character.
        let certain = if self.reading == Reading::Regex { own.split('.').next().unwrap_or_default() } else { &own };
        match own.starts_with(&taken) || taken == "/" {
            true => Overlap::Whole,
            false if taken.starts_with(certain) => Overlap::Part,
            false => Overlap::None,
        }
    }

    /// What all its requests start with, in lower case, and whether it then asks for more than a separator.
    fn stem(&self) -> (String, bool) {
        let text = self.text.to_ascii_lowercase();
        match self.reading {
            Reading::Prefix => return (text.trim_end_matches('/').into(), false),
            Reading::Exact | Reading::Start => return (text, false),
            Reading::Regex if has_branches(&text) => return (String::new(), true),
            Reading::Regex => {}
        }
        let text = text.trim_start_matches('^').replace(r"\.", ".").replace(r"\/", "/").replace(r"\-", "-");
        let end = text.find(['(', '[', '{', '*', '+', '?', '$', '\\']).unwrap_or(text.len());
        let end = if text[end..].starts_with(['*', '+', '?', '{']) {
            text.floor_char_boundary(end.saturating_sub(1))
        } else {
            end
        };
        (escapes::in_text(&text[..end]).to_ascii_lowercase(), text[end..].contains(|c: char| c.is_ascii_alphanumeric()))
    }

    fn precedence(&self) -> (u8, usize) {
        match &self.matcher {
            PathMatch::Prefix(prefix) => (0, prefix.len()),
            PathMatch::Regex(pattern) => (1, pattern.len()),
            PathMatch::Exact(path) => (2, path.len()),
        }
    }

    /// Gateway API tries regular expressions before prefixes, and in Chancery the longer one first.
    fn outrank(&mut self, later: (u8, usize)) {
        if self.precedence() > later {
            return;
        }
        let mut pattern = match &self.matcher {
            PathMatch::Prefix(prefix) => format!("{}(?:/.*)?", exactly(prefix)),
            PathMatch::Exact(text) | PathMatch::Regex(text) => text.to_string(),
        };
        while (1, pattern.len()) <= later {
            pattern += "(?:)";
        }
        self.matcher = PathMatch::Regex(pattern.into());
    }
}

/// Exact paths first, and then the longest text.
pub fn in_order<T>(mut locations: Vec<Location<T>>) -> Vec<Location<T>> {
    locations.sort_by_cached_key(|own| Reverse((own.reading == Reading::Exact, own.text.len(), own.text.clone())));
    let (mut by_stem, mut ordered) = (BTreeMap::<String, Later>::new(), Vec::<Location<T>>::new());
    for mut own in locations.into_iter().rev() {
        let (stem, asks_for_more) = own.stem();
        let length = u16::try_from(stem.trim_end_matches('/').len() + usize::from(asks_for_more)).unwrap_or(u16::MAX);
        if own.reading == Reading::Exact {
            own.rank = Rank { is_exact: true, length: u16::try_from(own.text.len()).unwrap_or(u16::MAX), order: 0 };
            ordered.push(own);
            continue;
        }
        // A dot may stand for any character.
        let stem = if own.reading == Reading::Regex { stem.split('.').next().unwrap_or_default().into() } else { stem };
        let wider = stem.char_indices().filter_map(|(end, _)| by_stem.get(&stem[..end]));
        let narrower = by_stem.range(stem.clone()..).take_while(|(other, _)| other.starts_with(&stem));
        let rivals: Vec<Later> = wider.chain(narrower.map(|(_, later)| later)).copied().collect();
        let next = rivals.iter().map(|later| later.position).max().map(|position| &ordered[position]);
        if own.is_twin && next.is_some_and(|next| own.text.strip_suffix('/') == Some(&next.text)) {
            continue;
        }
        rivals.iter().map(|later| later.precedence).max().into_iter().for_each(|later| own.outrank(later));
        own.rank.length = rivals.iter().map(|later| later.rank.length).fold(length, u16::max);
        own.rank.order = rivals.iter().map(|later| later.rank.order.saturating_add(1)).max().unwrap_or(0);
        by_stem.insert(stem, Later { precedence: own.precedence(), rank: own.rank, position: ordered.len() });
        ordered.push(own);
    }
    ordered.reverse();
    ordered
}

fn exactly(path: &str) -> String {
    with_escapes_in_any_case(path).unwrap_or_else(|| regex_syntax::escape(path))
}

/// nginx's `~* "^TEXT"`, as a pattern for the whole path. The anchor binds only the first of several branches.
fn whole(text: &str) -> String {
    let text = escapes::in_pattern(text.trim_start_matches('^'));
    match &Parser::new().parse(&text) {
        Ok(Ast::Alternation(choice)) => {
            let (first, others) = text.split_at(choice.asts[0].span().end.offset);
            format!("(?i)(?:{first}|.*?(?:{})).*", &others[1..])
        }
        _ => format!("(?i){text}.*"),
    }
}

/// Or may have, if it cannot be read.
fn has_branches(text: &str) -> bool {
    text.contains('|') && !Parser::new().parse(text).is_ok_and(|ast| !matches!(ast, Ast::Alternation(_)))
}
