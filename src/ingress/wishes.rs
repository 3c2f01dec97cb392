//! What the annotations of one Ingress come to, whatever the others on its host do.

use serde_json::{Value, json};

use super::{
    Class, Made, Surroundings,
    annotations::Annotations,
    auth::{self, Ranges},
    backend,
    redirect::{self, Steps},
    snippet::{Edits, is_fixed},
    tls::Handshake,
    traffic,
};
use crate::{
    api::{Kind, Name, text},
    model::Hostname,
};

#[derive(Default)]
pub struct Wishes<'a> {
    /// Its policies, and what they refer to.
    pub made: Vec<Made>,
    /// The fields of its class that it does without.
    pub waived: Vec<&'static str>,
    pub filters: Vec<Value>,
    /// The `Host` that backends get.
    pub upstream_host: Option<String>,
    pub session: Option<Value>,
    pub backend: backend::Fields,
    pub is_grpc: bool,
    pub use_regex: bool,
    pub rewrite_target: Option<&'a str>,
    pub redirect: Option<(Steps, String)>,
    pub app_root: Option<Steps>,
    pub ssl_redirect: bool,
    pub force_ssl_redirect: bool,
    pub aliases: Vec<Hostname>,
    pub redirects_www: bool,
    pub handshake: Option<Handshake>,
}

impl<'a> Wishes<'a> {
    /// All but `auth-url`, which may lead to another Ingress on the host.
    pub fn read(
        annotations: &mut Annotations<'a>,
        (owner, class): (&Name, &Class),
        host: &Hostname,
        around: &dyn Surroundings,
    ) -> Self {
        let mut wishes = Self {
            use_regex: annotations.flag("use-regex").unwrap_or(false),
            rewrite_target: annotations.text("rewrite-target"),
            redirect: redirect::read(annotations),
            app_root: annotations.read("app-root", |path| redirect::to_url(path, 302)),
            ssl_redirect: annotations.flag("ssl-redirect").unwrap_or(class.ssl_redirect),
            force_ssl_redirect: annotations.flag("force-ssl-redirect").unwrap_or(class.force_ssl_redirect),
            aliases: annotations.read("server-alias", |text| aliases(text, host)).unwrap_or_default(),
            redirects_www: annotations.flag("from-to-www-redirect").unwrap_or(false),
            handshake: Handshake::read(annotations, owner, host),
            session: traffic::session(annotations),
            ..Self::default()
        };
        // A snippet may stand for other annotations.
        wishes.read_filters(annotations, owner, around);
        wishes.read_backend(annotations, owner, class, around);
        wishes.read_traffic(annotations, owner, class, around);
        wishes.made.extend(auth::basic(annotations, owner));
        let ranges = Ranges::read(annotations, &class.ranges);
        if ranges != class.ranges {
            wishes.made.extend(ranges.policy(owner, &annotations.at("whitelist-source-range")));
        }
        wishes.waived.extend((annotations.flag("enable-global-auth") == Some(false)).then_some("external"));
        wishes
    }

    /// What a canary does not have from its main Ingress.
    pub fn of_canary(annotations: &mut Annotations) -> Self {
        let backend = backend::balancing(annotations);
        annotations.ignore("");
        Self { backend, ..Self::default() }
    }

    fn read_backend(&mut self, annotations: &mut Annotations, owner: &Name, class: &Class, around: &dyn Surroundings) {
        self.backend = backend::balancing(annotations);
        let inherited = class.backend.iter().filter(|(field, ..)| self.backend.iter().all(|(own, ..)| own != field));
        let at_class = inherited.map(|(field, value, _)| (*field, value.clone(), "/spec/ingressClassName".into()));
        self.backend.extend(at_class.collect::<Vec<_>>());
        let protocol = annotations.read("backend-protocol", |text| match text.to_ascii_uppercase().as_str() {
            "HTTP" => Ok((false, false)),
            "HTTPS" => Ok((false, true)),
            "GRPC" => Ok((true, false)),
            "GRPCS" => Ok((true, true)),
            _ => Err("the backend gets HTTP/1.1, for Envoy speaks only HTTP, HTTPS, GRPC and GRPCS"),
        });
        let (is_grpc, has_tls) = protocol.unwrap_or_default();
        self.is_grpc = is_grpc;
        if has_tls || self.handshake == Some(Handshake::Passthrough) {
            self.backend.push(("tls", backend::tls(annotations, owner, around), annotations.at("backend-protocol")));
        } else {
            annotations.ignore("proxy-ssl-");
        }
    }

    fn read_filters(&mut self, annotations: &mut Annotations, owner: &Name, around: &dyn Surroundings) {
        let mut edits = Edits::default();
        edits.read_snippet(annotations, "server-snippet");
        edits.read_snippet(annotations, "configuration-snippet");
        edits.read_config_map(annotations, "custom-headers", owner, around);
        if let Some(prefix) = annotations.text("x-forwarded-prefix").filter(|_| self.rewrite_target.is_some()) {
            let unset = edits.tell_backend("X-Forwarded-Prefix", prefix);
            unset.iter().for_each(|how| annotations.differs("x-forwarded-prefix", how));
        }
        let host = annotations.read("upstream-vhost", |text| match text {
            "$host" | "$http_host" | "$best_http_host" => Ok(None),
            _ if is_fixed(text) && text::is_visible(text) => Ok(Some(text.to_owned())),
            _ => Err("it is no host, or holds a variable that Envoy lacks"),
        });
        self.upstream_host = host.flatten().or(edits.host.take());
        self.filters.extend(traffic::cors(annotations).into_iter().chain(edits.filters()));
        self.filters.extend(traffic::mirror(annotations, owner, around, &mut self.made));
        if !edits.facts.is_empty() {
            self.set(owner, "forwardedHeaders", edits.facts.into(), &annotations.at("configuration-snippet"));
        }
    }

    fn read_traffic(&mut self, annotations: &mut Annotations, owner: &Name, class: &Class, around: &dyn Surroundings) {
        let size = annotations.read("proxy-body-size", traffic::body_size);
        self.waived.extend(size.as_ref().map(|_| "maxRequestBytes"));
        // Both bound a pause, not a whole request.
        let (read, send) = (annotations.seconds("proxy-read-timeout"), annotations.seconds("proxy-send-timeout"));
        let idle = read.or(send).map(|_| json!({"idle": read.or(class.read_timeout).max(send)}));
        let (limits, mut pages) = (traffic::rate_limits(annotations), traffic::error_pages(annotations, owner, around));
        if limits.is_some() && class.limit_status != 429 {
            pages.push(
                json!({"codes": [429], "from": "Proxy", "status": class.limit_status, "body": "Too many requests"}),
            );
        }
        let fields = [
            ("maxRequestBytes", size.flatten(), "proxy-body-size"),
            ("timeouts", idle, "proxy-read-timeout"),
            ("localRateLimit", limits, "limit-rps"),
            ("retry", traffic::retry(annotations), "proxy-next-upstream"),
            ("errorPages", (!pages.is_empty()).then(|| json!({"pages": pages})), "default-backend"),
        ];
        for (field, value, name) in fields {
            value.into_iter().for_each(|value| self.set(owner, field, value, &annotations.at(name)));
        }
    }

    fn set(&mut self, owner: &Name, field: &str, value: Value, at: &str) {
        self.made.push(Made::field(Kind::TrafficPolicy, owner, field, value, at));
    }

    /// Those of its class that it inherits, and then its own.
    pub fn policies<'b>(&'b self, class: &'b Class) -> impl Iterator<Item = &'b Made> {
        let is_replaced = |made: &Made| {
            let field = made.spec.as_object().and_then(|spec| spec.keys().next()).map_or("", String::as_str);
            self.waived.contains(&field) || field != "forwardedHeaders" && self.made.iter().any(|own| own.sets(field))
        };
        class.made.iter().filter(move |made| !is_replaced(made)).chain(&self.made).filter(|made| made.is_for_rules())
    }

    pub fn rewrites(&self, path: &str) -> Option<&'a str> {
        self.rewrite_target.filter(|target| *target != path)
    }
}

fn aliases(text: &str, host: &Hostname) -> Result<Vec<Hostname>, &'static str> {
    let names = text.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_ascii_lowercase);
    let is_name =
        |name: &str| !name.ends_with('.') && text::is_local(name.strip_prefix("*.").unwrap_or(name), "").is_ok();
    let aliases = names.map(|name| is_name(&name).then(|| Hostname::new(Some(&name)))).collect::<Option<_>>();
    aliases.filter(|_| !host.is_wildcard()).ok_or("it is no list of names, or the host is a wildcard")
}
