//! nginx matches a path with its escapes decoded, and Envoy matches it as it is sent. So a character that no request
//! holds as it is, such as a space, must be matched as its escape.

use std::collections::BTreeMap;

use regex::bytes::RegexBuilder;
use regex_syntax::ast::{Ast, Span, parse::Parser};

/// The text as a request spells it.
pub fn in_text(text: &str) -> String {
    let spell = |byte: u8| if is_escaped(byte) { format!("%{byte:02X}") } else { char::from(byte).into() };
    text.bytes().map(spell).collect()
}

/// The same for a pattern that ignores case. Its groups keep their numbers.
pub fn in_pattern(pattern: &str) -> String {
    let (mut edits, mut spelt) = (Vec::new(), pattern.to_owned());
    Parser::new().parse(pattern).iter().for_each(|ast| find(ast, &mut edits));
    edits.iter().rev().for_each(|(span, group)| spelt.replace_range(span.start.offset..span.end.offset, group));
    spelt
}

fn is_escaped(byte: u8) -> bool {
    !byte.is_ascii_graphic() || b"?#".contains(&byte)
}

fn find(ast: &Ast, edits: &mut Vec<(Span, String)>) {
    match ast {
        // Outside ASCII, `\xe9` is a byte to nginx and a character here. It is left for the check to refuse.
        Ast::Literal(own) if own.c.is_ascii() || !ast.to_string().starts_with('\\') => {
            let text = own.c.to_string();
            edits.extend(text.bytes().any(is_escaped).then(|| (own.span, format!("(?:{})", in_text(&text)))));
        }
        Ast::ClassPerl(_) | Ast::ClassBracketed(_) => {
            edits.extend(with_escapes(&ast.to_string()).map(|group| (*ast.span(), group)));
        }
        Ast::Group(group) => find(&group.ast, edits),
        Ast::Repetition(repeated) => find(&repeated.ast, edits),
        Ast::Alternation(choice) => choice.asts.iter().for_each(|ast| find(ast, edits)),
        Ast::Concat(concat) => concat.asts.iter().for_each(|ast| find(ast, edits)),
        _ => {}
    }
}

/// None for a class that has no such character, or that takes an escape character by character, as `[^/]` does.
fn with_escapes(class: &str) -> Option<String> {
    let set = RegexBuilder::new(class).unicode(false).case_insensitive(true).build().ok()?;
    let has = |byte: &u8| set.is_match(&[*byte]);
    let mut by_first_digit = BTreeMap::<u8, String>::new();
    for byte in (0..=u8::MAX).filter(|byte| is_escaped(*byte)).filter(has) {
        *by_first_digit.entry(byte / 16).or_default() += &format!("{:X}", byte % 16);
    }
    let escapes: String = by_first_digit.iter().map(|(first, seconds)| format!("|%{first:X}[{seconds}]")).collect();
    (!escapes.is_empty() && !b"%0123456789ABCDEF".iter().all(has)).then(|| format!("(?:{class}{escapes})"))
}
