//! What a feature may look up while it resolves its field. All that it finds is recorded as a need of its value.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use crate::{
    api::{
        Document, Key, Kind, Manifest, Problem, Quantity,
        core::Data,
        reference::{BackendRef, DataRef, ObjectRef},
    },
    model::{BackendPort, Needs, Remote, Secret, SecretContent, Tenants, Upstream},
};

/// The other objects. Each method takes the policy that refers to one, and the pointer of that reference.
pub trait Objects {
    /// Present in a cluster.
    fn tenants(&self) -> Option<&Tenants>;

    /// A Secret or a ConfigMap.
    fn data(&self, from: &Key, reference: &ObjectRef, kind: Kind, at: &str) -> Result<Arc<Manifest<Data>>, Problem>;

    /// A Service or a Backend, with its upstream unless its BackendTLSPolicy is broken.
    fn backend(&self, from: &Key, to: &BackendRef, grpc: bool, at: &str) -> Result<(Key, Option<Upstream>), Problem>;

    /// The same without an upstream, for the policies of backends, which cannot know of each other yet.
    fn destination(&self, from: &Key, to: &BackendRef, at: &str) -> Result<BackendPort, Problem>;

    /// The content of a descriptor set among the served files.
    fn file(&self, name: &str) -> Option<Vec<u8>>;

    /// `Some(None)` where the operator has named none, and None where that is not known.
    fn rate_limit_service(&self) -> Option<Option<Upstream>>;

    /// The same backend, in a cluster that is replaced rather than changed.
    fn for_authorization(&self, upstream: Upstream, is_forward: bool) -> Upstream;

    /// None where nothing is fetched.
    fn document(&self, id: &Arc<str>) -> Option<Document>;

    /// A certificate with its key, from a TLS Secret.
    fn key_pair(&self, from: &Key, reference: &ObjectRef, at: &str) -> Result<Arc<Secret>, Problem>;

    /// CA certificates in PEM. None without references.
    fn authorities(&self, from: &Key, references: &[ObjectRef], at: &str) -> Result<Option<Arc<str>>, Problem>;
}

pub struct Resolve<'a> {
    pub policy: &'a Key,
    pub objects: &'a dyn Objects,
    /// Faults that their field goes on in spite of.
    pub problems: Vec<Problem>,
    /// The Services and Backends that the policy names.
    pub backends: Vec<Key>,
    pub remotes: Vec<Remote>,
    pub(super) needs: Needs,
}

impl<'a> Resolve<'a> {
    pub fn new(policy: &'a Key, objects: &'a dyn Objects) -> Self {
        Self {
            policy,
            objects,
            problems: Vec::new(),
            backends: Vec::new(),
            remotes: Vec::new(),
            needs: Needs::default(),
        }
    }

    pub(super) fn in_cluster(&self) -> bool {
        self.objects.tenants().is_some()
    }

    /// Records the fault in a value whose field goes on without it.
    pub(super) fn salvage<T>(&mut self, checked: Result<T, Problem>) -> Option<T> {
        checked.map_err(|problem| self.problems.push(problem)).ok()
    }

    /// The nearest size in the range.
    pub(super) fn within(&mut self, size: Quantity, range: RangeInclusive<u64>, at: &str) -> Quantity {
        if !range.contains(&size.bytes) {
            let remedy = format!("give from {} to {}", range.start(), range.end());
            self.problems.push(Problem::invalid(at, format!("{} bytes is out of range", size.bytes), remedy));
        }
        Quantity { bytes: size.bytes.clamp(*range.start(), *range.end()) }
    }

    /// One entry of a Secret or a ConfigMap, by default the `usual` one or else the only one. `stand_in` is a valid one, for where the object
    /// is kept out of the files.
    pub(super) fn entry(
        &mut self,
        (kind, reference, usual): (Kind, &DataRef, &str),
        stand_in: &str,
        at: &str,
    ) -> Result<(Key, Vec<u8>), Problem> {
        let entry = reference.key.as_deref().unwrap_or(usual);
        let (name, namespace) = (reference.name.as_str().into(), reference.namespace.as_deref().map(Box::from));
        let object = ObjectRef { name, namespace, ..ObjectRef::default() };
        let (key, mut entries) = self.entries(kind, &object, (entry, stand_in), at)?;
        if reference.key.is_none() && kind == Kind::ConfigMap && entries.len() == 1 {
            return Ok((key, entries.into_values().next().unwrap_or_default()));
        }
        let absent = format!("{key} has no entry {entry}");
        Ok((
            key,
            entries
                .remove(entry)
                .ok_or_else(|| Problem::new("NotFound", at, absent, "add it, or name another in key"))?,
        ))
    }

    /// Text that is written in the policy or kept in a ConfigMap. `at` is the parent of both fields.
    pub(super) fn text(
        &mut self,
        inline: Option<String>,
        stored: Option<&DataRef>,
        usual: &str,
        at: &str,
    ) -> Result<String, Problem> {
        let Some(reference) = stored else { return Ok(inline.unwrap_or_default()) };
        let at = format!("{at}/configMapRef");
        let (key, bytes) = self.entry((Kind::ConfigMap, reference, usual), "", &at)?;
        let text = String::from_utf8(bytes)
            .map_err(|_| Problem::invalid(&at, format!("the entry of {key} is not text"), "save it as UTF-8"))?;
        Ok(text.trim_start_matches('\u{feff}').into())
    }

    /// One line of ASCII from a Secret. One that was saved from a file or by `echo` ends in a line break.
    pub(super) fn line(&mut self, reference: &DataRef, usual: &str, at: &str) -> Result<String, Problem> {
        let (key, bytes) = self.entry((Kind::Secret, reference, usual), "stand-in", at)?;
        let line = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned();
        if line.is_empty() || !line.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
            return Err(Problem::invalid(
                at,
                format!("the entry of {key} is empty, or is not one line of ASCII"),
                "correct it",
            ));
        }
        Ok(line)
    }

    /// All entries, with one that stands in for them.
    pub(super) fn entries(
        &mut self,
        kind: Kind,
        reference: &ObjectRef,
        (name, stand_in): (&str, &str),
        at: &str,
    ) -> Result<(Key, BTreeMap<String, Vec<u8>>), Problem> {
        self.needs.is_sensitive |= kind == Kind::Secret;
        let data = self.objects.data(self.policy, reference, kind, at)?;
        let is_real = !data.spec.0.contains_key(Data::STAND_IN);
        Ok((data.key.clone(), if is_real { data.spec.0.clone() } else { [(name.into(), stand_in.into())].into() }))
    }

    /// A service that proxies call on the policy's behalf. `at` is the parent of its `backendRef`.
    pub(super) fn service(&mut self, reference: &BackendRef, grpc: bool, at: &str) -> Result<Upstream, Problem> {
        let upstream = self.backend(reference, grpc, at)?;
        Ok(self.need(upstream))
    }

    /// Text that proxies get over SDS, under a name that outlasts its change.
    pub(super) fn secret(&mut self, name: &str, text: String) -> Arc<Secret> {
        let name = format!("{}/{}/{name}", self.policy.kind, self.policy.name).to_lowercase().into();
        let secret = Arc::new(Secret { name, content: SecretContent::Text(text), origins: vec![self.policy.clone()] });
        self.needs.secrets.push(secret.clone());
        secret
    }

    pub(super) fn need(&mut self, upstream: Upstream) -> Upstream {
        self.needs.upstreams.push(upstream.clone());
        upstream
    }

    /// A service that proxies need only if the caller [says so](Self::need).
    pub(super) fn backend(&mut self, reference: &BackendRef, grpc: bool, at: &str) -> Result<Upstream, Problem> {
        let at = format!("{at}/backendRef");
        let (key, upstream) = self.objects.backend(self.policy, reference, grpc, &at)?;
        let message = format!("the BackendTLSPolicy of {key} is broken");
        self.backends.push(key);
        upstream.ok_or_else(|| Problem::invalid(&at, message, "see that policy's status"))
    }
}
