//! What users are shown: the gRPC example, the manifests in its guide, and the demo.

use std::process::Command;

use anyhow::ensure;
use e2e::example::GrpcGateway;
use e2e::grpc::{self, Chat};
use e2e::manifest::ca_config_map;
use e2e::{Process, Site, assert_outcomes, repository};
use rustix::process::Signal;
use tonic::Code;

const GET_FEATURE: &str = "/routeguide.RouteGuide/GetFeature";
const SAY_HELLO: &str = "/helloworld.Greeter/SayHello";

#[tokio::test]
async fn the_grpc_example_does_what_it_says() {
    let site = Site::new();
    let mut example = GrpcGateway::apply(&site);
    site.run("check", &[]).await.success();
    let chancery = site.chancery().start().await;
    let envoy = site.envoy(&chancery, GrpcGateway::NAME).start().await;

    let plaintext = site.client(GrpcGateway::PLAINTEXT_PORT);
    let signed_in = [("auth-token", example.token.as_str()), ("x-user", "root")];
    for channel in [plaintext.channel(), site.https(GrpcGateway::HOST).channel()] {
        assert_eq!(grpc::get_feature(&channel, &[]).await.unwrap_err().code(), Code::Unauthenticated);
        assert!(grpc::get_feature(&channel, &signed_in).await.unwrap().starts_with("guide-"));
        assert_eq!(Chat::open(&channel, &signed_in).await.unwrap().say("hello").await.unwrap(), "guide-streaming");
    }
    let seen = example.streaming.requests_to("/routeguide").remove(0);
    assert_eq!((seen.header("x-user"), seen.header("auth-token")), (Some("ada"), None));
    assert_eq!(envoy.until_logged("uri", GET_FEATURE).await["grpc-status"], 16);

    let feature = plaintext.grpc(GET_FEATURE).header("auth-token", &example.token);
    feature.until_spread(&["guide-1", "guide-2"]).await;
    example.guides[0].set_healthy(false);
    feature.until_spread(&["guide-2"]).await;

    plaintext.grpc(SAY_HELLO).until_backend("greeter-1").await;
    plaintext.grpc(SAY_HELLO).until_backend("greeter-2").await;
    example.greeters[0].stop().await;
    envoy.until_stat(r"^cluster\..*helloworld.*\.membership_healthy$", 1).await;
    assert_outcomes(vec![(plaintext.grpc(SAY_HELLO), "greeter-2"); 4]).await;
    assert_eq!(envoy.rejections().await, 0);
}

#[tokio::test]
async fn the_guides_manifests_are_the_examples_or_work_beside_it() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    let (guide, original) = (read("docs/grpc-gateway.md"), read("examples/grpc-gateway.yaml"));
    let blocks = guide.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let site = Site::new();
    let mut example = GrpcGateway::apply(&site);
    site.apply("guide", blocks.filter(|block| !original.contains(block)));
    site.apply("authority", [ca_config_map("internal-ca", &site.ca)]);
    example.streaming.stop().await;
    let certificate = site.ca.issue(&["streaming.internal"]);
    let streaming = site.backend("secure").port(example.streaming.address.port()).tls(&certificate).route_guide();
    site.run("check", &[]).await.success();
    let chancery = site.chancery().start().await;
    let envoy = site.envoy(&chancery, GrpcGateway::NAME).start().await;

    let client = site.client(GrpcGateway::PLAINTEXT_PORT);
    let chat = |token| client.grpc("/routeguide.RouteGuide/RouteChat").header("auth-token", token);
    chat(&example.token).until_backend(streaming.name()).await;
    assert_outcomes([(chat(&example.token_without_scope), "grpc 7")]).await;

    let feature = client.request("POST", GET_FEATURE).header("content-type", "application/grpc-web").body(vec![0; 5]);
    let reply = feature.header("origin", "https://app.example.com").header("auth-token", &example.token).await;
    assert!(reply.text().contains("grpc-status:0"), "{reply:?}");
    assert_eq!(reply.header("access-control-allow-origin"), Some("https://app.example.com"));

    let flaky = client.grpc(GET_FEATURE).header("auth-token", &example.token);
    example.guides[0].stop().await;
    flaky.until_spread(&["guide-2"]).await;
    assert_eq!(envoy.rejections().await, 0);
}

#[tokio::test]
async fn the_demo_shows_real_calls_and_leaves_nothing_behind() {
    let (site, address) = (Site::new(), Site::new().ip);
    let scratch = site.path("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_demo"));
    let mut demo = Process::spawn(command.arg(address.to_string()).env("TMPDIR", &scratch), &site.path("demo"));
    let output = site.path("demo.out");
    let shown = async || {
        let shown = std::fs::read_to_string(&output)?;
        ensure!(shown.contains("Ctrl-C"), "{shown}");
        Ok(shown.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let shown = demo.wait_until("the demo has made its calls", shown).await;
    for line in [
        "GET /cart 200 from blue",
        "x-canary: true 200 from green",
        "without a token Unauthenticated (16)",
        "with a token OK from guide-",
        "unhealthy 4 calls guide-2, guide-2, guide-2, guide-2",
        "HTTPRoute default/shop failed",
        ", 0, 0, 0]",
    ] {
        assert!(shown.contains(line), "{line} is not in: {shown}");
    }
    assert!(!shown.contains("[0, 0, 0, 0]"), "{shown}");

    demo.signal(Signal::INT);
    assert!(demo.exit().await.success());
    assert_eq!(std::fs::read_dir(&scratch).unwrap().count(), 0);
    for port in [8080, 50051, 18000] {
        std::net::TcpStream::connect((address, port)).unwrap_err();
    }
}
