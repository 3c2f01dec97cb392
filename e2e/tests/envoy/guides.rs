//! The README and the guides, followed as written: their commands run, and their opening manifests serve.
//!
//! Each page moves to its site's address. Commands that need a compiler or make users are left out. The cluster's
//! suite runs those with `kubectl`, except the ones that install, remove or forward a port.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::{env, fs};

use axum::{Json, Router, routing::get};
use e2e::example::{GrpcGateway, http_gateway};
use e2e::guide::{blocks, commands, opening_manifest, page, section};
use e2e::jwt::{Key, jwks};
use e2e::manifest::{GATEWAY, config_map, object, tls_secret};
use e2e::{BackendBuilder, Output, Process, Site, chancery_bin, envoy_bin, eventually, ingress};
use serde_json::json;

#[tokio::test]
async fn the_readme_serves_the_example() {
    let site = Site::new();
    let _blue = site.backend("blue").port(9001).http();
    let mut terminal = Terminal::new(&site);
    terminal.follow(section(&page("README.md"), "Serve your own files")).await;
    site.http().get("/").until_backend("blue").await;
}

#[tokio::test]
async fn the_fleet_guide_releases_a_change_and_goes_back() {
    let (site, guide) = (Site::new(), page("docs/fleet.md"));
    let _servers = [site.backend("old").port(9001).http(), site.backend("new").port(9002).http()];
    let mut terminal = Terminal::new(&site);
    site.write("web.yaml", on_site(&site, &opening_manifest(&guide)));
    for heading in ["Put the configuration in git", "Make certificates", "Start Chancery", "Start a proxy"] {
        terminal.follow(section(&guide, heading)).await;
    }
    assert_eq!(site.http().get("/").await.backend(), Some("old"));
    site.client(19002).get("/metrics").until_status(200).await;

    let (change, way_back) = section(&guide, "Change the configuration").split_once("To go back").unwrap();
    for (steps, backend) in [(change, "new"), (way_back, "old")] {
        terminal.follow(steps).await;
        site.http().get("/").until_backend(backend).await;
    }

    let certificate = site.ca.issue(&["shop.test"]);
    site.write("secrets/shop.key", &certificate.key_pem);
    site.write("secrets/shop.crt", &certificate.pem);
    let (_, listener) = blocks(section(&guide, "Serve HTTPS")).remove(0);
    let manifest = fs::read_to_string(site.path("config/web.yaml")).unwrap();
    site.write("config/web.yaml", manifest.replace("listeners:\n", &format!("listeners:\n    {listener}")));
    terminal.run("git -C config commit --all --message HTTPS && ./release").await.success();
    site.https("shop.test").get("/").until_backend("new").await;
}

#[tokio::test]
async fn the_troubleshooting_guide_watches_a_change_go_live() {
    let (site, guide) = (Site::new(), page("docs/troubleshooting.md"));
    // The guide makes this folder itself.
    fs::remove_dir(site.manifests()).unwrap();
    let mut terminal = Terminal::new(&site);
    let printed = terminal.follow(guide.split_once("\n## Who made this error?").unwrap().0).await;
    for line in ["HTTPRoute default/shop is live on 1 proxy", "synced", "http/8080/v2"] {
        assert!(printed.contains(line), "{line} is not in: {printed}");
    }
    let (_, session) = blocks(section(&guide, "Who made this error?")).remove(0);
    for step in session.split("$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap();
        eventually(command, async || {
            let output = terminal.run(command).await;
            anyhow::ensure!(output.stdout == shown, "{output:?}");
            Ok(())
        })
        .await;
    }
}

#[tokio::test]
async fn the_grpc_guide_runs_its_example() {
    let site = Site::new();
    let _example = GrpcGateway::apply(&site);
    symlink(site.manifests(), site.path("gateway")).unwrap();
    let mut terminal = Terminal::new(&site);
    terminal.follow(section(&page("docs/grpc-gateway.md"), "Run the example")).await;
    site.client(GrpcGateway::PLAINTEXT_PORT).grpc("/helloworld.Greeter/SayHello").until_backend("greeter-1").await;
}

#[tokio::test]
async fn the_ingress_guide_checks_converts_and_serves() {
    let (site, guide) = (Site::new(), page("docs/ingress.md"));
    let manifest = opening_manifest(&guide);
    let nginx = object("IngressClass", "nginx", "controller: k8s.io/ingress-nginx");
    let settings = config_map("ingress-nginx/ingress-nginx-controller", &[]);
    site.write("cluster.yaml", [page("examples/ingress.yaml"), nginx, settings].join("\n---\n"));
    site.write("gateway.yaml", &manifest);
    let printed = Terminal::new(&site).follow(&guide).await;
    for line in ["served exactly", "7 objects read: 0 errors, 0 warnings"] {
        assert!(printed.contains(line), "{line} is not in: {printed}");
    }

    let _servers = site.services(["shop"], BackendBuilder::http);
    let certificate = tls_secret("default-certificate", &site.ca.issue(&["shop.test"]));
    let shop = ingress("shop", "", &["shop.test/ Prefix shop"], "ingressClassName: chancery");
    site.apply("guide", [unprivileged(&manifest), certificate, shop]);
    let chancery = site.chancery().start().await;
    let _envoy = site.envoy(&chancery, "default/edge").start().await;
    for client in [site.http().host("shop.test"), site.https("shop.test")] {
        client.get("/").until_backend("shop").await;
    }
}

#[tokio::test]
async fn the_kubernetes_guides_first_gateway_serves_from_files() {
    let site = Site::new();
    let _servers = site.services(["shop"], BackendBuilder::http);
    site.apply("guide", [unprivileged(&opening_manifest(&page("docs/kubernetes.md")))]);
    let _running = site.start().await;
    site.http().get("/").until_backend("shop").await;
}

#[tokio::test]
async fn the_authentication_guides_first_policy_admits_the_issuers_tokens() {
    let (site, key) = (Site::new(), Key::es256());
    let (_servers, keys) = (http_gateway(&site), jwks([&key]));
    let issuer = format!("http://{}", site.address(9003));
    let discovery = Json(json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")}));
    let routes = Router::new().route("/keys", get(keys)).route("/.well-known/openid-configuration", get(discovery));
    let _issuer = site.backend("issuer").port(9003).serve(routes);
    let policy = opening_manifest(&page("docs/authentication.md"));
    site.apply("guide", [policy.replace("https://idp.example.com", &issuer)]);
    let _running = site.start().await;

    let token = key.sign(json!({"iss": issuer, "aud": "shop", "sub": "ada"}));
    let reply = site.http().get("/").bearer(&token).until_backend("blue").await;
    assert_eq!(reply.seen().header("x-user"), Some("ada"));
    site.http().get("/").await.assert_status(401);
}

#[tokio::test]
async fn the_first_policies_of_the_other_guides_apply_to_the_example() {
    let site = Site::new();
    let [mut blue, _green] = http_gateway(&site);
    let guides = ["docs/traffic.md", "docs/envoy-gateway.md", "docs/rollouts.md"];
    site.apply("guides", guides.map(|name| opening_manifest(&page(name))));
    site.run("check", &[]).await.success();
    let chancery = site.chancery().start().await;
    let _envoy = site.envoy(&chancery, GATEWAY).start().await;
    chancery.until_rollout("the policy applies", |own| own["policy"].is_string()).await;

    assert_eq!(site.http().get("/").until_backend("blue").await.header("x-frame-options"), Some("DENY"));
    blue.stop().await;
    assert_eq!(site.http().get("/").until_status(503).await.text(), "<p>Back soon</p>");
    assert!(site.http().get("/").tally(120).await.contains_key("429"));
}

/// A shell in a site's folder, with a copy of `examples/http-gateway.yaml` and `examples/ingress.yaml`. Its `chancery`
/// and `envoy` take the site's address wherever they would take loopback by default.
struct Terminal<'a> {
    site: &'a Site,
    servers: Vec<Process>,
}

impl<'a> Terminal<'a> {
    fn new(site: &'a Site) -> Self {
        ["bin", "examples"].into_iter().for_each(|folder| fs::create_dir(site.path(folder)).unwrap());
        for name in ["examples/http-gateway.yaml", "examples/ingress.yaml"] {
            site.write(name, on_site(site, &page(name)));
        }
        let (ip, chancery, envoy) = (site.ip, chancery_bin(), envoy_bin());
        let chancery = format!(
            r#"case $1 in
                 bootstrap) text=$({chancery:?} "$@") && printf '%s\n' "$text" | sed 's/127[.]0[.]0[.]1/{ip}/g' ;;
                 status | wait) exec {chancery:?} "$@" --server {ip}:18001 ;;
                 *) exec {chancery:?} "$@" ;;
               esac"#
        );
        let envoy = format!(r#"exec {envoy:?} "$@" --concurrency 1 --disable-hot-restart --log-level warn"#);
        for (name, script) in [("chancery", chancery), ("envoy", envoy)] {
            let path = site.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self { site, servers: Vec::new() }
    }

    /// Runs the commands of a passage, each of which must succeed, and returns what they print. Servers run on.
    async fn follow(&mut self, passage: &str) -> String {
        let (mut printed, mut script) = (String::new(), String::new());
        let is_local = |command: &String| !command.starts_with("kubectl ") && !command.starts_with("cargo ");
        for command in commands(passage).into_iter().filter(is_local) {
            let is_server = command.starts_with("envoy ") || command.ends_with(" &");
            if !is_server {
                script += &format!("{command}\n");
                continue;
            }
            printed += &self.run(&std::mem::take(&mut script)).await.success();
            // The server replaces the shell, so that it ends with the test.
            let server = match command.trim_end_matches(" &").strip_prefix('(') {
                Some(subshell) => subshell.trim_end_matches(')').to_owned(),
                None => format!("exec {}", command.trim_end_matches(" &")),
            };
            let logs = self.site.path(&format!("server-{}", self.servers.len()));
            self.servers.push(Process::spawn(&mut self.shell(&server), &logs));
        }
        printed + &self.run(&script).await.success()
    }

    async fn run(&self, script: &str) -> Output {
        Output::of(&mut self.shell(script).into()).await
    }

    fn shell(&self, script: &str) -> Command {
        let ip = self.site.ip.to_string();
        let mut shell = Command::new("sh");
        shell.args(["-ec", &on_site(self.site, script)]).current_dir(self.site.path(""));
        shell.env("PATH", format!("{}:{}", self.site.path("bin").display(), env::var("PATH").unwrap()));
        shell.envs(["CONTROL", "LISTEN", "CHANCERY_BIND_ADDRESS", "no_proxy"].map(|name| (name, &ip)));
        for (name, port) in [("XDS", 18000), ("DEBUG", 18001), ("METRICS", 18002)] {
            shell.env(format!("CHANCERY_{name}_ADDRESS"), self.site.address(port).to_string());
        }
        let author = "[user]\nname = Ada\nemail = ada@example.com\n";
        shell.env("GIT_CONFIG_GLOBAL", self.site.write("gitconfig", author));
        shell
    }
}

fn on_site(site: &Site, text: &str) -> String {
    text.replace("127.0.0.1", &site.ip.to_string()).replace("localhost", &site.ip.to_string())
}

/// Moves listeners to ports that need no root.
fn unprivileged(manifest: &str) -> String {
    manifest.replace("HTTP, port: 80", "HTTP, port: 8080").replace("HTTPS, port: 443", "HTTPS, port: 8443")
}
