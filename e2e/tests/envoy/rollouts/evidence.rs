//! What takes a change back, and what does not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use e2e::{Client, grpc};

use super::*;
use crate::ads::rejections::start_odd;

const A: &str = "HTTPRoute default/a";

#[tokio::test]
async fn a_route_moved_to_a_dead_port_fails_on_one_proxy_of_four_and_is_taken_back() {
    let fleet = Fleet::start(4, Some("[{proxies: 1, hold: 30s}, {proxies: 25%, hold: 1m}]")).await;
    let (load, busy) = (fleet.load("/a"), [fleet.load("/b"), fleet.load("/b")]);
    load.advance(100).await;
    let began = Instant::now();
    fleet.send("a", "dead");
    let chosen = fleet.until_chosen().await;
    let waited = fleet.chancery.ask("wait httproute/a").await;
    fleet.until_outcomes("/a", &["blue"]).await;
    println!("no request failed from {:.1?} after the edit", began.elapsed());
    assert_eq!(waited.code, Some(1));
    assert!(waited.stderr.contains("taken back: HTTPRoute default/a failed"), "{waited:?}");
    let condition = fleet.chancery.until_condition("HTTPRoute/a", "chancery.dev/RolledOut=False/TakenBack").await;
    assert!(condition["message"].as_str().unwrap().contains("on the proxies that held it, and 0 of"), "{condition}");
    let metrics = Client::new(fleet.chancery.metrics).get("/metrics").await.text();
    assert!(metrics.contains("chancery_rollout_held_objects{gateway=\"default/web\"} 1"), "{metrics}");

    // Another team's change goes on beside the held one, and its proxy gets none of that.
    let failed = load.report().failures.len();
    fleet.site.apply("gateway", [gateway(), rollout_policy(BRIEF)]);
    fleet.send("b", "green");
    fleet.until_outcomes("/b", &["green"]).await;
    fleet.chancery.ask("wait httproute/b").await.success();
    fleet.send("a", "green");
    fleet.until_outcomes("/a", &["green"]).await;
    fleet.chancery.ask("wait httproute/a").await.success();
    assert!(!fleet.chancery.object("HTTPRoute/a").await.to_string().contains("TakenBack"));

    let failures = load.stop().await.failures;
    assert!(failed > 0 && failures.len() == failed && failures.iter().all(|own| own.contains("503")), "{failures:?}");
    for load in busy {
        load.stop().await.assert_no_failure();
    }
    for (index, proxy) in fleet.proxies.iter().enumerate() {
        assert!(proxy.answers(2).await > 0);
        assert_eq!(proxy.answers(5).await > 0, index == chosen);
        assert_eq!(proxy.stat(r"^listener_manager\.listener_(modified|in_place_updated)$").await, 0);
    }
}

#[tokio::test]
async fn a_quiet_route_that_breaks_is_found_among_busy_ones_of_the_same_change_which_go_on() {
    let fleet = Fleet::start(2, Some("[{proxies: 1, hold: 8s}]")).await;
    let busy = fleet.load("/b");
    let request = fleet.site.http().get("/a");
    let _quiet = Load::of(move || {
        let request = request.clone();
        async move {
            tokio::time::sleep(Duration::from_millis(400)).await;
            Ok(request.send().await?.outcome())
        }
    });
    fleet.send("a", "dead");
    fleet.send("b", "green");
    fleet.until_held(A).await;
    fleet.until_outcomes("/b", &["green"]).await;
    assert_eq!(fleet.outcomes("/a").await, ["blue"]);
    busy.stop().await.assert_no_failure();
}

#[tokio::test]
async fn requests_that_now_match_no_route_count_as_errors() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    let _loads = [fleet.load("/a"), fleet.load("/b"), fleet.load("/never/had/a/route")];
    fleet.site.apply("a", [route_to("a", "blue").replace("/a", "/misspelt")]);
    fleet.until_held(A).await;
    fleet.until_outcomes("/a", &["blue"]).await;

    fleet.site.remove("b");
    fleet.until_held("HTTPRoute default/b").await;
    fleet.until_outcomes("/b", &["blue"]).await;
    let condition = fleet.chancery.until_condition("Gateway/web", "chancery.dev/RolledOut=False").await;
    assert!(condition.to_string().contains("HTTPRoute default/b is deleted and still served"), "{condition}");
}

#[tokio::test]
async fn a_single_proxy_shows_a_misspelt_path_although_the_route_still_takes_other_requests() {
    let fleet = Fleet::start(1, None).await;
    let with = |path| {
        let matches = format!("[{{path: {{value: {path}}}}}, {{path: {{value: /kept}}}}]");
        attached("HTTPRoute", "a", &format!("rules: [{{matches: {matches}, backendRefs: [{{name: blue, port: 80}}]}}]"))
    };
    fleet.site.apply("a", [with("/a")]);
    fleet.until_outcomes("/kept", &["blue"]).await;
    fleet.govern("[{proxies: 1, hold: 3s}]").await;
    let _loads = [fleet.load("/a"), fleet.load("/a"), fleet.load("/a"), fleet.load("/kept")];
    fleet.site.apply("a", [with("/misspelt")]);
    fleet.until_held(A).await;
    fleet.until_outcomes("/a", &["blue"]).await;
}

#[tokio::test]
async fn requests_that_now_fall_to_a_failing_route_count_as_errors() {
    let fleet = Fleet::start(2, None).await;
    fleet.site.apply("rest", [route_to("rest", "dead").replace("/rest", "/")]);
    fleet.until_outcomes("/other", &["503"]).await;
    fleet.govern(LONG).await;
    let _loads = [fleet.load("/a"), fleet.load("/a"), fleet.load("/a")];
    fleet.site.apply("a", [route_to("a", "blue").replace("/a", "/misspelt")]);
    fleet.until_held(A).await;
    fleet.until_outcomes("/a", &["blue"]).await;
}

#[tokio::test]
async fn failed_grpc_calls_count_although_their_status_is_200() {
    let site = Site::new();
    let _servers =
        (site.services(["guide"], BackendBuilder::route_guide), site.services(["greeter"], BackendBuilder::greeter));
    let route = |service: &str| {
        let rule = format!(
            "{{matches: [{{method: {{service: routeguide.RouteGuide}}}}], backendRefs: [{{name: {service}, port: 80}}]}}"
        );
        attached("GRPCRoute", "guide", &format!("rules: [{rule}]"))
    };
    site.apply("guide", [route("guide")]);
    let fleet = Fleet::on(site, 2, Some(LONG)).await;
    let client = fleet.site.http();
    let _load = Load::of(move || {
        let channel = client.channel();
        async move { Ok(grpc::get_feature(&channel, &[]).await?) }
    });
    fleet.site.apply("guide", [route("greeter")]);
    assert!(fleet.until_held("GRPCRoute default/guide").await.contains("GRPCRoute default/guide failed"));
}

#[tokio::test]
async fn a_wrong_tls_setting_for_a_backend_holds_the_policy() {
    let fleet = Fleet::start(2, Some(LONG)).await;
    let _load = fleet.load("/a");
    let validation = "validation: {hostname: blue.test, caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}";
    let policy = policy("BackendTLSPolicy", "blue", "Service/blue", validation);
    fleet.site.apply("tls", [ca_config_map("ca", &fleet.site.ca), policy]);
    fleet.until_held("BackendTLSPolicy default/blue").await;
    fleet.until_outcomes("/a", &["blue"]).await;
}

#[tokio::test]
async fn a_rejection_takes_a_change_back_without_any_traffic() {
    let mut fleet = Fleet::start(0, Some(LONG)).await;
    fleet.proxies = join_all((0..2).map(|_| start_odd(fleet.site.envoy(&fleet.chancery, GATEWAY)))).await;
    let path = format!("{{type: RegularExpression, value: '/a|/{}'}}", "x".repeat(700));
    let rules = format!("rules: [{{matches: [{{path: {path}}}], backendRefs: [{{name: green, port: 80}}]}}]");
    fleet.site.apply("a", [attached("HTTPRoute", "a", &rules)]);
    assert!(fleet.until_held(A).await.contains("program size"));
    let rejections = join_all(fleet.proxies.iter().map(Envoy::rejections)).await;
    assert_eq!(rejections.iter().filter(|count| **count > 0).count(), 1);
    fleet.until_outcomes("/a", &["blue"]).await;
}

#[tokio::test]
async fn a_proxy_that_drops_off_with_the_change_takes_it_back() {
    let mut fleet = Fleet::start(2, Some(LONG)).await;
    fleet.send("a", "green");
    let chosen = fleet.until_chosen().await;
    fleet.until_outcomes("/a", &["blue", "green"]).await;
    fleet.proxies[chosen].process.kill().await;
    assert!(fleet.until_held(A).await.contains("dropped off"));
    assert_eq!(fleet.outcomes("/a").await, ["blue"]);
}

#[tokio::test]
async fn without_traffic_each_step_passes_when_its_hold_ends() {
    let fleet = Fleet::start(3, Some("[{proxies: 1, hold: 3s}, {proxies: 50%, hold: 3s}]")).await;
    fleet.send("a", "green");
    for summary in ["step 1 of 2: 1 of 3 proxies get the change", "step 2 of 2: 2 of 3 proxies get the change"] {
        fleet.chancery.until_rollout(summary, |own| own["summary"] == summary).await;
    }
    fleet.chancery.ask("wait httproute/a").await.success();
    assert_eq!(fleet.outcomes("/a").await, ["green"]);
}

#[tokio::test]
async fn a_stream_of_harmless_edits_beside_a_failing_backend_all_roll_out() {
    let site = Site::new();
    let requests = Arc::new(AtomicUsize::new(0));
    let one_in_twenty =
        axum::Router::new().fallback(async move || match requests.fetch_add(1, Ordering::Relaxed) % 20 {
            0 => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::OK,
        });
    let flaky = site.backend("flaky").serve(one_in_twenty);
    site.expose("flaky", [&flaky]);
    let route = |edit: usize| {
        let filter = json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": {"set": [{"name": "edit", "value": edit.to_string()}]}});
        attached(
            "HTTPRoute",
            "flaky",
            &format!("rules: [{{filters: [{filter}], backendRefs: [{{name: flaky, port: 80}}]}}]"),
        )
    };
    site.apply("flaky", [route(0)]);
    let fleet = Fleet::on(site, 4, Some("[{proxies: 1, hold: 4s}]")).await;
    let load = fleet.load("/flaky");
    for edit in 1..=100 {
        fleet.site.apply("flaky", [route(edit)]);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    let meanwhile = fleet.outcomes_in_history().await;
    fleet.site.http().get("/flaky").until("the last edit is live", |reply| reply.header("edit") == Some("100")).await;
    fleet.chancery.ask("wait httproute/flaky").await.success();
    let (all, report) = (fleet.outcomes_in_history().await, load.stop().await);
    println!("{} rollouts, with {} failures of {} requests", all.len(), report.failures.len(), report.calls());
    assert!(!meanwhile.is_empty() && all.iter().all(|outcome| outcome == "rolledOut"), "{all:?}");
    assert!(report.failures.len() > report.calls() / 25);
}

#[tokio::test]
async fn a_new_route_that_fails_is_held_although_its_requests_got_404_before() {
    let fleet = Fleet::start(2, Some("[{proxies: 1, hold: 3s}]")).await;
    let _loads = [fleet.load("/broken"), fleet.load("/sound")];
    fleet.send("broken", "dead");
    fleet.send("sound", "green");
    fleet.until_held("HTTPRoute default/broken").await;
    fleet.until_outcomes("/sound", &["green"]).await;
    assert_eq!(fleet.outcomes("/broken").await, ["404"]);
}

#[tokio::test]
async fn mending_a_route_releases_the_policy_that_was_held_with_it() {
    let fleet = Fleet::start(2, Some("[{proxies: 1, hold: 5s}]")).await;
    let _load = fleet.load("/a");
    let own = policy("TrafficPolicy", "a", "HTTPRoute/a", "compression: {}");
    fleet.site.apply("a", [route_to("a", "dead"), own.clone()]);
    fleet.until_held("TrafficPolicy default/a").await;
    fleet.site.apply("a", [route_to("a", "green"), own]);
    fleet.until_outcomes("/a", &["green"]).await;
}
