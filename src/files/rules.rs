//! The CEL rules and patterns of schemas.
//!
//! Each is compiled when a value first reaches it and is shared by all schemas, since compiling every rule of a kind
//! costs far more than checking a typical object.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use dashmap::DashMap;
use kube_cel::{
    KubeCelExt,
    cel::{self, Context, Program, extractors::This},
};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{
    violation::{Path, Violation},
    wording,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    rule: String,
    message: Option<String>,
    #[serde(default)]
    field_path: String,
    #[serde(skip)]
    program: OnceLock<Option<Arc<Program>>>,
}

static PROGRAMS: LazyLock<DashMap<String, Option<Arc<Program>>>> = LazyLock::new(DashMap::new);
static REGEXES: LazyLock<DashMap<String, Option<Arc<Regex>>>> = LazyLock::new(DashMap::new);

/// Digests of the latest values that passed, each with the address of its rules.
static PASSED: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

thread_local! {
    static FUNCTIONS: Context<'static> = {
        let mut functions = Context::default().with_all();
        // The built-in function compiles its pattern at every call.
        functions.add_function("matches", |This(text): This<Arc<String>>, pattern: Arc<String>| matches(&pattern, &text));
        functions
    };
}

impl Rule {
    /// The violations of `rules` by `value`. A rule that cannot be evaluated is violated.
    pub fn check_all(rules: &[Self], value: cel::Value, path: Path) -> Vec<Violation> {
        FUNCTIONS.with(|functions| {
            let mut scope = functions.new_inner_scope();
            scope.add_variable_from_value("self", value);
            rules.iter().filter(|rule| !rule.holds(&scope)).map(|rule| rule.violation(path)).collect()
        })
    }

    /// Whether there are no violations. It is quick for a value that has passed lately.
    pub fn all_hold(rules: &'static [Self], value: &Value, to_cel: impl FnOnce() -> cel::Value) -> bool {
        let digest = HASHER.hash_one((rules.as_ptr(), value));
        let passed = &PASSED[digest as usize % PASSED.len()];
        if passed.load(Relaxed) == digest {
            return true;
        }
        let all_hold = Self::check_all(rules, to_cel(), Path::Root).is_empty();
        if all_hold {
            passed.store(digest, Relaxed);
        }
        all_hold
    }

    /// Among these is the name of each field that it reads, if that name is a plain word.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.rule.split(|c: char| !c.is_ascii_alphanumeric())
    }

    fn holds(&self, scope: &Context) -> bool {
        self.program().is_some_and(|program| matches!(program.execute(scope), Ok(cel::Value::Bool(true))))
    }

    fn program(&self) -> Option<&Program> {
        // A file creates its objects, so a rule about updates always holds.
        let compile = |rule: &str| Program::compile(if rule.contains("oldSelf") { "true" } else { rule }).ok();
        self.program.get_or_init(|| compiled(&PROGRAMS, &self.rule, compile)).as_deref()
    }

    fn violation(&self, path: Path) -> Violation {
        let message = self.message.as_deref().map_or_else(|| format!("must satisfy {}", self.rule), wording::reworded);
        let mut violation = path.violation(message);
        violation.pointer += &self.field_path.replace('.', "/");
        violation
    }
}

#[derive(Deserialize)]
pub struct Pattern(String);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        matches(&self.0, text)
    }

    /// What is wrong with a text that does not match, and the remedy.
    pub fn refusal(&self, text: &str) -> (String, Option<&'static str>) {
        wording::refusal(&self.0, text)
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    compiled(&REGEXES, pattern, |pattern| Regex::new(pattern).ok()).is_some_and(|regex| regex.is_match(text))
}

fn compiled<T>(
    cache: &DashMap<String, Option<Arc<T>>>,
    source: &str,
    compile: impl FnOnce(&str) -> Option<T>,
) -> Option<Arc<T>> {
    let cached = cache.get(source).map(|entry| entry.clone());
    cached.unwrap_or_else(|| cache.entry(source.into()).or_insert(compile(source).map(Arc::new)).clone())
}

#[cfg(test)]
pub fn assert_compile(rules: &[Rule], pattern: Option<&Pattern>) {
    for rule in rules {
        assert!(rule.program().is_some(), "{}", rule.rule);
        let message = rule.violation(Path::Root).message;
        assert!(!message.contains("(matching "), "wording.rs has no words for the pattern in: {message}");
    }
    if let Some(Pattern(pattern)) = pattern {
        assert!(compiled(&REGEXES, pattern, |pattern| Regex::new(pattern).ok()).is_some(), "{pattern}");
        assert!(wording::words(pattern).is_some(), "wording.rs has no words for {pattern}");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_passed_some_rules_still_fails_others_each_time() {
        let rules = |rule| &*Vec::leak(serde_json::from_value(json!([{"rule": rule}])).unwrap());
        let all_hold = |rules| Rule::all_hold(rules, &json!(1), || 1_i64.into());
        let (passing, failing) = (rules("self > 0"), rules("self < 0"));
        assert_eq!([passing, failing, passing, failing].map(all_hold), [true, false, true, false]);
    }
}
