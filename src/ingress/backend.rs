//! Backends: a Service's port, a URL, and the annotations that become fields of a BackendPolicy.

use http::Uri;
use serde_json::{Value, json};

use super::{
    Made, Surroundings,
    annotations::{Annotations, reference},
};
use crate::api::{CHANCERY_GROUP, Kind, Name, Problem, ingress::ServiceBackend};

/// Each with its value, and the pointer of the annotation that asks for it.
pub type Fields = Vec<(&'static str, Value, String)>;

pub fn balancing(annotations: &mut Annotations) -> Fields {
    let algorithm = annotations.read("load-balance", |text| match text {
        "round_robin" => Ok(json!({"type": "RoundRobin"})),
        "ewma" => Ok(json!({"type": "LeastRequest"})),
        _ => Err("it is neither round_robin nor ewma"),
    });
    let hash = annotations.read("upstream-hash-by", hash_key).map(|by| json!({"type": "ConsistentHash", "by": by}));
    let send_to = annotations.flag("service-upstream").map(|on| if on { "ServiceAddress" } else { "Endpoints" }.into());
    let connection = annotations.seconds("proxy-connect-timeout").map(|time| json!({"connectTimeout": time}));
    let fields = [
        ("loadBalancer", algorithm.filter(|_| hash.is_none()), "load-balance"),
        ("loadBalancer", hash, "upstream-hash-by"),
        ("sendTo", send_to, "service-upstream"),
        ("connection", connection, "proxy-connect-timeout"),
    ];
    fields.into_iter().filter_map(|(field, value, name)| Some((field, value?, annotations.at(name)))).collect()
}

fn hash_key(text: &str) -> Result<Value, &'static str> {
    const OTHER: &str =
        "it is not one variable for the client's address, the host, the URI, a header, a cookie or an argument";
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let variable = text.strip_prefix('$').filter(is_name).ok_or(OTHER)?;
    Ok(match variable.split_once('_').unwrap_or((variable, "")) {
        ("remote", "addr") | ("binary", "remote_addr") => json!({"type": "ClientAddress"}),
        ("request", "uri") => json!({"type": "URI"}),
        ("host", "") => json!({"type": "Header", "name": "host"}),
        (_, "") => return Err(OTHER),
        ("http", name) => json!({"type": "Header", "name": name.replace('_', "-")}),
        ("cookie", name) => json!({"type": "Cookie", "name": name}),
        ("arg", name) => json!({"type": "QueryParam", "name": name}),
        _ => return Err(OTHER),
    })
}

/// A BackendPolicy's `tls`. Unless it is told to, nginx verifies nothing.
pub fn tls(annotations: &mut Annotations, owner: &Name, around: &dyn Surroundings) -> Value {
    let (secret, name) = (annotations.text("proxy-ssl-secret").map(reference), annotations.text("proxy-ssl-name"));
    let verifies = annotations.read("proxy-ssl-verify", |text| Ok(!matches!(text, "off" | "false"))) == Some(true);
    let mut tls = json!({});
    if let Some(name) = name.filter(|_| annotations.flag("proxy-ssl-server-name") == Some(true) || verifies) {
        tls["hostname"] = name.into();
    }
    annotations.ignore("proxy-ssl-server-name");
    match secret.clone().filter(|_| verifies) {
        Some(mut authorities) => {
            authorities["kind"] = "Secret".into();
            tls["caCertificateRefs"] = json!([authorities]);
        }
        None if verifies => annotations.close("proxy-ssl-verify", "proxy-ssl-secret is missing"),
        None => tls["insecureSkipVerify"] = true.into(),
    }
    let has_key_pair = |secret: &Value| {
        let name = owner.refer(secret["namespace"].as_str(), secret["name"].as_str().unwrap_or_default());
        // Nothing is learnt of another namespace's Secret before its grant is checked.
        let own = (name.namespace == owner.namespace).then(|| around.data(&Kind::Secret.key(&name))).flatten();
        own.is_none_or(|own| own.spec.0.contains_key("tls.crt"))
    };
    if let Some(secret) = secret.filter(has_key_pair) {
        tls["clientCertificateRef"] = secret;
    }
    tls
}

/// A port of a Service.
pub struct Port {
    pub service: Name,
    pub number: Option<u16>,
}

impl Port {
    pub fn of(written: &ServiceBackend, owner: &Name, around: &dyn Surroundings) -> Self {
        let service = owner.refer(None, &written.name);
        let by_name = || {
            let found = around.service(&service)?;
            found.spec.ports.iter().find(|port| Some(&port.name) == written.port.name.as_ref()).map(|port| port.port)
        };
        Self { number: written.port.number.or_else(by_name), service }
    }

    /// `at` is the pointer of the Ingress's backend.
    pub fn why_unresolved(&self, at: &str, around: &dyn Surroundings) -> Option<Problem> {
        let Self { service, number: None } = self else { return None };
        let (message, remedy) = match around.service(service) {
            Some(_) => (format!("Service {service} has no port of this name"), "correct the name"),
            None => {
                (format!("the port has a name, and Service {service} is not in the input"), "pass that Service too")
            }
        };
        let remedy = format!("{remedy}, or write the port's number");
        Some(Problem::new("BackendNotFound", &format!("{at}/service/port/name"), message, remedy))
    }

    pub fn reference(&self) -> Value {
        json!({"namespace": self.service.namespace, "name": self.service.name, "port": self.number})
    }

    /// They are named after the Service, so that Ingresses which ask for the same share one.
    pub fn policies(&self, fields: &Fields, around: &dyn Surroundings) -> Vec<Made> {
        if fields.is_empty() {
            return Vec::new();
        }
        let mut target = json!({"group": "", "kind": "Service", "name": self.service.name});
        let service = around.service(&self.service);
        let mut ports = service.iter().flat_map(|service| &service.spec.ports);
        if let Some(port) = ports.find(|port| Some(port.port) == self.number && !port.name.is_empty()) {
            target["sectionName"] = (*port.name).into();
        }
        let policy = |(field, value, at): &(&str, Value, String)| {
            Made::new(Kind::BackendPolicy, &self.service, field, json!({"targetRefs": [target], *field: value}), at)
        };
        fields.iter().map(policy).collect()
    }
}

pub struct Url {
    pub is_https: bool,
    pub host: String,
    pub port: Option<u16>,
    /// With its query.
    pub path: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains(['$', '@', '#', '[']) {
            return Err("it holds a variable, a user, a fragment or an IPv6 address");
        }
        let url = text.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or("it is no URL")?;
        Ok(Self {
            is_https: url.scheme_str() == Some("https"),
            host: url.host().unwrap_or_default().trim_end_matches('.').to_ascii_lowercase(),
            port: url.port_u16(),
            path: url.query().map_or_else(|| url.path().into(), |query| format!("{}?{query}", url.path())),
        })
    }

    /// A `backendRef` to the Service that it names, or else to a Backend that is added to `made`. One over TLS is always
    /// a Backend, so that no policy is made for another namespace's Service.
    pub fn backend(&self, owner: &Name, at: &str, around: &dyn Surroundings, made: &mut Vec<Made>) -> Value {
        let port = self.port.unwrap_or(if self.is_https { 443 } else { 80 });
        let service = match self.host.split('.').collect::<Vec<_>>()[..] {
            [name, namespace, "svc", ..] => Some(Name::new(namespace, name)),
            [name, namespace] => Some(Name::new(namespace, name)).filter(|name| around.service(name).is_some()),
            _ => None,
        };
        if let Some(service) = service.clone().filter(|_| !self.is_https) {
            return Port { service, number: Some(port) }.reference();
        }
        let (named, spec) =
            (owner.refer(None, &self.host), json!({"endpoints": [{"address": self.host, "port": port}]}));
        let backend = Made::new(Kind::Backend, &named, if self.is_https { "https" } else { "http" }, spec, at);
        let mut reference = json!({"group": CHANCERY_GROUP, "kind": "Backend", "name": backend.key.name.name});
        if self.is_https {
            // No public authority vouches for a name within the cluster.
            let tls = json!({"hostname": self.host, "insecureSkipVerify": service.is_some()});
            made.push(Made::new(
                Kind::BackendPolicy,
                &named,
                "tls",
                json!({"targetRefs": [reference], "tls": tls}),
                at,
            ));
        }
        made.push(backend);
        reference["namespace"] = (*owner.namespace).into();
        reference
    }
}
