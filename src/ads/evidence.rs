//! Takes the access logs that proxies send while a change rolls out. Nothing of an entry is kept but its count.

use std::{sync::Arc, time::Duration};

use envoy_types::pb::{
    envoy::{
        data::accesslog::v3::HttpAccessLogEntry,
        service::accesslog::v3::{StreamAccessLogsMessage, stream_access_logs_message::LogEntries},
    },
    google::protobuf::value::Kind,
};
use hyper::body::Incoming;
use prost::Message;
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::{access::Credentials, limits, wire::Reader};

pub const METHOD: &str = "/envoy.service.accesslog.v3.AccessLogService/StreamAccessLogs";
/// Reading waits this long for each entry. Envoy then drops what it cannot send, so a busy worker gives a sample.
const PACE: Duration = Duration::from_micros(200);
/// UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, UNAVAILABLE and DATA_LOSS. The others are the client's doing.
const GRPC_FAILURES: [&str; 6] = ["2", "4", "12", "13", "14", "15"];

/// Takes a Gateway's `namespace/name`, and some requests that one of its proxies has finished.
#[derive(Clone)]
pub struct Observer {
    /// The namespace and the key of the metadata that holds a request's mark.
    pub mark: [&'static str; 2],
    pub observe: Arc<Observe>,
}

type Observe = dyn Fn(&str, &[Observation]) + Send + Sync;

pub struct Observation<'a> {
    pub mark: &'a str,
    /// The name of the rule that took it, if any did.
    pub rule: Option<&'a str>,
    pub authority: &'a str,
    /// As the client sent it, with the query.
    pub path: &'a str,
    pub failed: bool,
}

/// Returns the status that ends the call.
pub async fn receive(observer: &Observer, credentials: Credentials, body: Incoming) -> Result<(), Status> {
    let mut messages = Reader::new(body);
    let decode =
        |bytes| StreamAccessLogsMessage::decode(bytes).map_err(|_| Status::invalid_argument("this is no access log"));
    let silent = |_| Status::deadline_exceeded("no access log came");
    let start = timeout(limits::GREETING, messages.peek(limits::GREETING_BYTES)).await.map_err(silent)??;
    // A message too large for that is from no proxy, and is not held before its sender is known.
    let mut message = decode(bytes::Bytes::copy_from_slice(start))?;
    let gateway = message.identifier.take().and_then(|own| own.node).map(|node| node.cluster).unwrap_or_default();
    if gateway.len() > limits::NODE_FIELD_BYTES {
        return Err(Status::invalid_argument("node.cluster names no Gateway"));
    }
    credentials.authorize(&gateway).await?;
    loop {
        let message = decode(messages.next().await?)?;
        let Some(LogEntries::HttpLogs(logs)) = message.log_entries else { continue };
        let observations: Vec<_> =
            logs.log_entry.iter().filter_map(|entry| observation(entry, observer.mark)).collect();
        (observer.observe)(&gateway, &observations);
        sleep(PACE * observations.len() as u32).await;
    }
}

fn observation<'a>(entry: &'a HttpAccessLogEntry, [namespace, key]: [&str; 2]) -> Option<Observation<'a>> {
    let (common, request, response) =
        (entry.common_properties.as_ref()?, entry.request.as_ref()?, entry.response.as_ref()?);
    let Kind::StringValue(mark) =
        common.metadata.as_ref()?.filter_metadata.get(namespace)?.fields.get(key)?.kind.as_ref()?
    else {
        return None;
    };
    let is_unrouted = common.response_flags.as_ref().is_some_and(|flags| flags.no_route_found);
    let grpc_status = response.response_trailers.get("grpc-status").or(response.response_headers.get("grpc-status"));
    // A request without a status is one whose client gave up waiting.
    let status_fails = response.response_code.is_none_or(|code| code.value >= 500 || code.value == 0);
    Some(Observation {
        mark,
        rule: Some(common.route_name.as_str()).filter(|name| !name.is_empty() && !is_unrouted),
        authority: &request.authority,
        path: if request.original_path.is_empty() { &request.path } else { &request.original_path },
        failed: is_unrouted
            || status_fails
            || grpc_status.is_some_and(|status| GRPC_FAILURES.contains(&status.as_str())),
    })
}
