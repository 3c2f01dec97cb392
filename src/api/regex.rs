//! Users' regular expressions, held to what Envoy's RE2 is sure to compile.
//!
//! RE2 is not at hand, so this admits the ASCII syntax that it shares with `regex-syntax`, and overestimates sizes.

use regex_syntax::ast::{
    AssertionKind, Ast, ClassSet, ClassSetItem, Flag, Flags, FlagsItemKind, GroupKind, HexLiteralKind, Literal,
    LiteralKind, RepetitionKind, RepetitionRange, Span, parse::Parser,
};

use super::Problem;

/// Our bootstraps let a program have 10000 instructions, and a gRPC method's is made of two expressions.
const MAX_SIZE: u64 = 4900;
/// RE2's bound on a count, and on the product of nested ones.
const MAX_COUNT: u32 = 1000;
/// A set that takes in all of UTF-8, such as `.` or `[^/]`.
const WIDE_SET_SIZE: u64 = 12;
/// Without regard to case, these also match letters outside ASCII.
const FOLD_BEYOND_ASCII: &str = "kKsS";

pub fn check(pattern: &str, at: &str) -> Result<Ast, Problem> {
    let refuse = |why: &str| {
        let remedy = r"write it in RE2's syntax and in ASCII, with \ before a literal brace or bracket";
        Problem::invalid(at, format!("the regular expression cannot be used: {why}"), remedy)
    };
    if pattern.is_empty() {
        return Err(refuse("it is empty"));
    }
    let ast = Parser::new().parse(pattern).map_err(|error| refuse(&error.kind().to_string()))?;
    let letter = if ignores_case(&ast) { 5 } else { 1 };
    if size(&ast, letter, MAX_COUNT).map_err(refuse)? > MAX_SIZE {
        return Err(Problem::invalid(at, "the regular expression is too large", "lower its counts, or use + or *"));
    }
    Ok(ast)
}

/// How many groups capture.
pub fn groups(ast: &Ast) -> usize {
    match ast {
        Ast::Group(group) => usize::from(group.is_capturing()) + groups(&group.ast),
        Ast::Repetition(repeated) => groups(&repeated.ast),
        Ast::Alternation(choice) => choice.asts.iter().map(groups).sum(),
        Ast::Concat(concat) => concat.asts.iter().map(groups).sum(),
        _ => 0,
    }
}

/// The expression as a group that matches one whole segment of a path, as it would have matched that text alone.
pub fn segment(pattern: &str, at: &str) -> Result<String, Problem> {
    let mut anchors = Vec::new();
    find_anchors(&check(pattern, at)?, (true, true), &mut anchors);
    let mut inner = pattern.to_owned();
    anchors.iter().rev().for_each(|span| inner.replace_range(span.start.offset..span.end.offset, "(?:)"));
    Ok(format!("(?:{inner})"))
}

/// Finds the anchors that stand at the start or the end, in order.
fn find_anchors(ast: &Ast, (first, last): (bool, bool), found: &mut Vec<Span>) {
    match ast {
        Ast::Assertion(assertion) => match assertion.kind {
            AssertionKind::StartLine | AssertionKind::StartText if first => found.push(assertion.span),
            AssertionKind::EndLine | AssertionKind::EndText if last => found.push(assertion.span),
            _ => {}
        },
        Ast::Group(group) => find_anchors(&group.ast, (first, last), found),
        Ast::Repetition(repeated) => find_anchors(&repeated.ast, (first, last), found),
        Ast::Alternation(choice) => choice.asts.iter().for_each(|ast| find_anchors(ast, (first, last), found)),
        Ast::Concat(concat) => {
            let is_empty = |asts: &[Ast]| asts.iter().all(|ast| matches!(ast, Ast::Flags(_) | Ast::Assertion(_)));
            for (index, ast) in concat.asts.iter().enumerate() {
                let edges = (first && is_empty(&concat.asts[..index]), last && is_empty(&concat.asts[index + 1..]));
                find_anchors(ast, edges, found);
            }
        }
        _ => {}
    }
}

fn ignores_case(ast: &Ast) -> bool {
    let in_flags = |flags: &Flags| flags.flag_state(Flag::CaseInsensitive).is_some();
    match ast {
        Ast::Flags(set) => in_flags(&set.flags),
        Ast::Group(group) => group.flags().is_some_and(in_flags) || ignores_case(&group.ast),
        Ast::Repetition(repeated) => ignores_case(&repeated.ast),
        Ast::Alternation(choice) => choice.asts.iter().any(ignores_case),
        Ast::Concat(concat) => concat.asts.iter().any(ignores_case),
        _ => false,
    }
}

type Size = Result<u64, &'static str>;

fn size(ast: &Ast, letter: u64, max_count: u32) -> Size {
    let sum = |asts: &[Ast]| asts.iter().map(|ast| size(ast, letter, max_count)).sum::<Size>();
    match ast {
        Ast::Empty(_) => Ok(1),
        Ast::Flags(set) => flags(&set.flags),
        Ast::Literal(own) => literal(own).and(Ok(if FOLD_BEYOND_ASCII.contains(own.c) { letter } else { 1 })),
        Ast::Dot(_) => Ok(WIDE_SET_SIZE),
        Ast::Assertion(assertion) => match assertion.kind {
            AssertionKind::StartLine | AssertionKind::EndLine | AssertionKind::StartText | AssertionKind::EndText => {
                Ok(1)
            }
            AssertionKind::WordBoundary | AssertionKind::NotWordBoundary => Ok(1),
            _ => Err(r"RE2's only word boundaries are \b and \B"),
        },
        Ast::ClassUnicode(_) => Err("it has a Unicode class"),
        Ast::ClassPerl(class) => Ok(named_set(class.negated) + 2 * (letter - 1)),
        Ast::ClassBracketed(class) => match &class.kind {
            ClassSet::Item(item) => {
                let folded = if may_hold_k_or_s(item) { 2 * (letter - 1) } else { 0 };
                Ok(set_size(item)? + u64::from(class.negated) * WIDE_SET_SIZE + folded)
            }
            ClassSet::BinaryOp(_) => Err("RE2 has no &&, -- or ~~ in a class"),
        },
        Ast::Repetition(repeated) if matches!(*repeated.ast, Ast::Repetition(_)) => Err("it repeats a repetition"),
        Ast::Repetition(repeated) => {
            use RepetitionRange::{AtLeast, Bounded, Exactly};
            let count = match repeated.op.kind {
                RepetitionKind::Range(Exactly(count) | AtLeast(count) | Bounded(_, count)) => count.max(1),
                _ => 1,
            };
            if count > max_count {
                return Err("it repeats something more than 1000 times");
            }
            Ok((size(&repeated.ast, letter, max_count / count)? + 1) * u64::from(count) + 1)
        }
        Ast::Group(group) => {
            let own = match &group.kind {
                GroupKind::NonCapturing(own) => flags(own)?,
                GroupKind::CaptureName { name, .. }
                    if name.name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_') =>
                {
                    return Err("a group's name may hold only letters, digits and _");
                }
                _ => 2,
            };
            Ok(own + size(&group.ast, letter, max_count)?)
        }
        Ast::Alternation(choice) => Ok(sum(&choice.asts)? + choice.asts.len() as u64),
        Ast::Concat(concat) => sum(&concat.asts),
    }
}

fn set_size(item: &ClassSetItem) -> Size {
    match item {
        ClassSetItem::Empty(_) => Ok(0),
        ClassSetItem::Literal(own) => literal(own),
        ClassSetItem::Range(range) => literal(&range.start).and(literal(&range.end)),
        ClassSetItem::Ascii(class) => Ok(named_set(class.negated)),
        ClassSetItem::Perl(class) => Ok(named_set(class.negated)),
        ClassSetItem::Unicode(_) => Err("it has a Unicode class"),
        ClassSetItem::Bracketed(_) => Err("RE2 has no class within a class"),
        ClassSetItem::Union(union) => union.items.iter().map(set_size).sum(),
    }
}

fn may_hold_k_or_s(item: &ClassSetItem) -> bool {
    match item {
        ClassSetItem::Literal(own) => FOLD_BEYOND_ASCII.contains(own.c),
        ClassSetItem::Range(range) => {
            FOLD_BEYOND_ASCII.contains(|letter| (range.start.c..=range.end.c).contains(&letter))
        }
        ClassSetItem::Union(union) => union.items.iter().any(may_hold_k_or_s),
        _ => true,
    }
}

/// Such as `\w`, which has at most four ranges.
fn named_set(negated: bool) -> u64 {
    4 + u64::from(negated) * WIDE_SET_SIZE
}

fn literal(literal: &Literal) -> Size {
    use HexLiteralKind::{UnicodeLong, UnicodeShort};
    match literal.kind {
        LiteralKind::HexFixed(UnicodeShort | UnicodeLong) | LiteralKind::HexBrace(UnicodeShort | UnicodeLong) => {
            Err(r"RE2 has no \u")
        }
        _ if !literal.c.is_ascii() => Err("it has a character outside ASCII"),
        _ => Ok(1),
    }
}

fn flags(flags: &Flags) -> Size {
    let foreign = [Flag::Unicode, Flag::CRLF, Flag::IgnoreWhitespace].map(FlagsItemKind::Flag);
    if flags.items.iter().any(|item| foreign.contains(&item.kind)) {
        Err("RE2's only flags are i, m, s and U")
    } else {
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_rust_accepts_is_refused() {
        for pattern in
            ["a{1001}", "(a{40}){40}", "a**", "a{2}{3}", "(?x)a", r"\u0041", r"\p{Emoji}", "[a&&b]", r"\<a", "é"]
        {
            assert!(check(pattern, "").is_err(), "{pattern}");
        }
    }

    #[test]
    fn ordinary_expressions_pass() {
        for pattern in
            [r"/users/[0-9a-fA-F-]{36}/.*", r"(?i)^/v\d+/(?P<rest>[^/]{1,255})$", r"a\/b|\x41\b", "[[:alpha:]]+?"]
        {
            assert!(check(pattern, "").is_ok(), "{pattern}");
        }
    }

    #[test]
    fn a_segment_keeps_its_anchors_and_alternatives_to_itself() {
        let path = format!("^/{}/x$", segment("(?i)^a$|(^b|c)$", "").unwrap());
        let path = regex::Regex::new(&path).unwrap();
        assert!(["/A/x", "/b/x", "/c/x"].iter().all(|text| path.is_match(text)));
        assert!(!["/a", "/ab/x", "/a/X"].iter().any(|text| path.is_match(text)));
    }
}
