//! The troubleshooting guide, as far as it needs no server: its commands print what it shows.

use std::{env, fs, os::unix::fs::symlink};

use e2e::{Output, chancery_bin, repository};
use tokio::process::Command;

#[tokio::test]
async fn the_guide_shows_what_its_commands_print() {
    let guide = fs::read_to_string(repository().join("docs/troubleshooting.md")).unwrap();
    let (offline, _) = guide.split_once("\n## Is my change live?").unwrap();
    let (mut script, mut shown) = (String::from("exec 2>&1\n"), String::new());
    for block in offline.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        for line in text.split_inclusive('\n') {
            match line.strip_prefix("$ ").or((language == "sh").then_some(line)) {
                Some(command) => script += command,
                None => shown += line,
            }
        }
    }
    crate::assert_holds(&shown, "Near misses");

    let folder = tempfile::tempdir().unwrap();
    symlink(repository().join("examples"), folder.path().join("examples")).unwrap();
    let path = format!("{}:{}", chancery_bin().parent().unwrap().display(), env::var("PATH").unwrap());
    let printed = Output::of(Command::new("sh").args(["-ec", &script]).current_dir(&folder).env("PATH", path)).await;
    assert_eq!(printed.success(), shown);
}
