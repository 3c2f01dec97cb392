//! What is wrong with one field of an object, and the path that leads to it.

use crate::api::Problem;

/// A reason for which an API server would refuse an object.
pub struct Violation {
    /// A JSON pointer into the object.
    pub pointer: String,
    pub message: String,
    pub remedy: Option<String>,
}

impl Violation {
    pub fn problem(&self) -> Problem {
        Problem::new("Schema", &self.pointer, &*self.message, self.remedy.as_deref().unwrap_or_default())
    }

    pub fn remedy(self, remedy: Option<impl Into<String>>) -> Self {
        Self { remedy: remedy.map(Into::into), ..self }
    }
}

/// A position in an object. It lives on the stack, so that valid objects cost no strings.
#[derive(Clone, Copy)]
pub enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub fn field(&'a self, name: &'a str) -> Self {
        Self::Field(self, name)
    }

    pub fn item(&'a self, index: usize) -> Self {
        Self::Item(self, index)
    }

    pub fn violation(self, message: impl Into<String>) -> Violation {
        Violation { pointer: self.pointer(), message: message.into(), remedy: None }
    }

    pub fn pointer(self) -> String {
        match self {
            Self::Root => String::new(),
            Self::Field(parent, name) => format!("{}/{}", parent.pointer(), name.replace('~', "~0").replace('/', "~1")),
            Self::Item(parent, index) => format!("{}/{index}", parent.pointer()),
        }
    }
}

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let known = known.into_iter().filter(|known| known.len().abs_diff(word.len()) <= 3);
    let ranked = known.map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known));
    ranked.filter(|(distance, known)| *distance <= (known.len() / 3).min(3)).min().map(|(_, known)| known)
}

pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(word, known).map(|known| format!("did you mean `{known}`?"))
}
