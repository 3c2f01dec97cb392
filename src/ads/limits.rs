//! What one client may cost. `docs/reliability.md` states each of these.

use std::time::{Duration, Instant};

use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
use tonic::Status;

pub const CONNECTIONS: usize = 50_000;
pub const STREAMS_PER_CONNECTION: u32 = 4;
/// A delta proxy that reconnects lists all that it holds, which passes gRPC's usual 4 MiB.
pub const REQUEST_BYTES: usize = 32 << 20;
/// For each type, in one request and in a subscription. [`REQUEST_BYTES`] bounds the subscription's names too.
pub const NAMES: usize = 250_000;
/// For a node's id and its Gateway, which go into logs and debug routes.
pub const NODE_FIELD_BYTES: usize = 1024;
/// For each of the TLS handshake, a connection's first call and a stream's first request.
pub const GREETING: Duration = Duration::from_secs(10);
/// How much is read from a client that is not authorised yet. Envoy's node takes about a quarter of it.
pub const GREETING_BYTES: usize = 256 << 10;
pub const PING_INTERVAL: Duration = Duration::from_secs(30);
pub const PING_TIMEOUT: Duration = Duration::from_secs(20);

const REQUEST_BURST: u32 = 10_000;
const REQUESTS_PER_SECOND: u32 = 100;
/// A request counts once more for each of these that it holds.
const BYTES_PER_REQUEST: usize = 16 << 10;

/// Each connection takes a file descriptor, and most systems start a process with a soft limit of 1024.
pub fn raise_open_files() {
    let maximum = getrlimit(Nofile).maximum;
    if let Err(error) = setrlimit(Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files, which bounds the number of proxies: {error}");
    }
}

/// Bounds the requests of one stream that do anything but answer a response.
pub struct RequestRate {
    /// When all requests so far are paid for at the steady rate.
    paid_at: Instant,
}

impl RequestRate {
    pub fn new(now: Instant) -> Self {
        Self { paid_at: now }
    }

    pub fn admit(&mut self, bytes: usize, now: Instant) -> Result<(), Status> {
        let each = Duration::from_secs(1) / REQUESTS_PER_SECOND;
        self.paid_at = self.paid_at.max(now) + each * (1 + bytes / BYTES_PER_REQUEST) as u32;
        if self.paid_at > now + each * REQUEST_BURST {
            let limit = format!("{REQUESTS_PER_SECOND} a second, after a burst of {REQUEST_BURST}");
            return Err(Status::resource_exhausted(format!("too many requests: the limit is {limit}")));
        }
        Ok(())
    }
}

pub fn too_many_names() -> Status {
    let limit = format!("{NAMES} of one type, in {} MiB", REQUEST_BYTES >> 20);
    Status::resource_exhausted(format!("too many resource names: the limit is {limit}"))
}
