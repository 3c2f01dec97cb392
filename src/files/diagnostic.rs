//! A problem together with its place in a file, for people and as JSON.

use std::{fmt, path::Path, sync::Arc};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use super::{
    document::{Document, Fault},
    outline::Mark,
};
use crate::api::{Problem, Severity};

/// A longer line is no help on a terminal.
const MAX_SNIPPET_BYTES: usize = 2000;

#[derive(Clone, PartialEq, Serialize)]
pub struct Diagnostic {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(flatten)]
    pub position: Option<Position>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    /// The line's text, and how many characters of it are at fault.
    #[serde(skip)]
    snippet: Option<(String, usize)>,
}

/// A document where it stands in a file.
pub struct Place {
    pub file: Arc<Path>,
    pub lines_before: usize,
    pub document: Arc<Document>,
}

impl Place {
    pub fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        self.document.faults.iter().map(|fault| match fault {
            Fault::Syntax(error) => Diagnostic {
                object: None,
                problem: Problem::new("Syntax", "", &*error.message, error.remedy),
                position: Some(self.position(Mark { line: error.line, column: error.column, length: 1 })),
            },
            Fault::Object { severity, at, object, violation } => {
                let problem = Problem { severity: *severity, ..violation.problem() };
                let position = Some(self.position(self.document.mark(&format!("{at}{}", violation.pointer))));
                Diagnostic { object: object.clone(), problem, position }
            }
        })
    }

    pub fn position(&self, mark: Mark) -> Position {
        let text = self.document.line(mark.line).filter(|text| text.len() <= MAX_SNIPPET_BYTES);
        Position {
            file: self.file.display().to_string(),
            line: Some(self.lines_before + mark.line.max(1)),
            column: Some(mark.column.max(1)),
            snippet: text.map(|text| (text.into(), mark.length)),
        }
    }
}

impl Diagnostic {
    pub fn unreadable(file: &Path, message: String) -> Self {
        let position = Position { file: file.display().to_string(), line: None, column: None, snippet: None };
        Self { object: None, problem: Problem::new("Unreadable", "", message, ""), position: Some(position) }
    }

    pub fn is_error(&self) -> bool {
        self.problem.severity == Severity::Error
    }

    /// The problem as a compiler would show it.
    pub fn render(&self, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(self.title()));
        match &self.position {
            Some(Position { file, line: Some(line), column: Some(column), snippet: Some((text, length)) }) => {
                let offset = |characters| text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset);
                let marked = AnnotationKind::Primary.span(offset(column - 1)..offset(column - 1 + length));
                group = group.element(Snippet::source(text).path(file).line_start(*line).annotation(marked));
            }
            Some(Position { file, line: Some(line), column: Some(column), .. }) => {
                group = group.element(Origin::path(file).line(*line).char_column(*column));
            }
            Some(Position { file, .. }) => group = group.element(Origin::path(file)),
            None => {}
        }
        if !self.problem.remedy.is_empty() {
            let remedy: String = self.problem.remedy.chars().filter(|c| !c.is_control()).collect();
            group = group.element(Level::HELP.message(remedy));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }

    fn title(&self) -> String {
        let field = self.problem.field();
        let parts = [self.object.as_deref().unwrap_or_default(), &field, &self.problem.message];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

/// One line, for logs.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = &self.position {
            write!(f, "{position}: ")?;
        }
        f.write_str(&self.title())?;
        if self.problem.remedy.is_empty() { Ok(()) } else { write!(f, " ({})", self.problem.remedy) }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
