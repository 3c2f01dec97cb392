//! Where the fields of a document stand in its text. Built only when there is a problem to show.

use serde_saphyr::granit_parser::{Event, Parser, Span};

use crate::api::steps;

/// A stretch of one line. Lines and columns count from 1, columns and lengths in characters.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub line: usize,
    pub column: usize,
    pub length: usize,
}

#[derive(Default)]
pub struct Outline {
    /// A scalar itself, or the start of a collection.
    mark: Mark,
    scalar: Option<String>,
    /// Keys and values in turn for a mapping, the items for a sequence.
    children: Vec<Outline>,
    mapping: bool,
}

impl Outline {
    /// The first document of `text`, as far as it is well-formed.
    pub fn of(text: &str) -> Self {
        let mut open = vec![Self::default()];
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            let node = Self { mark: Mark::of(span), ..Self::default() };
            let complete = match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    open.push(Self { mapping: matches!(event, Event::MappingStart { .. }), ..node });
                    continue;
                }
                Event::Scalar { value, .. } => Self { scalar: Some(value.into_owned()), ..node },
                Event::Alias { .. } => node,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => open.pop().unwrap_or_default(),
                _ => continue,
            };
            match &mut open[..] {
                [_, .., parent] => parent.children.push(complete),
                _ => return complete,
            }
        }
        Self::default()
    }

    /// The field at a JSON pointer, or its nearest ancestor if it is not written out.
    pub fn find(&self, pointer: &str) -> Mark {
        let (mut node, mut mark) = (self, self.first_field());
        for step in steps(pointer) {
            let Some(child) = node.child(&step) else { break };
            (node, mark) = child;
        }
        mark
    }

    fn child(&self, step: &str) -> Option<(&Self, Mark)> {
        if !self.mapping {
            return self.children.get(step.parse::<usize>().ok()?).map(|item| (item, item.first_field()));
        }
        let field = self.children.chunks_exact(2).find(|field| field[0].scalar.as_deref() == Some(step))?;
        Some((&field[1], field[0].through(&field[1])))
    }

    fn first_field(&self) -> Mark {
        match &self.children[..] {
            [key, value, ..] if self.mapping => key.through(value),
            _ => self.mark,
        }
    }

    /// A key, with its value if that is a scalar on the same line.
    fn through(&self, value: &Self) -> Mark {
        let end = value.mark.column + value.mark.length;
        match value.scalar {
            Some(_) if value.mark.line == self.mark.line => {
                Mark { length: end.saturating_sub(self.mark.column), ..self.mark }
            }
            _ => self.mark,
        }
    }
}

impl Mark {
    fn of(span: Span) -> Self {
        Self { line: span.start.line(), column: span.start.col() + 1, length: span.len() }
    }
}
