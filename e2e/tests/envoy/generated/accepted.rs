//! Whatever valid or nearly valid manifests Chancery is given, a running Envoy accepts what it is sent, and
//! survives requests under it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::ensure;
use e2e::jwt::{self, Key};
use e2e::manifest::*;
use e2e::{Site, eventually};
use serde_json::{Value, json};

use super::Dice;

const ROUNDS: usize = 8;
const TEAMS: usize = 16;

#[tokio::test]
async fn envoy_accepts_every_output() {
    let site = Site::new();
    let server = site.backend("app").http();
    let named = site.backend("named").shared(Ipv4Addr::LOCALHOST).http();
    let (certificate, key) = (site.ca.issue(&["a.test"]), Key::es256());
    let mut rules = yaml(include_str!("manifests.yaml"));
    let facts = json!({
        "ip": site.ip, "port": server.address.port(), "localhostPort": named.address.port(),
        "origin": format!("http://{}", server.address), "secureOrigin": format!("https://{}", server.address),
        "long": "x".repeat(20_000), "deep": "a:b.".repeat(40) + "c",
        "logFile": site.path("access.log"),
        "ca": site.ca.pem(), "certificate": certificate.pem, "key": certificate.key_pem,
        "otherKey": site.ca.issue(&["b.test"]).key_pem,
        "jwk": key.jwk().to_string(), "jwks": jwt::jwks([&key, &Key::eddsa(), &Key::hs256()]),
    });
    rules.as_object_mut().unwrap().extend(facts.as_object().unwrap().clone());
    let mut grammar = Grammar { rules, dice: Dice::seeded(), team: 0, choices: 0, odd_choice: None };
    site.apply("all", [gateway()]);
    let (chancery, envoy) = site.start().await;

    // For each kind, whether objects without a problem and with one were served.
    let mut served = BTreeMap::<String, BTreeSet<bool>>::new();
    for round in 0..ROUNDS {
        let mut documents = loadable(&site, grammar.round()).await;
        documents.push(config_map(&format!("round-{round}"), &[]));
        site.apply("all", &documents);
        eventually("the proxy has answered", async || {
            ensure!(!chancery.object(&format!("ConfigMap/round-{round}")).await.is_null(), "the files are not loaded");
            let node = chancery.get(&format!("/debug/nodes/{}", envoy.node_id)).await;
            let current = &chancery.get("/debug/snapshots").await["gateways"][0]["version"];
            let has_answered = current.is_string() && node["version"] == *current || envoy.rejections().await > 0;
            let warming = "/config_dump?resource=dynamic_warming_clusters";
            ensure!(has_answered, "in round {round}: {node}\nwarming: {}", envoy.admin.get(warming).await.json());
            Ok(())
        })
        .await;
        send_requests(&site, &mut grammar.dice, &key.sign(json!({"iss": "a", "aud": "a", "a": "a"}))).await;
        assert_eq!(envoy.rejections().await, 0, "in round {round}; the proxy's log says why");
        for object in chancery.get("/debug/objects").await["objects"].as_array().unwrap() {
            let sound = object["problems"].as_array().unwrap().iter().all(|problem| problem["severity"] != "error");
            served.entry(object["kind"].as_str().unwrap().into()).or_default().insert(sound);
        }
    }
    assert!(!server.requests_to("/a/b/sent").is_empty(), "no request got through");
    for kind in grammar.kinds() {
        assert!(served.get(kind).is_some_and(|seen| seen.contains(&true)), "no sound {kind} was served: {served:?}");
    }
    assert!(served.values().filter(|seen| seen.contains(&false)).count() >= 10, "too few faults: {served:?}");
}

/// Any answer will do. So will none, since a rule may retry for ever.
async fn send_requests(site: &Site, dice: &mut Dice, token: &str) {
    let requests = (0..TEAMS * 6).map(|index| {
        let port = dice.pick(&[HTTP_PORT, 9000 + (index % TEAMS) as u16]);
        let client = site.client(port).host(dice.pick(&["a.test", "b.test", "x.a.test"]));
        let request = if dice.one_in(4) { client.grpc("/shop.Cart/Add") } else { client.get("/a/b/sent") };
        let request = request.bearer(token).header("x-api-key", "key-a").header("origin", "https://a.test");
        async move { tokio::time::timeout(Duration::from_secs(2), request.send()).await.ok() }
    });
    futures::future::join_all(requests).await;
}

/// The documents that an API server would admit. One that it would not keeps the whole set of files from loading.
async fn loadable(site: &Site, documents: Vec<String>) -> Vec<String> {
    let folder = tempfile::tempdir_in(site.path("")).unwrap();
    let path = |index| folder.path().join(format!("{index}.json"));
    documents.iter().enumerate().for_each(|(index, document)| fs::write(path(index), document).unwrap());
    let report = e2e::run(&["check", folder.path().to_str().unwrap(), "-o", "json"]).await.json();
    let refused: Vec<_> = report["errors"].as_array().unwrap().iter().map(|error| &error["file"]).collect();
    let admitted = documents.into_iter().enumerate().filter(|(index, _)| !refused.contains(&&json!(path(*index))));
    admitted.map(|(_, document)| document).collect()
}

/// Expands `manifests.yaml`, whose header has the notation.
struct Grammar {
    rules: Value,
    dice: Dice,
    team: usize,
    /// How many choices with an odd side the object has had so far, and at which of them to take it.
    choices: usize,
    odd_choice: Option<usize>,
}

impl Grammar {
    fn round(&mut self) -> Vec<String> {
        let (gateway, templates) = (self.rules["gateway"].clone(), self.rules["team"].clone());
        let mut objects = vec![self.object(&gateway)];
        for team in 0..TEAMS {
            self.team = team;
            objects.extend(templates.as_array().unwrap().iter().map(|template| self.object(template)));
        }
        let manifest = |object: &Value| {
            document(object["kind"].as_str().unwrap(), object["name"].as_str().unwrap(), object["body"].clone())
        };
        objects.iter().map(manifest).collect()
    }

    /// At most one of its values is odd, since one that Chancery refuses would hide another that it lets through.
    fn object(&mut self, template: &Value) -> Value {
        let (draw, start) = (self.dice.below(1 << 30), self.dice.clone());
        (self.choices, self.odd_choice) = (0, None);
        self.expand(template);
        (self.dice, self.odd_choice, self.choices) = (start, Some(draw % (self.choices + 6)), 0);
        self.expand(template)
    }

    fn kinds(&self) -> impl Iterator<Item = &str> {
        let objects = self.rules["team"].as_array().unwrap().iter().chain([&self.rules["gateway"]]);
        objects.map(|object| object["kind"].as_str().unwrap())
    }

    fn expand(&mut self, template: &Value) -> Value {
        let list = |key: &str| template[key].as_array().unwrap();
        match template {
            Value::String(text) => match text.strip_prefix('$').and_then(|name| self.rules.get(name)) {
                Some(rule) => self.expand(&rule.clone()),
                None if text == "$ownPort" => json!(9000 + self.team),
                None => json!(text.replace('@', &self.team.to_string())),
            },
            Value::Array(items) => items.iter().map(|item| self.expand(item)).collect(),
            Value::Object(fields) if fields.contains_key("one") => {
                let odd = fields.contains_key("odd") && self.odd_choice == Some(self.choices);
                self.choices += usize::from(fields.contains_key("odd"));
                let choice = self.dice.pick(list(if odd { "odd" } else { "one" }));
                self.expand(&choice)
            }
            Value::Object(fields) if fields.contains_key("some") => {
                let chosen = self.dice.some(3, list("some"));
                self.expand(&chosen.into())
            }
            Value::Object(fields) if fields.contains_key("several") => {
                (0..=self.dice.below(2)).map(|_| self.expand(&template["several"])).collect()
            }
            Value::Object(fields) if fields.contains_key("join") => list("join")
                .iter()
                .map(|part| self.expand(part).as_str().unwrap().to_owned())
                .collect::<String>()
                .into(),
            Value::Object(fields) => {
                let field = |(key, value): (&String, _)| match key.strip_suffix('~') {
                    Some(key) => self.dice.one_in(2).then(|| (key.to_owned(), self.expand(value))),
                    None => Some((key.clone(), self.expand(value))),
                };
                Value::Object(fields.iter().filter_map(field).collect())
            }
            _ => template.clone(),
        }
    }
}
