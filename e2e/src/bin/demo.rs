//! `make demo`: serves the examples to real Envoys, shows some calls, and runs on so that the YAML can be edited.
//!
//! Every line that it prints about a call is that call's real result. It keeps all its files in one temporary folder,
//! which goes, with the processes, when it is interrupted.

use std::net::{IpAddr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use e2e::example::{self, GrpcGateway};
use e2e::grpc::{self, Chat};
use e2e::{Chancery, Envoy, Load, Site, manifest, repository};
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::Channel;

/// The examples' listeners and backends, and Chancery's own.
const PORTS: [u16; 14] = [8080, 8443, 50051, 9001, 9002, 9003, 10001, 10002, 10003, 20001, 20002, 18000, 18001, 18002];

#[derive(Parser)]
struct Arguments {
    /// The loopback address that everything listens on
    #[arg(default_value = "127.0.0.1", value_parser = loopback)]
    address: IpAddr,
}

fn loopback(text: &str) -> Result<IpAddr> {
    Some(text.parse()?).filter(IpAddr::is_loopback).context("the demo listens on loopback only")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { address } = Arguments::parse();
    for port in PORTS {
        let remedy = "choose another address, as in `make demo ADDRESS=127.0.0.2`";
        TcpListener::bind((address, port)).with_context(|| format!("cannot listen on {address}:{port}; {remedy}"))?;
    }
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let site = Site::at(address)?;
    tokio::select! {
        // Ctrl-C also reaches the children, and their end is then no error.
        biased;
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
        result = demo(&site) => result,
    }
}

async fn demo(site: &Site) -> Result<()> {
    let _backends = example::http_gateway(site);
    let mut example = GrpcGateway::apply(site);
    let chancery = site.chancery().default_ports().start().await;
    let web_proxy = site.envoy(&chancery, manifest::GATEWAY).start().await;
    let grpc_proxy = site.envoy(&chancery, GrpcGateway::NAME).start().await;
    println!("Chancery serves the Gateways `web` and `grpc`, to one Envoy each, from {}", site.manifests().display());

    println!("\nHTTP routing");
    let request = site.http().get("/cart");
    for (what, request) in
        [("GET /cart", request.clone()), ("GET /cart, x-canary: true", request.header("x-canary", true))]
    {
        let reply = request.send().await?;
        show(what, format!("{} from {}", reply.status, reply.backend().unwrap_or("Envoy")));
    }

    println!("\ngRPC routing and JWT");
    let channel = site.client(GrpcGateway::PLAINTEXT_PORT).channel();
    let token = [("auth-token", example.token.as_str())];
    show_call("SayHello", grpc::say_hello(&channel, &[]).await);
    show_call("GetFeature without a token", grpc::get_feature(&channel, &[]).await);
    show_call("GetFeature with a token", grpc::get_feature(&channel, &token).await);
    show_call("GetFeature over TLS", grpc::get_feature(&site.https(GrpcGateway::HOST).channel(), &token).await);
    show_call("RouteChat, a stream", async { Chat::open(&channel, &token).await?.say("hello").await }.await);

    println!("\nHealth checks");
    show("4 calls", four_calls(&channel, &token).await);
    let healthy = r"\.membership_healthy$";
    let before = grpc_proxy.stat(healthy).await;
    example.guides[0].stop().await;
    grpc_proxy.until_stat(healthy, before - 1).await;
    show("guide-1 is stopped", "Envoy has marked it unhealthy");
    show("4 calls", four_calls(&channel, &token).await);
    example.guides[0].start();
    grpc_proxy.until_stat(healthy, before).await;
    show("guide-1 is back", four_calls(&channel, &token).await);

    println!("\nA bad change, with a RolloutPolicy and four proxies for `web`");
    let others = futures::future::join_all((0..3).map(|_| site.envoy(&chancery, manifest::GATEWAY).start())).await;
    bad_change(site, &chancery, [&web_proxy].into_iter().chain(&others).collect()).await?;

    suggest(site, &chancery, [&web_proxy, &grpc_proxy], &example.token);
    follow_log(&chancery).await
}

/// Leaves the manifests as it found them, but for the policy.
async fn bad_change(site: &Site, chancery: &Chancery, proxies: Vec<&Envoy>) -> Result<()> {
    let (name, text) = ("manifests/http-gateway.yaml", |path| std::fs::read_to_string(path));
    let good = text(site.path(name))?;
    site.write("manifests/rollout.yaml", text(repository().join("examples/rollout.yaml"))?);
    chancery.ask("wait rolloutpolicy/web").await;
    let load = Load::spread(site.http().get("/cart"));
    let dead = manifest::object("Backend", "typo", &format!("endpoints: [{{address: {}, port: 9003}}]", site.ip));
    let began = Instant::now();
    site.write(name, format!("{}---\n{dead}", good.replace("name: blue, weight", "name: typo, weight")));
    show("the route is edited", "it now leads to a port where nothing listens");
    let held = chancery.until_rollout("the change is held", |own| own["history"][0]["outcome"] == "takenBack").await;
    show(
        &format!("taken back after {:.1?}", began.elapsed()),
        held["history"][0]["reason"].as_str().unwrap_or_default(),
    );
    load.stop().await;
    let failures = futures::future::join_all(proxies.iter().map(|proxy| proxy.answers(5))).await;
    show("failures on each proxy", format!("{failures:?}"));
    site.write(name, good);
    Ok(())
}

async fn four_calls(channel: &Channel, metadata: grpc::Metadata<'_>) -> String {
    let mut answers = Vec::new();
    for _ in 0..4 {
        answers
            .push(grpc::get_feature(channel, metadata).await.unwrap_or_else(|status| format!("{:?}", status.code())));
    }
    answers.join(", ")
}

fn show_call(what: &str, result: tonic::Result<String>) {
    match result {
        Ok(server) => show(what, format!("OK from {server}")),
        Err(status) => show(what, format!("{:?} ({}): {}", status.code(), status.code() as u8, status.message())),
    }
}

fn show(what: &str, result: impl AsRef<str>) {
    println!("  {what:<28} {}", result.as_ref());
}

fn suggest(site: &Site, chancery: &Chancery, proxies: [&Envoy; 2], token: &str) {
    let (ip, debug, manifests) = (site.ip, chancery.debug, site.manifests());
    let token_file = site.write("token", token);
    let [web_log, grpc_log] = proxies.map(|proxy| site.path(&proxy.node_id).with_extension("out"));
    println!(
        "
Try next, in another terminal:

  # Swap the weights of blue and green, save, and watch it roll out. Or make a mistake, and read the report below.
  curl http://{ip}:8080/cart
  $EDITOR {manifests}/http-gateway.yaml

  # Open http://{debug}/ in a browser. Or see what each proxy holds, and its access log.
  curl http://{debug}/debug/nodes
  tail -f {web_log} {grpc_log}

  # Call the gRPC gateway, if you have grpcurl.
  grpcurl -plaintext -import-path {proto} -proto route_guide.proto \\
    -H \"auth-token: $(cat {token_file})\" {ip}:50051 routeguide.RouteGuide/GetFeature

Chancery's log follows. Ctrl-C stops everything and removes the files.",
        manifests = manifests.display(),
        web_log = web_log.display(),
        grpc_log = grpc_log.display(),
        proto = repository().join("proto").display(),
        token_file = token_file.display(),
    );
}

async fn follow_log(chancery: &Chancery) -> ! {
    let mut shown = chancery.process.stderr().lines().count();
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let log = chancery.process.stderr();
        for line in log.split_inclusive('\n').skip(shown).take_while(|line| line.ends_with('\n')) {
            print!("{line}");
            shown += 1;
        }
    }
}
