//! An IngressClass: its Gateway, and the defaults that its Ingresses have.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Made, Surroundings,
    annotations::{Annotations, config_map, pointer},
    auth::{self, Ranges},
    backend, closes,
    snippet::Edits,
    traffic,
};
use crate::api::{Duration, GATEWAY_GROUP, Kind, Name, Problem, ingress::IngressClass, reason};

pub const CONTROLLER: &str = "chancery.dev/ingress-controller";
pub const NGINX_CONTROLLER: &str = "k8s.io/ingress-nginx";
const COMPATIBILITY: &str = "chancery.dev/compatibility";
const CONFIG_MAP: &str = "chancery.dev/config-map";
/// Where ingress-nginx's chart and its plain manifests both put it.
const USUAL_CONFIG_MAP: &str = "ingress-nginx/ingress-nginx-controller";
const ACME: &str = "/.well-known/acme-challenge";

#[derive(PartialEq)]
pub struct Class {
    pub gateway: Name,
    /// The port that redirects to HTTPS name.
    pub https_port: u16,
    pub made: Vec<Made>,
    pub problems: Vec<Problem>,
    /// Whether paths, hosts and default backends mean what they do in ingress-nginx, and not in the specification.
    pub(super) is_nginx: bool,
    /// Why every path must answer 500.
    pub(super) closed: Option<Arc<Problem>>,
    pub(super) ssl_redirect: bool,
    pub(super) force_ssl_redirect: bool,
    pub(super) redirect_code: u16,
    /// Whether TLS may have ended at a load balancer in front.
    pub(super) is_behind_a_proxy: bool,
    pub(super) read_timeout: Option<Duration>,
    pub(super) ranges: Ranges,
    pub(super) limit_status: u16,
    pub(super) backend: backend::Fields,
    pub(super) never_redirected: Vec<String>,
    pub(super) never_authenticated: Vec<String>,
}

impl Class {
    /// `needs_config_map` says that ingress-nginx itself runs the class, and so has one.
    pub fn new(
        name: &str,
        written: &IngressClass,
        (gateway, https_port): (Name, u16),
        needs_config_map: bool,
        around: &dyn Surroundings,
    ) -> Self {
        let mut class = Self {
            gateway,
            https_port,
            made: Vec::new(),
            problems: Vec::new(),
            is_nginx: *written.spec.controller != *CONTROLLER,
            closed: None,
            ssl_redirect: false,
            force_ssl_redirect: false,
            redirect_code: 308,
            is_behind_a_proxy: false,
            read_timeout: None,
            ranges: Ranges::default(),
            limit_status: 429,
            backend: Vec::new(),
            never_redirected: vec![ACME.into()],
            never_authenticated: vec![ACME.into()],
        };
        match written.annotation(COMPATIBILITY) {
            None if written.annotation(CONFIG_MAP).is_some() && !class.is_nginx => {
                class.problems.push(closes(&pointer(CONFIG_MAP), &format!("it needs {COMPATIBILITY}: ingress-nginx")))
            }
            None => {}
            Some("ingress-nginx") => class.is_nginx = true,
            Some(_) => class.problems.push(closes(&pointer(COMPATIBILITY), "its only value is ingress-nginx")),
        }
        if class.is_nginx {
            class.configure(name, written.annotation(CONFIG_MAP), needs_config_map, around);
        }
        class.closed = class.problems.iter().find(|problem| problem.reason == reason::CLOSED).map(|own| {
            let message = format!("IngressClass {name} is broken: {}", own.message).into();
            Arc::new(Problem { pointer: "/spec/ingressClassName".into(), message, ..own.clone() })
        });
        class
    }

    /// A ConfigMap that holds guards must be one whose loss is noticed.
    fn configure(&mut self, class: &str, named: Option<&str>, needs_config_map: bool, around: &dyn Surroundings) {
        let key = config_map(named.unwrap_or(USUAL_CONFIG_MAP), &self.gateway);
        let (at, is_required) = (pointer(CONFIG_MAP), named.is_some() || needs_config_map);
        let found = around.data(&key).filter(|found| found.unreadable.is_none());
        let entries = found.iter().flat_map(|found| &found.spec.0);
        let entries = entries.filter_map(|(key, value)| Some((key.as_str(), str::from_utf8(value).ok()?)));
        let mut settings = Annotations::of_config_map(entries, at.clone(), key.to_string());
        self.read(&self.gateway.refer(None, &format!("{class}:")), &mut settings, around);
        self.problems.extend(settings.finish());
        let remedy = format!("annotate the class with {CONFIG_MAP}: NAMESPACE/NAME of a ConfigMap that exists");
        if found.is_none() && is_required {
            let message = format!("{key} does not exist, and may hold guards");
            self.problems.push(Problem::new(reason::CLOSED, &at, message, remedy).missing());
        } else if !is_required && self.made.iter().any(|made| made.key.kind == Kind::AuthPolicy) {
            let message = format!("{key} holds guards, which would go unnoticed when ingress-nginx is uninstalled");
            self.problems.push(Problem::new(reason::CLOSED, &at, message, remedy));
        }
    }

    fn read(&mut self, owner: &Name, settings: &mut Annotations, around: &dyn Surroundings) {
        self.ssl_redirect = settings.flag("ssl-redirect").unwrap_or(true);
        self.force_ssl_redirect = settings.flag("force-ssl-redirect").unwrap_or(false);
        let code = |text: &str| text.parse().ok().filter(|code| [301, 302, 307, 308].contains(code));
        self.redirect_code =
            settings.read("http-redirect-code", |text| code(text).ok_or("it is no redirect")).unwrap_or(308);
        let error = |text: &str| text.parse().ok().filter(|code| (400..600).contains(code));
        let status =
            settings.read("limit-req-status-code", |text| error(text).ok_or("it is no status from 400 to 599"));
        self.limit_status = status.unwrap_or(503);
        self.never_redirected = settings.list("no-tls-redirect-locations").unwrap_or(vec![ACME.into()]);
        self.never_authenticated = settings.list("no-auth-locations").unwrap_or(vec![ACME.into()]);
        self.backend = backend::balancing(settings);
        self.ranges = Ranges::read(settings, &Ranges::default());
        self.trust(owner, settings);

        let at = settings.at("");
        self.read_timeout = settings.seconds("proxy-read-timeout").or(Some(Duration::seconds(60)));
        let fields = [
            ("timeouts", Some(json!({"idle": self.read_timeout.max(settings.seconds("proxy-send-timeout"))}))),
            ("maxRequestBytes", settings.read("proxy-body-size", traffic::body_size).unwrap_or(Some("1Mi".into()))),
            ("retry", traffic::retry(settings)),
            ("hsts", hsts(settings)),
            ("compression", settings.flag("use-gzip").filter(|on| *on).map(|_| json!({"algorithms": ["Gzip"]}))),
        ];
        let mut edits = Edits::default();
        edits.read_config_map(settings, "proxy-set-headers", owner, around);
        edits.read_config_map(settings, "add-headers", owner, around);
        edits.hide(settings.list("hide-headers").unwrap_or_default());
        let keeps_chain = settings.flag("compute-full-forwarded-for") == Some(true) && self.is_behind_a_proxy;
        let forwarded = [forwarded(self.is_behind_a_proxy, keeps_chain), edits.facts.clone()].concat();
        let fields =
            fields.into_iter().chain([("forwardedHeaders", Some(forwarded.into())), ("headers", edits.policy())]);
        let made =
            fields.filter_map(|(field, value)| Some(Made::field(Kind::TrafficPolicy, owner, field, value?, &at)));
        self.made.extend(made);
        self.made.extend(self.ranges.policy(owner, &at));
        self.made.extend(auth::external(settings, "global-", owner, &|_| None, around));
    }

    /// This binds the Gateway's listeners, and so its routes too. A ListenerPolicy of its own wins.
    fn trust(&mut self, owner: &Name, settings: &mut Annotations) {
        let mut address = Value::Null;
        self.is_behind_a_proxy = settings.flag("use-forwarded-headers").unwrap_or(false);
        let believes = self.is_behind_a_proxy | settings.flag("enable-real-ip").unwrap_or(false);
        let trusted = settings.list("proxy-real-ip-cidr").unwrap_or(vec!["0.0.0.0/0".into()]);
        if settings.flag("use-proxy-protocol") == Some(true) {
            address["proxyProtocol"] = true.into();
        } else if believes {
            address["trustedCIDRs"] = trusted.into();
        }
        if !address.is_null() {
            let target = json!({"group": GATEWAY_GROUP, "kind": "Gateway", "name": self.gateway.name});
            let spec = json!({"targetRefs": [target], "clientAddress": address});
            self.made.push(Made::new(Kind::ListenerPolicy, owner, "clientAddress", spec, &settings.at("")));
        }
    }
}

/// The port that Ingresses get, of those that a Gateway has for one protocol.
pub fn port_among(mut ports: impl Iterator<Item = u16> + Clone, usual: u16) -> Option<u16> {
    ports.clone().find(|port| *port == usual).or_else(|| ports.next())
}

fn hsts(settings: &mut Annotations) -> Option<Value> {
    let hsts = json!({
        "maxAge": Duration::seconds(settings.number::<u32>("hsts-max-age").unwrap_or(365 * 86_400).into()),
        "includeSubDomains": settings.flag("hsts-include-subdomains").unwrap_or(true),
        "preload": settings.flag("hsts-preload").unwrap_or(false),
    });
    settings.flag("hsts").unwrap_or(true).then_some(hsts)
}

/// Behind a proxy, the port is the one that the proxy names. Envoy by itself appends to a client's `X-Forwarded-For`.
fn forwarded(is_behind_a_proxy: bool, keeps_chain: bool) -> Vec<Value> {
    let all = [
        ("X-Real-IP", "ClientAddress"),
        ("X-Forwarded-Host", "Host"),
        ("X-Forwarded-Scheme", "Scheme"),
        ("X-Scheme", "Scheme"),
    ];
    let port = (!is_behind_a_proxy).then_some(("X-Forwarded-Port", "Port"));
    let client = (!keeps_chain).then_some(("X-Forwarded-For", "ClientAddress"));
    all.into_iter().chain(port).chain(client).map(|(name, from)| json!({"name": name, "from": from})).collect()
}
