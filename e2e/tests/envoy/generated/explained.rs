//! `chancery explain` says what Envoy does: the rule, the backend and the path that it gets, or the proxy's own answer.

use std::collections::BTreeMap;

use e2e::manifest::*;
use e2e::{BackendBuilder, Reply, Site};
use serde_json::{Value, json};

use super::Dice;

const HOSTNAMES: [&str; 7] = ["*.test", "*.a.test", "a.test", "x.a.test", "b.test", "b.test.test", "c.test"];
const HOSTS: [&str; 9] =
    ["a.test", "A.Test", "b.test", "b.test.test", "C.TEST", "x.a.test", "z.a.test", "d.test", "other"];
const PATHS: [&str; 8] = ["/", "/a", "/a/", "/ab", "/a/b", "/s.One", "/%7E%3a", "/%61"];
const PATTERNS: [&str; 4] = ["/a.*", "/[ab]+", "(?i)/A/b|/b", r"^/\w+/z$"];
const SEGMENTS: [&str; 8] = ["a", "a", "a", "b", "ab", "z", "A", ""];
const ODD_SEGMENTS: [&str; 16] = [
    ".", "..", "%2e%2E", "%61", "a%2Fb", "a%5cb", r"a\b", "%20", "%7e%3a", "a|{b}^", "%00", "a;b", "..;a", "..%2fa",
    "%2e;", "~%3A",
];
const HEADERS: [(&str, &str); 5] =
    [("one", "1"), ("one", "11"), ("two", "2"), ("origin", "https://a.test"), ("x-chancery-shard", "http/8000/v2/7")];
const QUERIES: [&str; 7] = ["", "", "?", "?one=1", "?one=11&one=1", "?two=2&one=1", "?one=%31&two"];

#[tokio::test]
async fn explain_agrees_with_envoy() {
    agree(false).await;
}

#[tokio::test]
async fn explain_agrees_with_envoy_whose_tables_are_in_shards() {
    agree(true).await;
}

async fn agree(is_sharded: bool) {
    let mut dice = Dice::seeded();
    let site = Site::new();
    let _servers = site.services(["blue", "green"], BackendBuilder::http);
    let ports = 8000..8012;
    let (mut listeners, mut objects) = (Vec::new(), Vec::new());
    for port in ports.clone() {
        let own = generate_listeners(&mut dice, port);
        objects.extend((0..10).map(|index| generate_route(&mut dice, &format!("r{port}-{index}"), &own)));
        let admit = "authorization: {defaultAction: Deny, rules: [{action: Allow, clientCIDRs: [127.0.0.0/8]}]}";
        for name in (0..4).map(|index| format!("r{port}-{index}")) {
            let is_http = objects
                .iter()
                .map(|object| yaml(object))
                .any(|own| own["metadata"]["name"] == *name && own["kind"] == "HTTPRoute");
            objects.push(policy(
                "AuthPolicy",
                &name,
                &format!("{}/{name}", if is_http { "HTTPRoute" } else { "GRPCRoute" }),
                admit,
            ));
        }
        objects.extend(dice.one_in(2).then(|| generate_path_policy(&mut dice, &own[0])));
        listeners.extend(own);
    }
    let certificate = tls_secret("all", &site.ca.issue(&HOSTS));
    site.apply("gateway", [gateway_with(&json!(listeners).to_string()), certificate, service("empty")]);
    site.apply("routes", &objects);
    let shards = policy("ListenerPolicy", "shards", "Gateway/web", "shardedRoutes: {}");
    site.apply("shards", [if is_sharded { shards } else { "# whole".into() }]);
    let (chancery, envoy) = site.start().await;
    let dump = envoy.config_dump().await.to_string();
    assert_eq!(dump.contains("scoped_rds"), is_sharded);
    assert!(dump.contains(r#"{"ignore_case":true,"prefix":"c.test"}"#) || is_sharded, "no hosts share wider routes");

    let mut seen = BTreeMap::<String, usize>::new();
    for port in ports {
        for _ in 0..80 {
            let call = Call::generate(&mut dice, port);
            let answer = chancery.get(&call.question()).await;
            let explanation = &answer["explanations"][0];
            let actual = call.send(&site).await.map_or("closed".into(), |reply| observed(&reply, explanation));
            let possible = possible(explanation, call.is_grpc());
            let routes = objects.iter().filter(|object| object.contains(&format!("{port}-")));
            assert!(
                possible.contains(&actual),
                "{call:?} came to {actual:?}, not {possible:?}: {answer:#}\n{}",
                routes.map(|object| yaml(object).to_string() + "\n").collect::<String>()
            );
            *seen.entry(actual.split(' ').next().unwrap().into()).or_default() += 1;
        }
    }
    let kinds =
        ["blue", "green", "closed", "200", "302", "307", "400", "404", "421", "500", "503", "grpc-12", "grpc-14"];
    assert!(
        kinds.iter().all(|kind| seen.contains_key(*kind)) && seen["blue"] > 50,
        "the inputs are lopsided: {seen:?}"
    );
}

/// Every rule tags its answers, but the proxy's answers to preflights and gRPC calls may go without.
fn observed(reply: &Reply, explanation: &Value) -> String {
    let may_lack_tag = reply.backend().is_none() && reply.status == 200;
    let rule = reply.header("x-rule").map(String::from).or_else(|| may_lack_tag.then(|| rule_of(explanation)));
    // What the listener refuses carries the tag of the rule that would have had it.
    let is_refused = reply.status == 400 || reply.header("grpc-status") == Some("13");
    let rule = rule.filter(|_| !is_refused || !explanation["rule"].is_null());
    let outcome = match (reply.backend(), reply.header("grpc-status")) {
        (Some(backend), _) => format!("{backend} {}", reply.seen().path),
        (None, Some(code)) => format!("grpc-{code} "),
        (None, None) => format!("{} {}", reply.status, reply.header("location").unwrap_or_default()),
    };
    format!("{outcome} by {}", rule.unwrap_or_default())
}

/// More than one where a rule has several backends.
fn possible(explanation: &Value, is_grpc: bool) -> Vec<String> {
    let failure = |status| if is_grpc { "grpc-14 ".to_owned() } else { format!("{status} ") };
    let share = |backend: &Value| match text(&backend["name"]).strip_prefix("Service default/") {
        None => failure(500),
        Some(_) if backend["endpoints"] == json!([]) => failure(503),
        Some(name) => format!("{} {}", name.trim_end_matches(":80"), text(&backend["path"])),
    };
    let outcomes = match (text(&explanation["outcome"]), explanation["grpcStatus"].as_u64()) {
        ("close", _) => return vec!["closed".into()],
        ("forward", _) => explanation["backends"].as_array().unwrap().iter().map(share).collect(),
        (_, Some(code)) => vec![format!("grpc-{code} ")],
        (_, None) => vec![format!("{} {}", explanation["status"], text(&explanation["location"]))],
    };
    outcomes.iter().map(|outcome| format!("{outcome} by {}", rule_of(explanation))).collect()
}

fn rule_of(explanation: &Value) -> String {
    let (object, section) = (text(&explanation["rule"]["object"]), text(&explanation["rule"]["section"]));
    object.split_once('/').map(|(_, name)| format!("{name}/{section}")).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_https(port: u16) -> bool {
    port.is_multiple_of(3)
}

fn generate_listeners(dice: &mut Dice, port: u16) -> Vec<Value> {
    let mut hostnames = dice.several(3, |dice| dice.pick(&[None, Some("*.test"), Some("*.a.test"), Some("a.test")]));
    // Half of the HTTPS ports have no listener for some server names.
    match port.is_multiple_of(6) {
        true => hostnames.iter_mut().for_each(|hostname| *hostname = hostname.or(Some("*.test"))),
        false => hostnames.push(None),
    }
    hostnames.sort();
    hostnames.dedup();
    let protocol = if is_https(port) { "HTTPS" } else { "HTTP" };
    let tls = is_https(port).then(|| json!({"certificateRefs": [{"name": "all"}]}));
    let listener = |(index, hostname)| json!({"name": format!("l{port}-{index}"), "protocol": protocol, "port": port, "hostname": hostname, "tls": tls});
    hostnames.into_iter().enumerate().map(listener).collect()
}

fn generate_path_policy(dice: &mut Dice, listener: &Value) -> String {
    let escaped_slashes = dice.pick(&["Redirect", "Reject", "Unescape", "Keep"]);
    let path = json!({"normalize": dice.one_in(2), "mergeSlashes": dice.one_in(2), "escapedSlashes": escaped_slashes});
    let name = text(&listener["name"]);
    policy("ListenerPolicy", name, &format!("Gateway/web/{name}"), &json!({"path": path}).to_string())
}

fn generate_route(dice: &mut Dice, name: &str, listeners: &[Value]) -> String {
    let (is_grpc, listener) = (dice.one_in(4), dice.pick(listeners));
    let parent =
        json!({"name": "web", "port": listener["port"], "sectionName": dice.one_in(3).then(|| &listener["name"])});
    let rules = (0..=dice.below(3)).map(|index| generate_rule(dice, &format!("{name}/{index}"), is_grpc));
    let rules: Value = rules.collect();
    let spec = json!({"parentRefs": [parent], "hostnames": dice.some(5, &HOSTNAMES), "rules": rules});
    let kind = if is_grpc { "GRPCRoute" } else { "HTTPRoute" };
    created(dice.pick(&[2020, 2021]), document(kind, name, json!({"spec": spec})))
}

fn generate_rule(dice: &mut Dice, tag: &str, is_grpc: bool) -> Value {
    let matches = dice.several(2, if is_grpc { generate_grpc_match } else { generate_http_match });
    let mut backends = dice.several(
        2,
        |dice| json!({"name": dice.pick(&["blue", "blue", "blue", "green", "green", "empty", "absent"]), "port": 80}),
    );
    let mut paths = vec![Value::Null, json!({"type": "ReplaceFullPath", "replaceFullPath": "/whole"})];
    if matches!(&matches[..], [only] if only["path"]["type"] == "PathPrefix") {
        paths
            .extend(["/", "/new", "/new/"].map(|new| json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": new})));
    }
    let tag = json!({"set": [{"name": "x-rule", "value": tag}]});
    let mut filters = vec![json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": tag})];
    match dice.below(6) {
        _ if is_grpc => {}
        0 | 1 => filters.push(json!({"type": "URLRewrite", "urlRewrite": {"path": dice.pick(&paths)}})),
        2 => {
            let to = json!({
                "scheme": dice.pick(&[None, Some("http"), Some("https")]),
                "hostname": dice.pick(&[None, Some("new.test")]),
                "port": dice.pick(&[None, None, Some(443), Some(9000)]),
                "path": dice.pick(&paths),
            });
            filters.push(json!({"type": "RequestRedirect", "requestRedirect": to}));
            backends.clear();
        }
        _ => {}
    }
    if !is_grpc && dice.one_in(3) {
        filters.push(json!({"type": "CORS", "cors": {"allowOrigins": ["https://a.test"]}}));
    }
    json!({"matches": matches, "filters": filters, "backendRefs": backends})
}

fn generate_http_match(dice: &mut Dice) -> Value {
    let kind = dice.pick(&["PathPrefix", "PathPrefix", "PathPrefix", "Exact", "RegularExpression"]);
    let value = dice.pick(if kind == "RegularExpression" { &PATTERNS[..] } else { &PATHS });
    json!({
        "path": {"type": kind, "value": value},
        "method": dice.pick(&[None, None, None, Some("GET"), Some("POST")]),
        "headers": generate_values(dice),
        "queryParams": generate_values(dice),
    })
}

fn generate_grpc_match(dice: &mut Dice) -> Value {
    let methods = [
        Value::Null,
        json!({"service": "s.One"}),
        json!({"method": "Get"}),
        json!({"service": "s.One", "method": "Get"}),
        json!({"type": "RegularExpression", "service": r"^s\..+$", "method": "Get|Put"}),
    ];
    json!({"method": dice.pick(&methods), "headers": generate_values(dice)})
}

fn generate_values(dice: &mut Dice) -> Vec<Value> {
    let one = dice.pick(&[("Exact", "1"), ("Exact", "1,11"), ("RegularExpression", "1+")]);
    dice.some(6, &[json!({"name": "one", "type": one.0, "value": one.1}), json!({"name": "two", "value": "2"})])
}

#[derive(Debug)]
struct Call {
    port: u16,
    server_name: &'static str,
    host: String,
    method: &'static str,
    target: String,
    headers: Vec<(&'static str, &'static str)>,
}

impl Call {
    fn generate(dice: &mut Dice, port: u16) -> Self {
        let server_name = dice.pick(&HOSTS);
        let host = if dice.one_in(6) { dice.pick(&HOSTS) } else { server_name };
        let host = format!("{host}{}", if dice.one_in(8) { dice.pick(&[".", ".", ".."]) } else { "" });
        let host = if dice.one_in(2) { format!("{host}:{port}") } else { host };
        let segment = |dice: &mut Dice| if dice.one_in(5) { dice.pick(&ODD_SEGMENTS) } else { dice.pick(&SEGMENTS) };
        let mut target = format!("/{}{}", dice.several(3, segment).join("/"), dice.pick(&QUERIES));
        let (mut method, mut headers) = (dice.pick(&["GET", "POST"]), dice.some(3, &HEADERS));
        match dice.below(6) {
            0 => {
                method = "POST";
                target = dice.pick(&["/s.One/Get", "/s.One/Put", "/s.Two/Get", "/t.One/Get", "/s.One%2FGet"]).into();
                headers.push(("content-type", dice.pick(&["application/grpc", "application/grpc+proto"])));
            }
            1 => {
                method = "OPTIONS";
                headers.retain(|(name, _)| *name != "origin");
                headers.push(("origin", dice.pick(&["https://a.test", "https://b.test"])));
                headers.push(("access-control-request-method", dice.pick(&["GET", "POST"])));
                headers.extend(dice.some(2, &[("access-control-request-headers", "One, two")]));
            }
            _ => {}
        }
        Self { port, server_name, host, method, target, headers }
    }

    fn is_grpc(&self) -> bool {
        self.headers.iter().any(|(name, _)| *name == "content-type")
    }

    fn question(&self) -> String {
        let scheme = if is_https(self.port) { "https" } else { "http" };
        let url = format!("{scheme}://{}:{}{}", self.server_name, self.port, self.target);
        let headers = self.headers.iter().copied().chain([("host", &*self.host)]);
        let headers = headers.map(|(name, value)| ("header", format!("{name}: {value}")));
        let pairs = [("method", self.method.into()), ("url", url)].into_iter().chain(headers);
        let escape = |text: String| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
        format!(
            "/debug/explain?{}",
            pairs.map(|(name, value)| format!("{name}={}&", escape(value))).collect::<String>()
        )
    }

    async fn send(&self, site: &Site) -> Option<Reply> {
        let mut client = site.client(self.port);
        if is_https(self.port) {
            client = client.tls(&site.ca, &self.server_name.to_lowercase());
        }
        if self.is_grpc() {
            client = client.http2();
        }
        let request = client.host(&self.host).request(self.method, &self.target);
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value)).send().await.ok()
    }
}
