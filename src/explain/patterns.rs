//! Regular expressions as Envoy applies them. Each is compiled once, since that is most of what an explanation costs.

use std::{cell::RefCell, collections::HashMap};

use regex::bytes::{Regex, RegexBuilder};

#[derive(Clone, Default)]
pub struct Patterns(RefCell<HashMap<String, Option<Regex>>>);

impl Patterns {
    /// RE2's classes are ASCII, and resolving admits only the syntax that both engines read alike.
    pub fn takes_whole(&self, pattern: &str, text: &str) -> bool {
        let compile = || RegexBuilder::new(&format!(r"\A(?:{pattern})\z")).unicode(false).build().ok();
        let mut compiled = self.0.borrow_mut();
        compiled.entry(pattern.into()).or_insert_with(compile).as_ref().is_some_and(|own| own.is_match(text.as_bytes()))
    }
}
