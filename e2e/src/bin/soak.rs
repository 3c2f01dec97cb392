//! Churns routes and proxies for minutes on end, and fails unless every request succeeds and memory levels off.
//!
//! Meanwhile one client never reads, one never answers, and now and then one floods the server with requests.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use e2e::manifest::*;
use e2e::xds::{self, Script};
use e2e::{BackendBuilder, Chancery, Client, Load, Site};

/// How many routes exist at a time. Each tick replaces the oldest file of them with routes of new names.
const ROUTES: usize = 1000;
const ROUTES_PER_FILE: usize = 10;
const TICK: Duration = Duration::from_millis(500);
/// How many scripted proxies are connected at a time. Each tick replaces the oldest.
const PROXIES: usize = 10;
/// How much the last third of the run may use over the middle third.
const GROWTH: f64 = 1.1;

#[derive(Parser)]
struct Arguments {
    /// How long to churn
    #[arg(default_value_t = 10, value_parser = clap::value_parser!(u64).range(3..))]
    minutes: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let duration = Duration::from_secs(60 * Arguments::parse().minutes);
    let site = Site::new();
    let [server] = site.services(["steady"], BackendBuilder::http);
    let add = |file: usize| {
        let objects = (0..ROUTES_PER_FILE).flat_map(|number| {
            let name = format!("r{file}-{number}");
            let spec = format!("{{parentRefs: [{{name: web}}], hostnames: [{name}.test]}}");
            [forward("HTTPRoute", &name, &name, &spec), service(&name), slice(&name, &server)]
        });
        site.apply(&format!("routes-{}", file % (ROUTES / ROUTES_PER_FILE)), objects);
    };
    site.apply("base", [gateway(), route_to("steady", "steady")]);
    (0..ROUTES / ROUTES_PER_FILE).for_each(add);
    let (chancery, envoy) = site.start().await;
    let load = Load::http(site.http().get("/steady"));

    let _deaf = subscribe(&chancery, "deaf").await?;
    tokio::spawn(subscribe(&chancery, "mute").await?.refusal());
    let (mut proxies, mut samples) = (VecDeque::new(), Vec::new());
    let (started, mut ticks) = (Instant::now(), tokio::time::interval(TICK));
    while started.elapsed() < duration {
        ticks.tick().await;
        add(ROUTES / ROUTES_PER_FILE + samples.len());
        proxies.push_front(tokio::spawn(follow(subscribe(&chancery, &format!("proxy-{}", samples.len())).await?)));
        proxies.drain(proxies.len().min(PROXIES)..).for_each(|oldest| oldest.abort());
        samples.push(resident_mebibytes(&chancery)?);
        if samples.len() % 120 == 0 {
            tokio::spawn(flood(subscribe(&chancery, "flood").await?));
            println!("{:>4} s  {:.1} MiB", started.elapsed().as_secs(), samples[samples.len() - 1]);
        }
    }

    let report = load.stop().await;
    let peak = |third: usize| {
        samples.iter().skip(third * samples.len() / 3).take(samples.len() / 3).copied().fold(0.0, f64::max)
    };
    let (middle, last) = (peak(1), peak(2));
    println!("{} routes and {} proxies came and went", samples.len() * ROUTES_PER_FILE, samples.len());
    println!("{} of {} requests failed", report.failures.len(), report.calls());
    println!("peak memory: {middle:.1} MiB in the middle third, {last:.1} MiB in the last");
    report.assert_no_failure();
    ensure!(envoy.rejections().await == 0, "Envoy rejected an update");
    ensure!(last <= middle * GROWTH, "memory is still growing");
    let newest = ROUTES / ROUTES_PER_FILE + samples.len() - 1;
    site.http().host(&format!("r{newest}-0.test")).get("/").until_backend("steady").await;
    Ok(())
}

async fn subscribe(chancery: &Chancery, id: &str) -> Result<Script> {
    let proxy = Script::connect(&Client::new(chancery.xds), id, GATEWAY).await?;
    proxy.subscribe(xds::CLUSTERS, ["*"]);
    proxy.subscribe(xds::LISTENERS, ["*"]);
    Ok(proxy)
}

/// Accepts everything, and asks for each cluster's endpoints.
async fn follow(mut proxy: Script) {
    while let Ok(response) = proxy.next().await {
        if response.type_url == xds::CLUSTERS {
            proxy.subscribe(xds::ENDPOINTS, response.resources.iter().map(|cluster| &cluster.name));
        }
        proxy.answer(&response, None);
    }
}

/// Asks for the same again and again, until it is refused.
async fn flood(proxy: Script) {
    (0..20_000).for_each(|_| proxy.subscribe(xds::SECRETS, ["again"]));
    proxy.refusal().await;
}

fn resident_mebibytes(chancery: &Chancery) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", chancery.process.id()))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("Chancery has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
