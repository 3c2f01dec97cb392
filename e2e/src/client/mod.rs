//! Clients for HTTP/1.1, HTTP/2, gRPC and raw streams, in plaintext or over TLS. None retries or follows a redirect.

mod request;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::transport::{Channel, Endpoint};

pub use self::request::{Reply, Request, assert_outcomes};
use crate::{Ca, Certificate, PATIENCE};

/// A plaintext or TLS byte stream.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// How to reach a server. It holds no connection: each request opens its own, unless sent on a [`Connection`].
#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    host: String,
    http2: bool,
    source: Option<IpAddr>,
    preamble: String,
    /// Whom to trust, and the server name.
    tls: Option<(Ca, String)>,
    tls_versions: Vec<&'static SupportedProtocolVersion>,
    certificate: Option<Certificate>,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            host: address.to_string(),
            http2: false,
            source: None,
            preamble: String::new(),
            tls: None,
            tls_versions: rustls::ALL_VERSIONS.to_vec(),
            certificate: None,
        }
    }

    /// Sets `Host` or `:authority`, and leaves SNI as it is.
    pub fn host(self, host: &str) -> Self {
        Self { host: host.into(), ..self }
    }

    /// Speaks HTTP/2: with prior knowledge in plaintext, by ALPN over TLS.
    pub fn http2(self) -> Self {
        Self { http2: true, ..self }
    }

    /// Connects from another loopback address than 127.0.0.1.
    pub fn source(self, ip: impl Into<IpAddr>) -> Self {
        Self { source: Some(ip.into()), ..self }
    }

    /// Sends this first on each connection, as a load balancer sends a PROXY line.
    pub fn preamble(self, preamble: &str) -> Self {
        Self { preamble: preamble.into(), ..self }
    }

    /// Speaks TLS, with `name` as SNI and host.
    pub fn tls(self, ca: &Ca, name: &str) -> Self {
        Self { tls: Some((ca.clone(), name.into())), ..self.host(name) }
    }

    pub fn tls_version(self, only: &'static SupportedProtocolVersion) -> Self {
        Self { tls_versions: vec![only], ..self }
    }

    pub fn certificate(self, certificate: &Certificate) -> Self {
        Self { certificate: Some(certificate.clone()), ..self }
    }

    pub fn get(&self, path: &str) -> Request {
        self.request("GET", path)
    }

    /// An empty gRPC call to any method, such as `/shop.Cart/Add`, which the HTTP sample backend answers too.
    pub fn grpc(&self, method: &str) -> Request {
        let request = self.clone().http2().request("POST", method);
        request.header("content-type", "application/grpc").header("te", "trailers").body(vec![0; 5])
    }

    /// Connects, and reads the name with which a TCP sample backend greets.
    pub async fn greeted(&self) -> Result<(String, Box<dyn Stream>)> {
        let mut stream = BufReader::new(self.stream().await?);
        let mut name = String::new();
        ensure!(tokio::time::timeout(PATIENCE, stream.read_line(&mut name)).await?? > 0, "the connection was closed");
        Ok((name.trim_end().into(), Box::new(stream)))
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(self.clone(), method, path)
    }

    /// A channel for the clients in [`crate::grpc`]. It connects at its first call.
    pub fn channel(&self) -> Channel {
        let client = self.clone().http2();
        let endpoint = Endpoint::from_shared(format!("http://{}", self.address)).unwrap();
        endpoint.origin(self.origin().parse().unwrap()).connect_with_connector_lazy(tower::service_fn(move |_| {
            let client = client.clone();
            async move { client.stream().await.map(TokioIo::new) }
        }))
    }

    pub async fn connect(&self) -> Result<Connection> {
        let io = TokioIo::new(self.stream().await?);
        if self.http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
            tokio::spawn(connection);
            Ok(Connection(Sender::Http2(sender)))
        } else {
            let (sender, connection) = http1::handshake(io).await?;
            tokio::spawn(connection.with_upgrades());
            Ok(Connection(Sender::Http1(sender)))
        }
    }

    /// `kept`, unless the server has asked for it to be closed.
    pub(crate) async fn reuse(&self, kept: Option<Connection>) -> Result<Connection> {
        if let Some(mut connection) = kept
            && connection.ready().await.is_ok()
        {
            return Ok(connection);
        }
        self.connect().await
    }

    /// Upgrades to WebSocket and returns the stream, on which a sample backend echoes bytes.
    pub async fn websocket(&self, path: &str) -> Result<Box<dyn Stream>> {
        self.upgrade(self.get(path)).await
    }

    /// The same for a request with headers of its own.
    pub async fn upgrade(&self, request: Request) -> Result<Box<dyn Stream>> {
        let request = request.header("connection", "upgrade").header("upgrade", "websocket");
        let request =
            request.header("sec-websocket-version", "13").header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
        let response = self.connect().await?.start(&request).await?;
        ensure!(response.status() == 101, "the answer is {}", response.status());
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
    }

    pub async fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(if self.tls.is_some() { Box::new(self.handshake().await?) } else { Box::new(self.tcp().await?) })
    }

    /// The payload of the server's first HTTP/2 `SETTINGS` frame: six bytes for each setting.
    pub async fn http2_settings(&self) -> Result<Vec<u8>> {
        let mut stream = self.stream().await?;
        stream.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").await?;
        let mut head = [0; 9];
        stream.read_exact(&mut head).await?;
        let mut settings = vec![0; head[2].into()];
        stream.read_exact(&mut settings).await?;
        Ok(settings)
    }

    /// A TLS stream, for tests that look at what was negotiated.
    pub async fn handshake(&self) -> Result<TlsStream<TcpStream>> {
        let (ca, name) = self.tls.as_ref().expect("the client speaks TLS");
        let config = ClientConfig::builder_with_provider(crate::pki::crypto());
        let config = config.with_protocol_versions(&self.tls_versions)?.with_root_certificates(ca.roots());
        let mut config = match &self.certificate {
            Some(certificate) => config.with_client_auth_cert(vec![certificate.der()], certificate.key_der())?,
            None => config.with_no_client_auth(),
        };
        config.alpn_protocols = vec![if self.http2 { "h2" } else { "http/1.1" }.into()];
        Ok(TlsConnector::from(Arc::new(config)).connect(name.clone().try_into()?, self.tcp().await?).await?)
    }

    async fn tcp(&self) -> Result<TcpStream> {
        let socket = if self.address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        if let Some(ip) = self.source {
            socket.bind((ip, 0).into())?;
        }
        let mut stream = socket.connect(self.address).await?;
        stream.set_nodelay(true)?;
        stream.write_all(self.preamble.as_bytes()).await?;
        Ok(stream)
    }

    fn origin(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.host)
    }
}

/// One HTTP connection. It never reconnects, so a request that succeeds on it proves that it was not cut.
pub struct Connection(Sender);

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Connection {
    pub async fn send(&mut self, request: &Request) -> Result<Reply> {
        let exchange = async {
            let (head, body) = self.start(request).await?.into_parts();
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, body: body.collect().await?.to_bytes() })
        };
        tokio::time::timeout(PATIENCE, exchange).await?
    }

    async fn start(&mut self, request: &Request) -> Result<http::Response<hyper::body::Incoming>> {
        self.ready().await?;
        Ok(match &mut self.0 {
            Sender::Http1(sender) => sender.send_request(request.to_http1()?).await?,
            Sender::Http2(sender) => sender.send_request(request.to_http2()?).await?,
        })
    }

    async fn ready(&mut self) -> hyper::Result<()> {
        match &mut self.0 {
            Sender::Http1(sender) => sender.ready().await,
            Sender::Http2(sender) => sender.ready().await,
        }
    }
}
