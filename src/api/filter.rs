//! The filters of HTTPRoute and GRPCRoute.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reference::{BackendRef, ObjectRef};

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Filter {
    RequestHeaderModifier {
        request_header_modifier: HeaderModifier,
    },
    ResponseHeaderModifier {
        response_header_modifier: HeaderModifier,
    },
    RequestRedirect {
        request_redirect: Redirect,
    },
    #[serde(rename = "URLRewrite")]
    UrlRewrite {
        url_rewrite: Rewrite,
    },
    RequestMirror {
        request_mirror: Mirror,
    },
    #[serde(rename = "CORS")]
    Cors {
        cors: Cors,
    },
    ExtensionRef {
        extension_ref: ObjectRef,
    },
    ExternalAuth {
        external_auth: Box<ExternalAuth>,
    },
    /// Whatever later versions add.
    #[serde(other)]
    Unsupported,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct HeaderModifier {
    /// Headers that replace any of the same name.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub set: Vec<Header>,
    /// Headers that go beside any of the same name.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub add: Vec<Header>,
    /// The names of headers to remove.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub remove: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Header {
    /// The header's name.
    pub name: String,
    /// Its value, as plain text.
    #[schemars(length(max = 4096))]
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Redirect {
    pub scheme: Option<String>,
    pub hostname: Option<String>,
    pub port: Option<u16>,
    pub path: Option<PathModifier>,
    /// 302 unless given.
    pub status_code: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Rewrite {
    pub hostname: Option<String>,
    pub path: Option<PathModifier>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "type")]
pub enum PathModifier {
    ReplaceFullPath {
        #[serde(rename = "replaceFullPath")]
        path: String,
    },
    ReplacePrefixMatch {
        #[serde(rename = "replacePrefixMatch")]
        prefix: String,
    },
    /// Only a policy has this.
    #[serde(skip)]
    Regex {
        pattern: String,
        /// With `\1` for a group, as in RE2.
        substitution: String,
    },
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mirror {
    pub backend_ref: BackendRef,
    pub percent: Option<u32>,
    pub fraction: Option<Fraction>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExternalAuth {
    /// `HTTP` or `GRPC`.
    pub protocol: String,
    pub backend_ref: BackendRef,
    #[serde(default)]
    pub grpc: AuthCall,
    #[serde(default)]
    pub http: AuthCall,
    #[serde(default)]
    pub forward_body: ForwardBody,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthCall {
    pub path: String,
    pub allowed_headers: Vec<String>,
    pub allowed_response_headers: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ForwardBody {
    pub max_size: u32,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Fraction {
    pub numerator: u32,
    pub denominator: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cors {
    /// The origins whose pages may call, such as `https://app.example.com`. `*` stands for any leading labels of a
    /// host, or alone for any origin.
    #[serde(default)]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253)))]
    pub allow_origins: Vec<String>,
    /// Whether browsers may send cookies and other credentials.
    #[serde(default)]
    pub allow_credentials: bool,
    #[serde(default)]
    #[schemars(skip)]
    pub allow_methods: Vec<String>,
    /// Request headers that pages may set. gRPC-Web adds its own.
    #[serde(default)]
    #[schemars(length(max = 64))]
    pub allow_headers: Vec<String>,
    /// Response headers that pages may read. gRPC-Web adds its own.
    #[serde(default)]
    #[schemars(length(max = 64))]
    pub expose_headers: Vec<String>,
    /// For how many seconds browsers may keep the answer to a preflight; 5 unless given.
    #[schemars(range(min = 1))]
    pub max_age: Option<u32>,
}
