//! Accepts connections, and routes their calls to ADS, to the access log service or to gRPC health.

use std::{
    convert::Infallible,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{FutureExt, future::OptionFuture};
use http::{HeaderValue, Request, Response, header::CONTENT_TYPE};
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tonic::{Code, Status, body::Body};
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};
use tower::ServiceExt;

use super::shared::{Peer, Server, until};
use super::{Nodes, Options, Tls, access, evidence, feed::Feeds, limits, nodes::Variant, stream, wire::keep_spaces};
use crate::snapshot::Snapshot;

const ADS: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService/";
const HEALTH: &str = "/grpc.health.v1.Health/";
/// How long a connection past its age may go on, so that its stream can end between two updates.
pub const FAREWELL: Duration = Duration::from_secs(10);
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// Bounds what waits in memory for a proxy that reads slowly.
const SEND_BUFFER_BYTES: usize = 32 << 10;

/// Serves proxies until `shutdown`. While `snapshots` holds `None` they wait, and keep what they have.
pub async fn serve(
    listener: TcpListener,
    mut snapshots: watch::Receiver<Option<Snapshot>>,
    options: Options,
    nodes: Arc<Nodes>,
    shutdown: impl Future<Output = ()>,
) {
    limits::raise_open_files();
    let reporter = HealthReporter::new();
    let mut synced = snapshots.borrow_and_update().is_some();
    if !synced {
        reporter.set_service_status("", ServingStatus::NotServing).await;
    }
    let health = HealthServer::new(HealthService::from_health_reporter(reporter.clone()));
    let server = Arc::new(Server { feeds: Feeds::new(snapshots.clone()), options, nodes, health });
    let mut connections = JoinSet::new();
    let mut shutdown = pin!(shutdown);
    let mut reloading = pin!(OptionFuture::from(server.options.tls.as_ref().map(Tls::follow_files)).fuse());
    loop {
        tokio::select! {
            () = &mut shutdown => return,
            _ = &mut reloading => {}
            Some(_) = connections.join_next() => {}
            Ok(()) = snapshots.changed() => {
                server.feeds.refresh();
                if !std::mem::replace(&mut synced, true) {
                    reporter.set_service_status("", ServingStatus::Serving).await;
                }
            }
            accepted = listener.accept() => match accepted {
                Ok((socket, address)) if connections.len() < limits::CONNECTIONS => {
                    connections.spawn(server.clone().accept(socket, (address.ip().to_canonical(), address.port()).into()));
                }
                Ok((_, address)) => server.refuse(address, &format!("{} connections are open", limits::CONNECTIONS)),
                Err(error) => {
                    tracing::warn!("cannot accept an xDS connection: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

impl Server {
    async fn accept(self: Arc<Self>, socket: TcpStream, address: SocketAddr) {
        if let Err(error) = self.greet(socket, address).await {
            tracing::debug!(%address, "an xDS connection failed: {error:#}");
        }
    }

    async fn greet(self: Arc<Self>, socket: TcpStream, address: SocketAddr) -> Result<()> {
        socket.set_nodelay(true)?;
        let expires = self.options.max_stream_age.map(|age| Instant::now() + age.mul_f64(1.0 - fastrand::f64() / 4.0));
        let local = socket.local_addr()?;
        let barred = self.options.users.as_ref().and_then(|users| access::check_user(users, address, local).err());
        let barred = barred.map(Arc::new);
        let mut peer = Peer { address, expires, turn_away: Arc::default(), certified: None, barred };
        let Some(tls) = &self.options.tls else { return self.converse(socket, peer).await };
        let handshake = Box::pin(timeout(limits::GREETING, tls.acceptor().await.accept(socket)));
        let socket = handshake.await.context("no TLS handshake")?.inspect_err(|error| {
            // A probe of the port connects and leaves, which is not worth a warning.
            if error.kind() == std::io::ErrorKind::InvalidData {
                self.refuse(address, &error.to_string());
            }
        })?;
        let Some(chain) = socket.get_ref().1.peer_certificates().map(<[_]>::to_vec) else {
            return Box::pin(self.converse(socket, peer)).await;
        };
        peer.certified = chain.first().map(access::certified_gateways);
        tokio::select! {
            // First, since a resumed TLS session brings its certificate along unchecked.
            biased;
            reason = tls.until_untrusted(&chain) => {
                self.refuse(address, &format!("its certificate is no longer valid: {reason}"));
                Ok(())
            }
            ended = Box::pin(self.clone().converse(socket, peer)) => ended,
        }
    }

    async fn converse(
        self: Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
    ) -> Result<()> {
        let (expires, called) = (peer.expires, AtomicBool::new(false));
        let service = service_fn(|request| {
            called.store(true, Ordering::Relaxed);
            self.clone().route(peer.clone(), request)
        });
        let mut connection = pin!(
            http2::Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .auto_date_header(false)
                .max_concurrent_streams(limits::STREAMS_PER_CONNECTION)
                .max_send_buf_size(SEND_BUFFER_BYTES)
                .keep_alive_interval(limits::PING_INTERVAL)
                .keep_alive_timeout(limits::PING_TIMEOUT)
                .serve_connection(TokioIo::new(socket), service)
        );
        let unused = async {
            sleep(limits::GREETING).await;
            if called.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! {
            ended = &mut connection => return Ok(ended?),
            () = unused => {}
            () = until(expires) => {}
            () = peer.turn_away.notified() => {
                // Behind an HTTP/2 load balancer the connection may carry other proxies' streams, which go on.
                connection.as_mut().graceful_shutdown();
                tokio::select! {
                    ended = &mut connection => return Ok(ended?),
                    () = until(expires) => {}
                }
            }
        }
        connection.as_mut().graceful_shutdown();
        Ok(timeout(FAREWELL, connection).await??)
    }

    /// Health is open to all who can connect: it tells nothing, and probes carry no token.
    async fn route(self: Arc<Self>, peer: Peer, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        if request.uri().path().starts_with(HEALTH) {
            return self.health.clone().oneshot(request).await;
        }
        let (tokens, address) = (self.options.tokens.as_ref(), peer.address);
        let credentials = match &peer.barred {
            Some(refusal) => Err(Status::clone(refusal)),
            None => access::Credentials::new(peer.certified.clone(), tokens, request.headers()),
        };
        if let Some(observer) = self.options.observer.as_ref().filter(|_| request.uri().path() == evidence::METHOD) {
            let ended = async { evidence::receive(observer, credentials?, request.into_body()).await };
            let status = ended.await.err().unwrap_or_else(|| Status::ok(""));
            if matches!(status.code(), Code::PermissionDenied | Code::Unauthenticated | Code::InvalidArgument) {
                self.refuse(address, status.message());
            }
            return Ok(status.into_http());
        }
        let call = credentials.and_then(|credentials| Ok((credentials, variant(request.uri().path())?)));
        Ok(match call {
            Ok((credentials, variant)) => {
                let mut response = Response::new(stream::run(self, peer, credentials, variant, request.into_body()));
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
                response
            }
            Err(status) => {
                self.refuse(address, status.message());
                let mut response = status.into_http();
                keep_spaces(response.headers_mut());
                response
            }
        })
    }
}

fn variant(path: &str) -> Result<Variant, Status> {
    match path.strip_prefix(ADS) {
        Some("DeltaAggregatedResources") => Ok(Variant::Delta),
        Some("StreamAggregatedResources") => Ok(Variant::Sotw),
        _ => Err(Status::unimplemented("only the Aggregated Discovery Service is served: use `ads: {}`")),
    }
}
