//! One ADS call: a session driven by its proxy's requests, its Gateway's changes and the clock.
//!
//! The call is its own response body, so it runs only while the proxy takes what is written. A proxy that stops
//! reading is not listened to and has nothing queued for it, and goes straight to the newest snapshot when it resumes.

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use futures::stream;
use http::HeaderMap;
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::body::Incoming;
use tokio::{
    sync::watch,
    task::coop::consume_budget,
    time::{Instant, timeout},
};
use tonic::{Code, Status, body::Body};

use super::{
    Node,
    access::Credentials,
    feed::Revisions,
    limits::{self, RequestRate},
    nodes::{Progress, Registration, Variant},
    session::{Answer, Receipt, Session},
    shared::{Peer, Server, until},
    wire::{Chunks, HealthLog, Identity, Lists, Reader, Request, keep_spaces},
};
use crate::snapshot::Type;

/// The response body of a call whose request body is `requests`.
pub fn run(server: Arc<Server>, peer: Peer, credentials: Credentials, variant: Variant, requests: Incoming) -> Body {
    let address = peer.address;
    let opening = Box::pin(Stream::open(server.clone(), peer, credentials, variant, Reader::new(requests)));
    let frames = stream::unfold((State::Opening(opening), server), move |(state, server)| async move {
        let status = match state.next().await? {
            Ok((chunk, stream)) => return Some((Ok(Frame::data(chunk)), (State::Open(stream), server))),
            Err(status) => status,
        };
        if !matches!(status.code(), Code::Ok | Code::Unavailable) {
            server.refuse(address, status.message());
        }
        let mut trailers = HeaderMap::new();
        status.add_header(&mut trailers).ok()?;
        keep_spaces(&mut trailers);
        Some((Ok::<_, Infallible>(Frame::trailers(trailers)), (State::Ended, server)))
    });
    Body::new(StreamBody::new(frames))
}

enum State<F> {
    Opening(F),
    Open(Box<Stream>),
    Ended,
}

impl<F: Future<Output = Result<Box<Stream>, Status>>> State<F> {
    async fn next(self) -> Option<Result<(Bytes, Box<Stream>), Status>> {
        let stream = match self {
            Self::Opening(opening) => opening.await,
            Self::Open(stream) => Ok(stream),
            Self::Ended => return None,
        };
        Some(match stream {
            Ok(mut stream) => stream.next_chunk().await.map(|chunk| (chunk, stream)),
            Err(status) => Err(status),
        })
    }
}

struct Stream {
    server: Arc<Server>,
    id: String,
    gateway: Arc<str>,
    variant: Variant,
    health_log: HealthLog,
    zone: Option<String>,
    expires: Option<Instant>,
    requests: Reader,
    rate: RequestRate,
    resources: watch::Receiver<Revisions>,
    /// By which a rollout may choose it.
    names: [String; 2],
    session: Session,
    lists: Arc<Lists>,
    /// The lists that it has sent, kept for other proxies until this one has answered.
    held: [Option<Arc<Bytes>>; Type::ALL.len()],
    writing: Option<Chunks>,
    /// When the oldest change that the proxy has not answered in full was seen.
    behind_since: Option<Instant>,
    registration: Registration,
}

impl Stream {
    async fn open(
        server: Arc<Server>,
        peer: Peer,
        credentials: Credentials,
        variant: Variant,
        mut requests: Reader,
    ) -> Result<Box<Self>, Status> {
        let silent = |_| Status::deadline_exceeded(format!("no request came within {:?}", limits::GREETING));
        let start = timeout(limits::GREETING, requests.peek(limits::GREETING_BYTES)).await.map_err(silent)??;
        let identity = Identity::decode(variant, start)?;
        let (id, gateway) = (identity.id, Arc::<str>::from(identity.gateway));
        let admitted = credentials.authorize(&gateway).await.inspect_err(|_| peer.turn_away.notify_one())?;
        let first = requests.next().await?;

        tracing::info!(node = id, gateway = &*gateway, address = %peer.address, "a proxy connected");
        let node = Node {
            id: id.clone(),
            gateway: gateway.clone(),
            address: peer.address,
            envoy_version: identity.envoy_version,
            variant,
            connected_at: jiff::Timestamp::now(),
            progress: Progress::default(),
            rejections: Vec::new(),
        };
        let (names, registration) = (node.names(), server.nodes.register(node));
        let now = Instant::now().into_std();
        let (mut resources, precedents, lists) = server.feeds.follow(&gateway);
        let mut session = Session::new(gateway.clone(), variant, precedents);
        session.update(resources.borrow_and_update().for_proxy(&names), now);
        let mut stream = Box::new(Self {
            server,
            id,
            gateway,
            variant,
            health_log: identity.health_log,
            zone: identity.zone.or(admitted.zone),
            expires: peer.expires,
            requests,
            rate: RequestRate::new(now),
            resources,
            names,
            session,
            lists,
            held: Default::default(),
            writing: None,
            behind_since: None,
            registration,
        });
        // The first request tells a new proxy from one that reconnects, so the session must not run without it.
        stream.receive(&first)?;
        Ok(stream)
    }

    /// The next bytes to write, or the status that ends the call.
    async fn next_chunk(&mut self) -> Result<Bytes, Status> {
        loop {
            consume_budget().await;
            if let Some(chunk) = self.writing.as_mut().and_then(Iterator::next) {
                return Ok(chunk);
            }
            let now = Instant::now();
            self.writing = self.session.poll(now.into_std()).map(|mut response| {
                self.zone.iter().for_each(|zone| response.fit_to_zone(zone));
                let (r#type, metrics) = (response.r#type, &self.server.nodes.metrics);
                let list = self.lists.share(&response, self.variant, self.health_log);
                let chunks = response.encode(self.variant, self.health_log, list.as_deref().cloned());
                self.held[r#type as usize] = list;
                metrics.responses.add(r#type, 1);
                metrics.bytes.add(r#type, chunks.size);
                chunks
            });
            self.report(now);
            if self.writing.is_none() {
                self.wait(now).await?;
            }
        }
    }

    async fn wait(&mut self, now: Instant) -> Result<(), Status> {
        if self.expires.is_some_and(|expires| expires <= now) && self.session.is_idle() {
            return Err(Status::ok("the stream has reached its maximum age"));
        }
        let deadlines = [self.session.deadline(now.into_std()).map(Instant::from_std), self.expires];
        tokio::select! {
            message = self.requests.next() => self.receive(&message?)?,
            Ok(()) = self.resources.changed() => {
                let now = Instant::now();
                self.behind_since.get_or_insert(now);
                self.session.update(self.resources.borrow_and_update().for_proxy(&self.names), now.into_std());
            }
            () = until(deadlines.into_iter().flatten().filter(|deadline| *deadline > now).min()) => {}
        }
        Ok(())
    }

    fn receive(&mut self, message: &[u8]) -> Result<(), Status> {
        let request = Request::decode(self.variant, message)?;
        let Receipt { answer, asks } = self.session.receive(&request)?;
        if asks || answer.is_none() {
            self.rate.admit(message.len(), Instant::now().into_std())?;
        }
        if let Some(Answer::Rejected(r#type, reason)) = answer {
            self.server.nodes.metrics.rejections.add(r#type, 1);
            let (node, gateway) = (&self.id, &*self.gateway);
            tracing::warn!(node, gateway, r#type = r#type.label(), reason = &*reason, "a proxy rejected an update");
        }
        Ok(())
    }

    fn report(&mut self, now: Instant) {
        if let Some(rejections) = self.session.take_rejections() {
            self.registration.reject(rejections);
        }
        self.registration.report(self.session.progress());
        if self.session.is_idle() {
            self.held = Default::default();
            if let Some(since) = self.behind_since.take() {
                self.server.nodes.metrics.change_to_ack.observe((now - since).as_secs_f64());
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        tracing::info!(node = self.id, gateway = &*self.gateway, "a proxy disconnected");
    }
}
