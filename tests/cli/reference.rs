//! The docs against the program. `make generate` writes the policy reference again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
};

use e2e::{manifest::yaml, repository, run};
use serde_json::Value;
use walkdir::WalkDir;

use crate::{assert_holds, items, piped};

const GENERATED: &str = "<!-- `make generate` writes the rest of this page from the types in src/feature. -->\n";

fn page(name: &str) -> String {
    fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

#[tokio::test]
async fn the_policy_reference_is_current() {
    let written = page("policies.md");
    let mut current = written.split_inclusive(GENERATED).next().unwrap().to_owned();
    for crd in run(&["crds"]).await.success().split("---\n").map(yaml) {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        write!(current, "\n## {}\n\n{}\n", text(&crd["spec"]["names"]["kind"]), text(&schema["description"])).unwrap();
        section(&mut current, &schema["properties"]["spec"]);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository().join("docs/policies.md"), &current).unwrap();
    } else {
        assert!(written == current, "docs/policies.md is stale: run `make generate`");
    }
}

fn section(page: &mut String, spec: &Value) {
    for rule in rules(spec) {
        write!(page, "\nThe spec as a whole: {rule}.\n").unwrap();
    }
    page.push_str("\n| Field of `spec` | Type | Meaning |\n|---|---|---|\n");
    rows(page, "", spec);
}

fn rows(page: &mut String, prefix: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let (inner, path) = match field.get("items") {
            Some(item) => (item, format!("{prefix}{name}[]")),
            None => (field, format!("{prefix}{name}")),
        };
        let mut facts = vec![type_of(inner)];
        facts.extend(required.then(|| "required".into()));
        facts.extend(
            field.get("default").filter(|value| !value.is_object()).map(|value| format!("default `{}`", text(value))),
        );
        facts.extend(field.get("maxItems").map(|most| format!("at most {most} items")));
        let mut meaning = text(&field["description"]);
        let item_rules = field.get("items").into_iter().flat_map(rules);
        rules(field).chain(item_rules).for_each(|rule| write!(meaning, " Rule: {rule}.").unwrap());
        writeln!(page, "| `{path}` | {} | {} |", facts.join("; "), meaning.trim().replace('|', "\\|")).unwrap();
        // All references have the same fields, which the top of the page explains.
        if !["targetRefs", "backendRef", "backendRefs", "caCertificateRefs", "secretRefs"].contains(&name.as_str()) {
            rows(page, &format!("{path}."), inner);
        }
    }
}

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema.get("enum") {
        return items(choices).iter().map(|choice| format!("`{}`", text(choice))).collect::<Vec<_>>().join(", ");
    }
    let maximum = schema["maximum"].as_f64().filter(|&maximum| maximum < i32::MAX.into());
    match (schema["type"].as_str(), schema["minimum"].as_f64(), maximum) {
        (Some("string"), ..) if text(&schema["pattern"]).contains("|ms") => "duration".into(),
        (Some("object"), ..) if schema["additionalProperties"].is_object() => "map".into(),
        (Some(name), Some(least), Some(most)) => format!("{name}, {least} to {most}"),
        (Some(name), Some(least), None) if least > 0.0 => format!("{name}, from {least}"),
        (Some(name), ..) => name.into(),
        (None, ..) => "integer or string".into(),
    }
}

fn rules(schema: &Value) -> impl Iterator<Item = String> {
    schema["x-kubernetes-validations"].as_array().into_iter().flatten().map(|rule| text(&rule["message"]))
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[tokio::test]
async fn every_command_has_an_example_and_every_flag_is_documented() {
    let page = page("commands.md");
    let overview = run(&["--help"]).await.success();
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|command| *command != "help") {
        let help = run(&[command, "-h"]).await.success();
        assert_holds(&help, "Example");
        assert_holds(&page, &format!("chancery {command}"));
        if !["serve", "schema", "completions", "manual"].contains(&command) {
            assert_holds(&help, "-o, --output");
        }
        let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let flags = options.filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")));
        for flag in flags.filter(|flag| *flag != "--help") {
            let documented = page.contains(flag) || self::page("kubernetes.md").contains(flag);
            assert!(documented, "docs/commands.md lacks {command} {flag}");
            if command == "serve" {
                assert_holds(&help, &format!("[env: CHANCERY_{}=", flag[2..].to_uppercase().replace('-', "_")));
            }
        }
    }
}

#[tokio::test]
async fn the_manifests_in_the_file_guides_pass_check() {
    for name in ["fleet.md", "policies.md"] {
        let page = page(name);
        let blocks: Vec<_> = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!blocks.is_empty(), "{name}");
        piped(&["check", "--partial", "-"], blocks.join("---\n")).await.success();
    }
}

#[test]
fn the_tests_that_back_the_promises_exist() {
    let entries = ["src", "tests", "e2e/tests"].map(|folder| WalkDir::new(repository().join(folder)));
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let code: String = sources.map(|path| fs::read_to_string(path).unwrap()).collect();

    let page = page("reliability.md");
    let is_name = |span: &&str| span.matches('_').count() > 2 && !span.starts_with("chancery_");
    let named: Vec<_> = page.split('`').skip(1).step_by(2).filter(is_name).collect();
    let missing: Vec<_> = named.iter().filter(|name| !code.contains(&format!("fn {name}("))).collect();
    assert!(!named.is_empty() && missing.is_empty(), "docs/reliability.md names {missing:?}");
}

#[test]
fn the_architectures_table_of_uses_is_true() {
    let mut actual = BTreeMap::<String, BTreeSet<String>>::new();
    for entry in WalkDir::new(repository().join("src")).min_depth(1) {
        let path = entry.unwrap().into_path();
        let own = path.strip_prefix(repository().join("src")).unwrap().to_str().unwrap();
        let module = own.split(['/', '.']).next().unwrap();
        if own.ends_with(".rs") && !own.contains("tests") && !["lib", "main"].contains(&module) {
            let code = fs::read_to_string(&path).unwrap();
            let used = modules_in(code.split("#[cfg(test)]\nmod tests {").next().unwrap(), "crate::");
            actual.entry(module.into()).or_default().extend(used.into_iter().filter(|used| used != module));
        }
    }
    let page = page("architecture.md");
    let rows =
        page.lines().skip_while(|line| !line.starts_with("| In `src/`")).skip(2).take_while(|line| !line.is_empty());
    let mut written = BTreeMap::new();
    for row in rows {
        let names = |cell: usize| row.split('|').nth(cell).unwrap().split('`').skip(1).step_by(2).map(String::from);
        let uses: BTreeSet<_> = names(3).collect();
        assert!(uses.iter().all(|used| written.contains_key(used)), "it uses a later row: {row}");
        written.extend(names(1).map(|module| (module, uses.clone())));
    }
    assert_eq!(written, actual);
}

#[test]
fn no_files_of_a_folder_import_each_other_in_a_cycle() {
    let mut imports = BTreeMap::new();
    for path in WalkDir::new(repository().join("src")).into_iter().map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_some_and(|own| own == "rs") && !path.ends_with("mod.rs") {
            let code = fs::read_to_string(&path).unwrap();
            let siblings = modules_in(code.split("#[cfg(test)]\nmod tests {").next().unwrap(), "super::");
            let siblings: Vec<_> = siblings.iter().map(|name| path.with_file_name(format!("{name}.rs"))).collect();
            imports.insert(path, siblings);
        }
    }
    assert!(imports.values().flatten().filter(|path| imports.contains_key(*path)).count() > 100);
    while let Some((last, _)) = imports.iter().find(|(_, own)| own.iter().all(|path| !imports.contains_key(path))) {
        imports.remove(&last.clone());
    }
    assert!(imports.is_empty(), "these are in a cycle, or import one: {:#?}", imports.keys());
}

/// The first name of each path from a root, such as `crate::`.
fn modules_in(code: &str, root: &str) -> Vec<String> {
    let first =
        |path: &str| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned();
    let mut modules = Vec::new();
    for rest in code.split(root).skip(1) {
        let mut depth = 0;
        modules.push(first(rest));
        for (index, c) in rest.char_indices().take_while(|(_, c)| rest.starts_with('{') && *c != ';') {
            depth += i32::from(c == '{') - i32::from(c == '}');
            modules.extend((depth == 1 && "{,".contains(c)).then(|| first(&rest[index + 1..])));
        }
    }
    modules.into_iter().filter(|name| !name.is_empty()).collect()
}
