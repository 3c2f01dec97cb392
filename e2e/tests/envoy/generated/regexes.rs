//! Every regular expression that Chancery lets through, Envoy compiles.

use e2e::Site;
use e2e::manifest::*;
use serde_json::{Value, json};

use super::Dice;

const ROUTES: usize = 40;
const RULES: usize = 16;

/// The corners where RE2 and Rust's parser differ, among ordinary syntax. Spaces separate them.
const ATOMS: &str = r"a k / - . ] } \. \/ \- \_ \d \W \s \b \B \A \z \Z ^ $ \x41 \x{41} \x{100} \u0041 \101 \0 \n \v \a \e \C
    \Qa\E \< \pL \p{Greek} é [a-z] [^/] [\w-] [\d-x] []a] [^]a] [a&&b] [a--b] [a[b]] [[:alpha:]] [[:^word:]] [[:foo:]] [\b]
    [^\s\S] (?i) (?-i) (?s) (?U) (?x) (?i-s) (?) () |";
const GROUPS: &str = "( ( (?: (?i: (?-m: (?P<a> (?<b> (?P<c.d> (?P<_1> (?=";
const REPEATS: &str = "* + ? *? ?? ** {0} {2} {2,} {,3} {1,30} {30}? {01} {300} {1000} {1001} {2}{3} {3,2}";

fn expression(dice: &mut Dice, depth: usize) -> String {
    let word = |dice: &mut Dice, words: &'static str| dice.pick(&words.split_whitespace().collect::<Vec<_>>());
    let term = |dice: &mut Dice| {
        let atom = if depth > 0 && dice.one_in(4) {
            format!("{}{})", word(dice, GROUPS), expression(dice, depth - 1))
        } else {
            word(dice, ATOMS).to_owned()
        };
        atom + if dice.one_in(3) { word(dice, REPEATS) } else { "" }
    };
    dice.several(3, term).concat()
}

#[tokio::test]
async fn envoy_compiles_every_expression_that_is_served() {
    let (site, mut dice) = (Site::new(), Dice::seeded());
    let route = |number| {
        let path = |_| json!({"type": "RegularExpression", "value": expression(&mut dice, 2)});
        let rules: Value = (0..RULES).map(path).map(|path| json!({"matches": [{"path": path}]})).collect();
        attached("HTTPRoute", &format!("r{number}"), &json!({"rules": rules}).to_string())
    };
    site.apply("all", (0..ROUTES).map(route).chain([gateway()]));
    let (chancery, envoy) = site.start().await;

    assert_eq!(envoy.rejections().await, 0, "the proxy's log says why");
    let dump = chancery.get(&format!("/debug/snapshots/{GATEWAY}?type=route")).await;
    let served = dump["resources"][0]["resource"]["virtual_hosts"][0]["routes"].as_array().unwrap().len();
    assert!(served > ROUTES * RULES / 4, "only {served} are served");
}
