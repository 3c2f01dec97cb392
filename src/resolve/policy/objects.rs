//! The references of policies' fields, followed as any others are.

use std::sync::Arc;

use crate::{
    api::{
        Document, Key, Kind, Manifest, Problem, Transport,
        core::Data,
        reference::{BackendRef, ObjectRef},
    },
    feature::Objects,
    model::{BackendPort, Protocol, Secret, Tenants, Upstream},
    resolve::{
        Resolver, backend, cluster,
        reference::{fetch, follow},
        tls,
    },
};

impl Objects for Resolver {
    fn tenants(&self) -> Option<&Tenants> {
        self.settings.tenants.as_ref()
    }

    fn data(&self, from: &Key, reference: &ObjectRef, kind: Kind, at: &str) -> Result<Arc<Manifest<Data>>, Problem> {
        fetch(self, &follow(self, from, reference, &[kind], at)?, at)
    }

    fn backend(&self, from: &Key, to: &BackendRef, grpc: bool, at: &str) -> Result<(Key, Option<Upstream>), Problem> {
        let destination = backend::destination(self, from, to, Transport::Tcp, at)?;
        Ok((destination.backend.key.clone(), destination.for_requests(self, grpc)))
    }

    fn destination(&self, from: &Key, to: &BackendRef, at: &str) -> Result<BackendPort, Problem> {
        Ok(backend::destination(self, from, to, Transport::Tcp, at)?.backend)
    }

    fn file(&self, name: &str) -> Option<Vec<u8>> {
        let stored = (!self.in_cluster()).then(|| self.get::<Data>(&Data::key_of_file(name)))??;
        stored.spec.0.values().next().cloned()
    }

    fn rate_limit_service(&self) -> Option<Option<Upstream>> {
        let remote = |(host, port)| Upstream::Remote { host, port, protocol: Protocol::Http2, tls: None };
        let service = self.settings.rate_limit_service.clone().map(remote);
        (service.is_some() || self.settings.fetches).then_some(service)
    }

    fn for_authorization(&self, upstream: Upstream, is_forward: bool) -> Upstream {
        cluster::for_authorization(self, upstream, is_forward)
    }

    fn document(&self, id: &Arc<str>) -> Option<Document> {
        self.settings.fetches.then(|| self.documents.get(id).unwrap_or_default())
    }

    fn key_pair(&self, from: &Key, reference: &ObjectRef, at: &str) -> Result<Arc<Secret>, Problem> {
        let (found, problem) = tls::certificate(self, from, reference, at);
        found.map(|own| own.pair.secret.clone()).ok_or_else(|| problem.unwrap_or_else(|| Problem::unreadable("no key")))
    }

    fn authorities(&self, from: &Key, references: &[ObjectRef], at: &str) -> Result<Option<Arc<str>>, Problem> {
        let (pem, problems) = tls::authorities(self, from, references, at);
        problems.into_iter().next().map_or(Ok(pem), Err)
    }
}
