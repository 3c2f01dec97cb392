//! Each fixture is translated and compared with the snapshot beside it, and a real Envoy validates its output.
//! After a change, `INSTA_UPDATE=always cargo test --lib fixtures` writes the snapshots for you to read in the diff.

mod describe;
mod incremental;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use super::{ControllerSettings, Tenants, Translator};
use crate::{
    api::{Change, Kind, Name, Object, ProxyState},
    envoy,
    files::Files,
    snapshot::Type,
};

struct Fixture {
    name: String,
    changes: Vec<Change>,
}

static FIXTURES: LazyLock<Vec<Fixture>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/translate/tests/fixtures");
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == "yaml");
    paths.sort();
    let fixture = |path: &PathBuf| Fixture {
        name: path.file_stem().unwrap().to_str().unwrap().into(),
        changes: load(&fs::read_to_string(path).unwrap()),
    };
    paths.iter().map(fixture).collect()
});

/// Reads manifests as `serve` does, with `$CERT`, its `$KEY` and an `$OTHER_KEY` filled in.
fn load(yaml: &str) -> Vec<Change> {
    let own = rcgen::generate_simple_self_signed(["*.example.com".to_owned()]).unwrap();
    let other = rcgen::KeyPair::generate().unwrap();
    let values =
        [("$CERT", own.cert.pem()), ("$KEY", own.signing_key.serialize_pem()), ("$OTHER_KEY", other.serialize_pem())];
    let yaml = values.iter().fold(yaml.to_owned(), |yaml, (name, pem)| yaml.replace(name, &format!("{pem:?}")));
    let (changes, view) = Files::load_text("fixture.yaml", &yaml);
    assert!(!view.is_refused(), "{}\n{yaml}", serde_json::to_string_pretty(&view.faults).unwrap());
    changes
}

fn settings(in_cluster: bool) -> ControllerSettings {
    ControllerSettings {
        controller_name: "chancery.dev/gateway-controller".into(),
        bind_address: [127, 0, 0, 1].into(),
        fetches: false,
        adopted_classes: Vec::new(),
        rate_limit_service: None,
        is_ipv6_only: false,
        reserved_ports: if in_cluster { vec![19001] } else { Vec::new() },
        tenants: in_cluster.then(|| Tenants {
            allow_backends: true,
            jwks_hosts: vec!["*.idp.test".into()],
            ..Tenants::default()
        }),
    }
}

impl Fixture {
    fn settings(&self) -> ControllerSettings {
        settings(self.name.starts_with("cluster"))
    }
}

#[test]
fn fixtures_translate_to_their_snapshots() {
    for fixture in FIXTURES.iter() {
        let description = describe::describe(fixture.settings(), fixture.changes.clone());
        insta::with_settings!({snapshot_path => "fixtures", prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(fixture.name.as_str(), description);
        });
    }
}

#[test]
fn an_object_that_rolls_out_is_the_same_after_it_was_stored() {
    for change in FIXTURES.iter().flat_map(|fixture| &fixture.changes) {
        let Change::Put(object) = change else { continue };
        let (key, stored) = (object.key(), object.to_json());
        assert!(!key.kind.is_staged() || Object::from_json(key.kind, stored.clone()) == *object, "{key}: {stored}");
    }
}

#[test]
fn envoy_validates_the_output_of_all_fixtures() {
    let installed = Some(Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/bin/envoy")).filter(|path| path.exists());
    let binary = env::var_os("ENVOY_BIN").map(PathBuf::from).or(installed).unwrap_or("envoy".into());
    for fixture in FIXTURES.iter() {
        let mut translator = Translator::new(fixture.settings());
        translator.apply(fixture.changes.clone());
        assert!(translator.snapshot().gateways().next().is_some(), "{} has no Gateway", fixture.name);
        for (gateway, resources) in translator.snapshot().gateways() {
            let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
            fs::write(&file, envoy::static_bootstrap(resources, true).to_string()).unwrap();
            let mut validate = Command::new(&binary);
            validate.args(["--mode", "validate", "--log-level", "error", "--config-path"]).arg(file.path());
            let output = validate.output().expect("Envoy runs; `make envoy` gets it");
            assert!(
                output.status.success(),
                "{}, {gateway}: {}",
                fixture.name,
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
}

#[test]
fn a_gateway_with_proxies_outlasts_its_class() {
    let fixture = FIXTURES.iter().find(|fixture| fixture.name == "cluster-tenants").unwrap();
    let mut translator = Translator::new(fixture.settings());
    let running =
        Change::Proxies(Name::new("default", "web"), Some(ProxyState { addresses: Vec::new(), unready: None }));
    translator.apply(fixture.changes.iter().cloned().chain([running]).collect());
    let listeners =
        |translator: &Translator, name| Some(translator.snapshot().gateway(name)?.version_of(Type::Listener));
    let before = listeners(&translator, "default/web").unwrap();

    translator.apply(vec![Change::Delete(Kind::GatewayClass.key(&Name::new("", "chancery")))]);
    assert!(listeners(&translator, "default/web") == Some(before));
    assert!(listeners(&translator, "default/addressed").is_none());
}

/// Connections that drain on a listener with other filters must keep a route table of their own.
#[test]
fn a_release_that_changes_a_listeners_bytes_says_so() {
    let yaml = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: web}, \
        spec: {gatewayClassName: chancery, listeners: [{name: http, protocol: HTTP, port: 80}]}}";
    let mut translator = Translator::new(settings(false));
    translator.apply(Files::load_text("web.yaml", yaml).0);
    let version = translator.snapshot().gateway("default/web").unwrap().version_of(Type::Listener);
    assert_eq!(
        (crate::model::FILTERS_REVISION, version.to_string().as_str()),
        ("v2", "f6703bd5611062f9"),
        "this drains every connection: say so in CHANGELOG.md, and raise FILTERS_REVISION if the list of filters changed"
    );
}
