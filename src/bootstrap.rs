//! Envoy bootstraps that point a proxy at Chancery, filled in from the templates in `envoy-bootstrap/`.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

use serde_json::{Value, json};

pub struct Bootstrap {
    /// `namespace/name`.
    pub gateway: String,
    pub node_id: String,
    pub server: Address,
    pub admin_port: u16,
    pub sotw: bool,
    pub tls: Option<Tls>,
    pub token: Option<Token>,
}

/// Paths on the proxy's machine.
pub struct Tls {
    pub ca: String,
    /// The proxy's certificate and its key.
    pub identity: Option<(String, String)>,
}

pub enum Token {
    /// A file that holds the token. Envoy reads it once.
    File(String),
    /// A file that holds a [`token_secret`]. Envoy follows the rotation of the token that it names.
    Secret(String),
}

macro_rules! template {
    ($name:literal) => {
        serde_yaml::from_str::<Value>(include_str!(concat!("../envoy-bootstrap/", $name))).expect("a template is YAML")
    };
}

impl Bootstrap {
    pub fn to_json(&self) -> Value {
        let mut bootstrap = template!("bootstrap.yaml");
        add(&mut bootstrap["node"], json!({"id": self.node_id, "cluster": self.gateway}));
        bootstrap["admin"]["address"]["socket_address"]["port_value"] = self.admin_port.into();
        if self.sotw {
            bootstrap["dynamic_resources"]["ads_config"]["api_type"] = "GRPC".into();
        }
        if let Some(Token::File(path)) = &self.token {
            let secret = json!({"name": "token", "generic_secret": {"secret": {"filename": path}}});
            bootstrap["static_resources"]["secrets"] = json!([secret]);
        }
        let cluster = &mut bootstrap["static_resources"]["clusters"][0];
        cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]["address"]["socket_address"] =
            json!({"address": self.server.host, "port_value": self.server.port});
        if self.server.is_ip() {
            cluster["type"] = "STATIC".into();
        }
        if let Some(tls) = &self.tls {
            cluster["transport_socket"] = tls.transport_socket(&self.server);
        }
        if let Some(token) = &self.token {
            cluster["typed_extension_protocol_options"]["envoy.extensions.upstreams.http.v3.HttpProtocolOptions"]["http_filters"] =
                token.filters();
        }
        bootstrap
    }

    /// For a managed proxy: its admin interface is a Unix socket, and its probes and metrics are at `bind_address`.
    pub fn for_pod(&self, bind_address: IpAddr) -> Value {
        let mut pod = template!("pod.yaml");
        for listener in pod["static_resources"]["listeners"].as_array_mut().into_iter().flatten() {
            bind(listener, bind_address);
        }
        let mut bootstrap = self.to_json();
        bootstrap["admin"]["address"].take();
        add(&mut bootstrap, pod);
        bootstrap
    }
}

/// Gives a bootstrap the listener for `/metrics` that a pod has.
pub fn add_metrics(bootstrap: &mut Value, address: SocketAddr) {
    let mut pod = template!("pod.yaml");
    let mut listener = pod["static_resources"]["listeners"][1].take();
    bind(&mut listener, address.ip());
    listener["address"]["socket_address"]["port_value"] = address.port().into();
    pod["static_resources"]["listeners"] = json!([listener]);
    pod["admin"]["address"] = bootstrap["admin"]["address"].clone();
    pod["static_resources"]["clusters"][0]["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"] =
        pod["admin"].clone();
    add(bootstrap, pod);
}

fn bind(listener: &mut Value, address: IpAddr) {
    let socket = &mut listener["address"]["socket_address"];
    socket["address"] = address.to_string().into();
    if address.is_ipv6() && address.is_unspecified() {
        socket["ipv4_compat"] = true.into();
    }
}

/// What a proxy may take on before it turns clients away.
pub struct Limits {
    /// `None` keeps the template's.
    pub connections: Option<u32>,
    /// In bytes, for the whole process.
    pub memory: Option<u64>,
}

impl Limits {
    pub fn impose(&self, bootstrap: &mut Value) {
        fn monitor(bootstrap: &mut Value) -> &mut Value {
            &mut bootstrap["overload_manager"]["resource_monitors"][0]["typed_config"]
        }
        if let Some(connections) = self.connections {
            monitor(bootstrap)["max_active_downstream_connections"] = connections.into();
        }
        if let Some(bytes) = self.memory {
            let mut memory = template!("memory.yaml");
            // The rest is for Envoy's code, its stacks and the kernel's buffers.
            monitor(&mut memory)["max_heap_size_bytes"] = (bytes - bytes / 5).into();
            add(bootstrap, memory);
        }
    }
}

/// Reads a positive Kubernetes quantity, such as `512Mi`, `1.5G` or `1e9`.
pub fn bytes(quantity: &str) -> Option<u64> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(unit, n)| (unit, 1024_f64.powi(n)));
    let decimal =
        ["m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-1..).map(|(unit, n)| (unit, 1e3_f64.powi(n)));
    let read = |(unit, factor): (&str, f64)| Some(quantity.strip_suffix(unit)?.parse::<f64>().ok()? * factor);
    let bytes = binary.chain(decimal).find_map(read)?;
    (bytes.is_finite() && bytes >= 1.0).then_some(bytes.round() as u64)
}

fn add(base: &mut Value, more: Value) {
    match (base, more) {
        (Value::Array(base), Value::Array(more)) => base.extend(more),
        (base, Value::Object(more)) => more.into_iter().for_each(|(key, value)| add(&mut base[key], value)),
        (base, more) => *base = more,
    }
}

impl Tls {
    fn transport_socket(&self, server: &Address) -> Value {
        let mut socket = template!("tls.yaml");
        let (sni, san_type) = if server.is_ip() { ("", "IP_ADDRESS") } else { (server.host.as_str(), "DNS") };
        socket["typed_config"]["sni"] = sni.into();
        let context = &mut socket["typed_config"]["common_tls_context"];
        context["validation_context"] = json!({
            "trusted_ca": {"filename": self.ca},
            "match_typed_subject_alt_names": [{"san_type": san_type, "matcher": {"exact": server.host}}],
        });
        let certificate = |(chain, key): &(String, String)| json!({"certificate_chain": {"filename": chain}, "private_key": {"filename": key}});
        context["tls_certificates"] = self.identity.iter().map(certificate).collect();
        socket
    }
}

impl Token {
    fn filters(&self) -> Value {
        let mut filters = template!("token.yaml");
        let credential = &mut filters[0]["typed_config"]["credential"]["typed_config"]["credential"];
        match self {
            Self::File(_) => *credential = json!({"name": "token"}),
            Self::Secret(path) => credential["sds_config"]["path_config_source"]["path"] = path.as_str().into(),
        }
        filters
    }
}

/// The content of the file that [`Token::Secret`] names.
pub fn token_secret(token_path: &str) -> Value {
    let mut file = template!("token-secret.yaml");
    file["resources"][0]["generic_secret"]["secret"]["filename"] = token_path.into();
    file
}

/// `HOST:PORT`, where an IPv6 host stands in brackets.
#[derive(Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    fn is_ip(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let authority = text.parse::<http::uri::Authority>().ok().filter(|_| !text.contains('@'));
        let address = authority.and_then(|authority| {
            Some(Self { host: authority.host().trim_matches(['[', ']']).into(), port: authority.port_u16()? })
        });
        address
            .filter(|address| !address.host.is_empty() && address.port != 0)
            .ok_or("expected HOST:PORT, such as chancery.example.com:18000 or [::1]:18000")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_a_quantity_is_read() {
        for text in ["1500000000", "1.5G", "1500M", "15e8", "1500000000000m", "1464843.75Ki"] {
            assert_eq!(super::bytes(text), Some(1_500_000_000), "{text}");
        }
        for text in ["", "0", "-1Gi", "1GB", "Gi", "inf", "NaN"] {
            assert_eq!(super::bytes(text), None, "{text}");
        }
    }
}
