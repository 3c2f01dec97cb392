//! The parts of a page of the manual, for tests that follow it.

use std::fs;

use crate::repository;

/// The commands of a passage's `sh` and `console` blocks, each on one line and without its comment.
pub fn commands(passage: &str) -> Vec<String> {
    let mut commands = Vec::new();
    for (language, text) in blocks(passage) {
        for line in text.replace("\\\n", "").lines().map(str::trim_start) {
            let command = line.strip_prefix("$ ").or((language == "sh").then_some(line));
            commands.extend(command.map(|command| command.split("  # ").next().unwrap().trim_end().to_owned()));
        }
    }
    assert!(!commands.is_empty(), "no command in: {passage}");
    commands
}

/// The language and the text of each fenced block.
pub fn blocks(passage: &str) -> Vec<(&str, &str)> {
    passage.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

pub fn opening_manifest(guide: &str) -> String {
    let (language, text) = blocks(guide)[0];
    assert_eq!(language, "yaml");
    text.into()
}

pub fn section<'a>(page: &'a str, heading: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("\n## {heading}\n")).unwrap_or_else(|| panic!("no section {heading}"));
    rest.split("\n## ").next().unwrap()
}

pub fn page(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}
