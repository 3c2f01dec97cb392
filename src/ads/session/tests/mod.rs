//! A session against a scripted proxy, on a clock that moves only to the session's own deadlines.

mod closing;
mod model;
mod order;
mod protocol;
mod rejection;

use super::*;
use crate::{
    api::{Kind, Name},
    snapshot::{Closure, EncodedMatch, Hooks, Resource, RouteHooks, bytes_of},
};

const BOTH: [Variant; 2] = [Variant::Delta, Variant::Sotw];
const NOTHING: [&str; 0] = [];
/// Longer than any wait and grace period together.
const LONG: Duration = Duration::from_secs(30);

/// A part written as `id=content`, where the content's words may be needs such as `cluster:a`, or policies such as `@p`.
fn part(text: &str) -> Part {
    let (id, content) = text.split_once('=').unwrap_or((text, ""));
    let need = |word: &str| {
        let (label, name) = word.split_once(':')?;
        Some((Type::ALL.into_iter().find(|r#type| r#type.label() == label)?, name.into()))
    };
    Part {
        id: id.into(),
        bytes: text.to_owned().into(),
        needs: content.split('+').filter_map(need).collect(),
        origins: [id]
            .into_iter()
            .chain(content.split('+').filter_map(|word| word.strip_prefix('@')))
            .map(origin)
            .collect(),
        sensitive: content.contains("password"),
        ..Part::default()
    }
}

fn origin(name: &str) -> Key {
    Kind::HttpRoute.key(&Name::new("default", name))
}

/// A table whose hosts all hold these routes, each with its rank. A route is stricter if it gains the word `guard`.
/// Closed, it is `id=500;`, and `id=500bad;` while it keeps a `badmatch`.
fn shared(hosts: usize, routes: &[(u16, &str)]) -> Resource {
    const HOOKS: RouteHooks = RouteHooks {
        restate: |_, _| Vec::new(),
        is_stricter: |old, new, _| {
            str::from_utf8(new).unwrap().contains("guard") && !str::from_utf8(old).unwrap().contains("guard")
        },
        close: |route, closure| {
            let (id, content) = str::from_utf8(route).unwrap().split_once('=').unwrap();
            let is_bad = closure == Closure::Exact && (content.contains("badmatch") || content.contains("500bad"));
            format!("{id}=500{};", if is_bad { "bad" } else { "" }).into()
        },
    };
    let one = |&(rank, text): &(u16, &str)| {
        (0, Arc::new(EncodedMatch { part: part(text), sort_key: ([rank; 6], None), is_counted_by_host: false }))
    };
    let list: Vec<_> = routes.iter().map(one).collect();
    let host = |number| Arc::new(Part::joined(format!("h{number}").into(), list.clone()));
    let table = Resource::arranged(Route, "r".into(), (0..hosts).map(host).collect(), |_, hosts| {
        hosts.iter().flat_map(|host| bytes_of(host.list())).collect::<Vec<_>>().concat()
    });
    table.with_hooks(Hooks::RouteTable(&HOOKS))
}

fn routed(variant: Variant, table: Resource) -> Script {
    let mut proxy = Script::new(variant, [table]);
    proxy.want(Route, &["r"]).settle();
    proxy
}

fn whole(r#type: Type, text: &str) -> Resource {
    Resource::whole(r#type, part(text))
}

fn assembled(r#type: Type, name: &str, parts: &[impl AsRef<str>]) -> Resource {
    let parts = parts.iter().map(|text| Arc::new(part(text.as_ref()))).collect();
    Resource::assembled(r#type, name.into(), parts, |name, parts| [name.as_bytes(), &parts].concat())
}

/// The parts of a resource as they were written; an empty stand-in is `name()`.
fn show(resource: &Resource) -> String {
    let bytes =
        |part: &Part| part.matches.as_deref().map_or(part.bytes.to_vec(), |own| Vec::from_iter(bytes_of(own)).concat());
    let parts: Vec<_> = resource.parts.iter().map(|part| String::from_utf8_lossy(&bytes(part)).into_owned()).collect();
    match &parts[..] {
        [only] if only.starts_with('\n') => format!("{}()", resource.name),
        [only] if resource.parts[0].id == resource.name => only.to_string(),
        _ => format!("{}({})", resource.name, parts.join(" ")),
    }
}

struct Script {
    session: Session,
    variant: Variant,
    now: Instant,
    resources: Resources,
    /// What a state-of-the-world proxy repeats in every request.
    names: [Vec<String>; Type::ALL.len()],
    nonces: [String; Type::ALL.len()],
}

impl Script {
    fn new(variant: Variant, resources: impl IntoIterator<Item = Resource>) -> Self {
        let mut script = Self::waiting(variant, Arc::default());
        script.publish(resources, &[]);
        script
    }

    fn waiting(variant: Variant, precedents: Arc<Precedents>) -> Self {
        let session = Session::new("default/web".into(), variant, precedents);
        let (names, nonces, resources) = Default::default();
        Self { session, variant, now: Instant::now(), resources, names, nonces }
    }

    /// Another stream to the same server.
    fn sibling(&self) -> Self {
        let mut script = Self::waiting(self.variant, self.session.precedents.clone());
        script.resources = self.resources.clone();
        script.publish([], &[]);
        script
    }

    fn publish(&mut self, put: impl IntoIterator<Item = Resource>, removed: &[(Type, &str)]) -> &mut Self {
        put.into_iter().for_each(|resource| self.resources.insert(Arc::new(resource)));
        removed.iter().for_each(|(r#type, name)| self.resources.remove(*r#type, name));
        self.session.update(Some(Arc::new(self.resources.clone())), self.now);
        self
    }

    fn send(&mut self, request: Request) -> &mut Self {
        self.session.receive(&request).unwrap();
        self
    }

    /// Makes these the names that are wanted, without answering anything.
    fn want(&mut self, r#type: Type, names: &[&str]) -> &mut Self {
        let old = std::mem::replace(&mut self.names[r#type as usize], names.iter().map(|&it| it.into()).collect());
        let mut request = Request { r#type: Some(r#type), names: names.to_vec(), ..Request::default() };
        if self.variant == Variant::Delta {
            request.names.retain(|name| !old.iter().any(|it| it == name));
            request.dropped = old.iter().map(String::as_str).filter(|name| !names.contains(name)).collect();
        }
        self.send(request)
    }

    /// The first request for a type from a proxy that has `held` from an earlier stream.
    fn resume(&mut self, r#type: Type, names: &[&str], held: &[&str]) -> &mut Self {
        self.names[r#type as usize] = names.iter().map(|&name| name.into()).collect();
        let request = Request { r#type: Some(r#type), names: names.to_vec(), ..Request::default() };
        self.send(match self.variant {
            Variant::Delta => Request { held: held.to_vec(), ..request },
            Variant::Sotw => Request { version: "earlier", ..request },
        })
    }

    fn ack(&mut self, r#type: Type) -> &mut Self {
        self.answer(r#type, &self.nonces[r#type as usize].clone(), None)
    }

    fn nack(&mut self, r#type: Type, error: &str) -> &mut Self {
        self.answer(r#type, &self.nonces[r#type as usize].clone(), Some(error))
    }

    fn answer(&mut self, r#type: Type, nonce: &str, error: Option<&str>) -> &mut Self {
        let repeated = if self.variant == Variant::Sotw { self.names[r#type as usize].clone() } else { Vec::new() };
        let (names, error) = (repeated.iter().map(String::as_str).collect(), error.map(Into::into));
        self.send(Request { r#type: Some(r#type), nonce, error, names, ..Request::default() })
    }

    fn responses(&mut self) -> Vec<Response> {
        let responses: Vec<_> = std::iter::from_fn(|| self.session.poll(self.now)).collect();
        responses.iter().for_each(|it| self.nonces[it.r#type as usize] = it.nonce.to_string());
        responses
    }

    /// The responses that are due, each as its type, its resources and `-name` for each removal.
    fn sent(&mut self) -> Vec<String> {
        let line = |response: Response| {
            let removed = response.removed.iter().map(|name| format!("-{name}"));
            let words = response.resources.iter().map(|resource| show(resource)).chain(removed);
            words.fold(response.r#type.label().to_owned(), |line, word| line + " " + &word)
        };
        self.responses().into_iter().map(line).collect()
    }

    /// All that is sent while the proxy stays silent for so long.
    fn sent_within(&mut self, duration: Duration) -> Vec<String> {
        let (end, mut sent) = (self.now + duration, self.sent());
        while let Some(deadline) = self.session.deadline(self.now).filter(|deadline| *deadline <= end) {
            self.now = deadline;
            sent.extend(self.sent());
        }
        self.now = end;
        sent
    }

    /// Answers until nothing is due, rejecting each response that holds the word `bad`. Returns how many came.
    fn settle(&mut self) -> usize {
        self.settle_with(|_| {})
    }

    /// Shows `accepted` each resource that the proxy accepts.
    fn settle_with(&mut self, mut accepted: impl FnMut(&Arc<Resource>)) -> usize {
        let mut count = 0;
        loop {
            let responses = self.responses();
            if responses.is_empty() {
                return count;
            }
            count += responses.len();
            assert!(count < 1000, "the session never falls silent");
            for response in responses {
                let is_bad = response.resources.iter().any(|resource| show(resource).contains("bad"));
                response.resources.iter().filter(|_| !is_bad).for_each(&mut accepted);
                self.answer(response.r#type, &response.nonce.to_string(), is_bad.then_some("no"));
            }
        }
    }

    /// What the proxy rejects, as `type resource: origins`.
    fn rejections(&mut self) -> Vec<String> {
        self.session.take_rejections();
        let line = |it: &Rejection| {
            let origins = Vec::from_iter(it.origins.iter().map(|origin| format!("Object {}", origin.name.name)));
            format!("{} {}: {}", it.r#type.label(), it.resource, origins.join(", "))
        };
        self.session.rejections.iter().map(line).collect()
    }

    fn either<T>(&self, delta: T, sotw: T) -> T {
        if self.variant == Variant::Delta { delta } else { sotw }
    }
}
