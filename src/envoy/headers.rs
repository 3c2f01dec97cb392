//! Edits to headers: those of a rule's filters, and those that carry what authentication found out.

use std::sync::Arc;

pub use envoy_types::pb::envoy::config::common::mutation_rules::v3::header_mutation::Action;
use envoy_types::pb::envoy::{
    config::{
        common::mutation_rules::v3::HeaderMutation,
        core::v3::{HeaderValue, HeaderValueOption, header_value_option::HeaderAppendAction},
    },
    extensions::filters::http::header_mutation::v3::{self as pb, HeaderMutationPerRoute, Mutations},
};

use super::{
    RouteOut,
    proto::{literal_header, rest},
};
use crate::model::spelling::header_names;
use crate::model::{Frontend, HeaderModifier};

/// Envoy removes first, and then adds in order.
#[derive(Default)]
pub struct Edits {
    pub remove: Vec<String>,
    pub add: Vec<HeaderValueOption>,
}

impl Edits {
    /// Sets these before all else, unless they are removed. A client's own copies go even where a format gives no text.
    pub fn start_with(&mut self, headers: &[HeaderValueOption]) {
        let name = |own: &HeaderValueOption| own.header.as_ref().map(|header| header.key.clone()).unwrap_or_default();
        let is_kept =
            |own: &&HeaderValueOption| !self.remove.iter().any(|other| other.eq_ignore_ascii_case(&name(own)));
        self.add.splice(0..0, headers.iter().filter(is_kept).cloned().collect::<Vec<_>>());
        self.remove.extend(headers.iter().flat_map(|own| header_names(&name(own))));
    }
}

/// Has the effect of one modifier after the other.
pub fn edits<'a>(modifiers: impl Iterator<Item = &'a HeaderModifier>) -> Edits {
    let mut edits = Edits::default();
    for HeaderModifier { set, add, remove } in modifiers {
        let removed = |header: &HeaderValue| remove.iter().any(|name| name.eq_ignore_ascii_case(&header.key));
        edits.add.retain(|earlier| !earlier.header.as_ref().is_some_and(removed));
        edits.remove.extend(remove.iter().cloned());
        for (headers, how) in
            [(set, HeaderAppendAction::OverwriteIfExistsOrAdd), (add, HeaderAppendAction::AppendIfExistsOrAdd)]
        {
            edits.add.extend(headers.iter().map(|header| HeaderValueOption {
                append_action: how.into(),
                keep_empty_value: header.value.is_empty(),
                ..self::set(&header.name, literal_header(&header.value))
            }));
        }
    }
    edits
}

/// As [`edits`], and removes the other spellings of each header that is set or removed.
pub fn request_edits<'a>(modifiers: impl Iterator<Item = &'a HeaderModifier> + Clone) -> Edits {
    let mut edits = edits(modifiers.clone());
    for name in modifiers.flat_map(|own| own.set.iter().map(|header| &header.name).chain(&own.remove)) {
        edits.remove.extend(header_names(name).into_iter().filter(|other| !other.eq_ignore_ascii_case(name)));
    }
    edits
}

/// Does nothing where the format gives no text.
pub fn set(name: &str, format: String) -> HeaderValueOption {
    HeaderValueOption {
        header: Some(HeaderValue { key: name.into(), value: format, ..rest() }),
        append_action: HeaderAppendAction::OverwriteIfExistsOrAdd.into(),
        ..rest()
    }
}

/// Removes a client's own copies of the headers that a backend takes on trust, and sets those of this rule's own guards.
pub fn identity(vouched: &[Arc<str>], out: &RouteOut) -> Option<HeaderMutationPerRoute> {
    let RouteOut { identity: own, judged, .. } = out;
    let names = vouched.iter().map(|name| &**name).chain(own.iter().flat_map(|own| &own.header).map(|own| &*own.key));
    let mut removed: Vec<_> = names.flat_map(header_names).collect();
    removed.extend(judged.iter().flat_map(|name| header_names(name).into_iter().filter(move |other| other != name)));
    removed.sort_unstable();
    removed.dedup();

    let firsts = judged.iter().map(|name| set(name, format!("%REQ({name})%")));
    let actions = removed.into_iter().map(Action::Remove).chain(own.iter().cloned().chain(firsts).map(Action::Append));
    let request_mutations: Vec<_> = actions.map(|action| HeaderMutation { action: Some(action) }).collect();
    (!request_mutations.is_empty())
        .then(|| HeaderMutationPerRoute { mutations: Some(Mutations { request_mutations, ..rest() }) })
}

/// A filter that edits the request and the response.
pub fn filter(
    request: impl IntoIterator<Item = Action>,
    response: impl IntoIterator<Item = Action>,
) -> pb::HeaderMutation {
    let mutation = |action| HeaderMutation { action: Some(action) };
    let (request_mutations, response_mutations) =
        (request.into_iter().map(mutation).collect(), response.into_iter().map(mutation).collect());
    pb::HeaderMutation { mutations: Some(Mutations { request_mutations, response_mutations, ..rest() }), ..rest() }
}

/// A filter that removes a header of the request.
pub fn removal(name: &str) -> pb::HeaderMutation {
    filter([Action::Remove(name.into())], [])
}

/// Sets a header of the response if the client used HTTPS, to this proxy or to a trusted one in front. `text` is ours.
pub fn over_https(listener: Frontend, name: &str, text: &str) -> HeaderValueOption {
    let if_forwarded = || format!("%CEL(request.headers['x-forwarded-proto'] == 'https' ? '{text}' : '')%");
    set(name, if listener.https { text.into() } else { if_forwarded() })
}

/// Adds to the headers of this name.
pub fn add(name: &str, format: String) -> HeaderValueOption {
    HeaderValueOption { append_action: HeaderAppendAction::AppendIfExistsOrAdd.into(), ..set(name, format) }
}
