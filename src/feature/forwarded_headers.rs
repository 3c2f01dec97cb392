//! `forwardedHeaders`.

use super::{Guard, Merge, prelude::*};
use crate::envoy::headers;

/// Headers that tell the backend about the request, in place of any that the client sent. Those of all policies above
/// a rule apply.
#[derive(PartialEq, Deserialize, JsonSchema)]
pub struct ForwardedHeaders(#[schemars(length(max = 32))] Vec<Forwarded>);

#[derive(PartialEq, Deserialize, JsonSchema)]
struct Forwarded {
    /// The header's name.
    name: String,
    /// What it holds. `CertificateVerdict` is `SUCCESS` for a client certificate that is verified, and else `NONE`.
    from: Fact,
    /// Whether it goes to the client instead.
    #[serde(default, rename = "inResponse")]
    in_response: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
enum Fact {
    ClientAddress,
    Host,
    Port,
    Scheme,
    #[serde(rename = "URI")]
    Uri,
    #[serde(rename = "RequestID")]
    RequestId,
    Certificate,
    CertificateIssuer,
    CertificateSubject,
    CertificateVerdict,
}

impl Feature for ForwardedHeaders {
    type Policy = TrafficPolicy;
    type Spec = Self;
    const FIELD: &str = "forwardedHeaders";
    const MERGE: Merge = Merge::Add;

    fn resolve(Self(all): Self, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let checked = all.into_iter().enumerate().filter_map(|(index, own)| {
            cx.salvage(text::modified_header(&own.name, &format!("{at}/{index}/name")).and(Ok(own)))
        });
        Ok(Self(checked.collect()))
    }

    fn encode(&self, out: &mut RouteOut) {
        self.0.iter().for_each(|own| {
            out.facts[usize::from(own.in_response)].push(headers::set(&own.name, own.from.format().into()))
        });
    }

    fn describe(&self) -> String {
        format!("sets {}", list(self.0.iter().map(|own| &own.name)))
    }

    fn weakens(&self, _: Option<&Self>) -> bool {
        false
    }

    /// A backend takes what is said of a certificate on trust, by whichever rule a request comes.
    fn guard(Self(all): &Self) -> Guard {
        use Fact::*;
        let of_certificates = |own: &&Forwarded| {
            matches!(own.from, Certificate | CertificateIssuer | CertificateSubject | CertificateVerdict)
        };
        Guard { vouches: all.iter().filter(of_certificates).map(|own| own.name.clone()).collect(), ..Guard::OFF }
    }
}

impl ForwardedHeaders {
    /// Whether the client's address takes the place of its own `X-Forwarded-For`.
    pub fn replaces_forwarded_for(&self) -> bool {
        let is_it = |own: &&Forwarded| own.name.eq_ignore_ascii_case("x-forwarded-for") && !own.in_response;
        self.0.iter().filter(is_it).any(|own| own.from == Fact::ClientAddress)
    }
}

impl Fact {
    fn format(self) -> &'static str {
        match self {
            Self::ClientAddress => "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%",
            Self::Host => "%REQ(:authority)%",
            Self::Port => "%DOWNSTREAM_LOCAL_PORT%",
            Self::Scheme => "%REQ(x-forwarded-proto)%",
            Self::Uri => "%REQ(:path)%",
            Self::RequestId => "%REQ(x-request-id)%",
            Self::Certificate => "%DOWNSTREAM_PEER_CERT%",
            Self::CertificateIssuer => "%DOWNSTREAM_PEER_ISSUER%",
            Self::CertificateSubject => "%DOWNSTREAM_PEER_SUBJECT%",
            Self::CertificateVerdict => {
                "%CEL(connection.mtls && connection.peer_certificate_valid ? 'SUCCESS' : 'NONE')%"
            }
        }
    }
}
