//! The manifests of `examples/` on a site, with the backends and keys that they expect.

use std::net::Ipv4Addr;

use serde_json::json;

use crate::jwt::{self, Key};
use crate::manifest::{config_map, tls_secret};
use crate::{Backend, Site, repository};

/// What `examples/grpc-gateway.yaml` needs around it.
pub struct GrpcGateway {
    pub guides: [Backend; 2],
    pub streaming: Backend,
    pub greeters: [Backend; 2],
    /// A token of the user `ada` that the route guide's policy accepts.
    pub token: String,
    /// The same without the scope `chat`.
    pub token_without_scope: String,
}

impl GrpcGateway {
    pub const NAME: &str = "default/grpc";
    pub const PLAINTEXT_PORT: u16 = 50051;
    pub const HOST: &str = "grpc.example.com";

    pub fn apply(site: &Site) -> Self {
        // The example names this one `localhost`, where a site that lies elsewhere cannot count on a given port.
        let by_name = site.backend("greeter-2").port(20002);
        let by_name = if site.ip == Ipv4Addr::LOCALHOST { by_name } else { by_name.shared(Ipv4Addr::LOCALHOST) };
        let greeters = [site.backend("greeter-1").port(20001).greeter(), by_name.greeter()];
        let port = format!("port: {}", greeters[1].address.port());
        site.write("manifests/grpc-gateway.yaml", read(site, "grpc-gateway.yaml").replace("port: 20002", &port));

        let key = Key::es256();
        let certificate = tls_secret("grpc-example-com", &site.ca.issue(&[Self::HOST]));
        site.apply("keys", [certificate, config_map("idp-keys", &[("jwks.json", &jwt::jwks([&key]))])]);

        let guide = |name, port| site.backend(name).port(port).route_guide();
        let token = |scope| {
            key.sign(json!({"iss": "https://idp.example.com", "aud": "routeguide", "sub": "ada", "scope": scope}))
        };
        Self {
            guides: [guide("guide-1", 10001), guide("guide-2", 10002)],
            streaming: guide("guide-streaming", 10003),
            greeters,
            token: token("read chat"),
            token_without_scope: token("read"),
        }
    }
}

/// Applies `examples/http-gateway.yaml`, and starts its backends `blue` and `green`.
pub fn http_gateway(site: &Site) -> [Backend; 2] {
    site.write("manifests/http-gateway.yaml", read(site, "http-gateway.yaml"));
    [site.backend("blue").port(9001).http(), site.backend("green").port(9002).http()]
}

fn read(site: &Site, name: &str) -> String {
    let text = std::fs::read_to_string(repository().join("examples").join(name)).unwrap();
    text.replace("127.0.0.1", &site.ip.to_string())
}
