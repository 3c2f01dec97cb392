//! `chancery bootstrap`.

use std::{net::SocketAddr, process::ExitCode};

use anyhow::Result;

use super::{gateway_name, output::Data};
use crate::bootstrap::{self, Address, Limits, Tls, Token};

/// Print the bootstrap of an Envoy that serves one Gateway
#[derive(clap::Args)]
#[command(after_help = "Example:\n  chancery bootstrap --gateway default/web > envoy.yaml && envoy -c envoy.yaml")]
pub struct Bootstrap {
    /// The Gateway that the proxy serves
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = gateway_name)]
    gateway: String,
    /// Where the proxy reaches Chancery
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:18000")]
    xds_server: Address,
    /// The proxy's name in logs and in `chancery status`
    #[arg(long, value_name = "ID", default_value = "envoy", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    node_id: String,
    /// The zone that the proxy runs in, for backends that prefer their own
    #[arg(long, value_name = "NAME")]
    zone: Option<String>,
    /// The port of Envoy's admin interface, on 127.0.0.1
    #[arg(long, value_name = "PORT", default_value_t = 9901)]
    admin_port: u16,
    /// Where the proxy answers /metrics for Prometheus, and nothing else of its admin interface
    #[arg(long, value_name = "IP:PORT")]
    metrics_address: Option<SocketAddr>,
    /// The memory that the proxy may use, such as 1Gi; near it the proxy sheds load [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    max_memory: Option<u64>,
    /// How many client connections the proxy keeps open at once [default: 50000]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
    max_connections: Option<u32>,
    /// Use the state-of-the-world protocol in place of delta
    #[arg(long)]
    sotw: bool,
    /// Use TLS, and trust this CA to vouch for Chancery
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<String>,
    /// The proxy's certificate, with the URI spiffe://TRUST-DOMAIN/gateway/NAMESPACE/NAME
    #[arg(long, value_name = "FILE", requires_all = ["tls_ca", "tls_key"])]
    tls_cert: Option<String>,
    /// The key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<String>,
    /// Present the bearer token in this file, which Envoy reads once
    #[arg(long, value_name = "FILE", requires = "tls_ca")]
    token_file: Option<String>,
    /// Present a token that rotates, named by a file like envoy-bootstrap/token-secret.yaml
    #[arg(long, value_name = "FILE", requires = "tls_ca", conflicts_with = "token_file")]
    token_secret_file: Option<String>,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Data,
}

impl Bootstrap {
    pub fn run(self) -> Result<ExitCode> {
        let bootstrap = bootstrap::Bootstrap {
            gateway: self.gateway,
            node_id: self.node_id,
            server: self.xds_server,
            admin_port: self.admin_port,
            sotw: self.sotw,
            tls: self.tls_ca.map(|ca| Tls { ca, identity: self.tls_cert.zip(self.tls_key) }),
            token: self.token_file.map(Token::File).or(self.token_secret_file.map(Token::Secret)),
        };
        let mut bootstrap = bootstrap.to_json();
        if let Some(zone) = self.zone {
            bootstrap["node"]["locality"]["zone"] = zone.into();
        }
        self.metrics_address.into_iter().for_each(|address| bootstrap::add_metrics(&mut bootstrap, address));
        Limits { connections: self.max_connections, memory: self.max_memory }.impose(&mut bootstrap);
        self.output.print(&bootstrap)
    }
}

/// A proxy with less would refuse every request, so a smaller number is a forgotten unit.
fn memory(text: &str) -> Result<u64, &'static str> {
    bootstrap::bytes(text).filter(|bytes| *bytes >= 32 << 20).ok_or("expected 32Mi or more, such as 512Mi or 2Gi")
}
