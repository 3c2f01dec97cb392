//! The limit on a request's body, which takes two filters.
//!
//! The buffer filter refuses a body that outgrows it, but never counts the last piece, which may be all of it. It does
//! leave the true size in `Content-Length`, and the fault filter after it refuses by that.

use envoy_types::pb::envoy::{
    config::route::v3::{HeaderMatcher, header_matcher::HeaderMatchSpecifier},
    extensions::filters::http::{
        buffer::v3::{Buffer, BufferPerRoute, buffer_per_route::Override},
        fault::v3::{FaultAbort, HttpFault, fault_abort::ErrorType},
    },
    r#type::v3::{FractionalPercent, Int64Range},
};

use super::proto::{number, rest};
use crate::model::Quantity;

pub fn buffer(limit: Quantity) -> BufferPerRoute {
    BufferPerRoute { r#override: Some(Override::Buffer(Buffer { max_request_bytes: number(bytes(limit)) })) }
}

pub fn check(limit: Quantity) -> HttpFault {
    let too_large = HeaderMatchSpecifier::RangeMatch(Int64Range { start: i64::from(bytes(limit)) + 1, end: i64::MAX });
    let always = FractionalPercent { numerator: 100, ..rest() };
    HttpFault {
        headers: vec![HeaderMatcher {
            name: "content-length".into(),
            header_match_specifier: Some(too_large),
            ..rest()
        }],
        abort: Some(FaultAbort { error_type: Some(ErrorType::HttpStatus(413)), percentage: Some(always), ..rest() }),
        ..rest()
    }
}

fn bytes(limit: Quantity) -> u32 {
    limit.bytes.try_into().unwrap_or(u32::MAX)
}
