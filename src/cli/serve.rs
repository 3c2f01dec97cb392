//! `chancery serve`: a source, the translator's thread and the three servers, until a signal stops them.

use std::{io, net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, builder::BoolishValueParser};
use futures::future::OptionFuture;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::{
    Translation, WrongCall,
    access::Access,
    files,
    keeper::Keeper,
    kubernetes::{Kubernetes, Running},
    log::Log,
    output::{self, Style},
};
use crate::{
    ads, debug,
    engine::Engine,
    files::{Handle, StateFile},
};

/// How long the xDS streams get to end after a signal.
const GRACE: Duration = Duration::from_secs(5);
/// A whole fleet connects at once after a restart, and a proxy that finds the queue full waits a second or more.
const BACKLOG: u32 = 4096;

/// Serve Envoy proxies, and follow every change to their configuration
#[derive(clap::Args)]
#[command(group = ArgGroup::new("source").required(true), after_help = "Example:\n  chancery serve -f manifests/")]
pub struct Serve {
    /// Files and folders to serve; `-` is standard input
    #[arg(short, long, env = "CHANCERY_FILES", value_name = "PATH", num_args = 1.., value_delimiter = ',', group = "source")]
    files: Vec<PathBuf>,
    /// Serve the cluster of the kubeconfig or of this pod, write status to it, and run the proxies there
    #[arg(long = "kubernetes", env = "CHANCERY_KUBERNETES", value_parser = BoolishValueParser::new(), group = "source")]
    #[arg(conflicts_with_all = ["tls_cert", "insecure_xds"])]
    in_cluster: bool,
    /// Where the last good set of files is kept, without its secrets [default: ~/.local/state/chancery]
    #[arg(long, env = "CHANCERY_STATE_DIR", value_name = "FOLDER")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    translation: Translation,
    /// Where proxies connect
    #[arg(long, env = "CHANCERY_XDS_ADDRESS", value_name = "IP:PORT", default_value = "127.0.0.1:18000")]
    xds_address: SocketAddr,
    /// Where the /debug routes answer, to anyone who can connect
    #[arg(long, env = "CHANCERY_DEBUG_ADDRESS", value_name = "IP:PORT", default_value = "127.0.0.1:18001")]
    debug_address: SocketAddr,
    /// Where /metrics, /healthz and /readyz answer
    #[arg(long, env = "CHANCERY_METRICS_ADDRESS", value_name = "IP:PORT", default_value = "127.0.0.1:18002")]
    metrics_address: SocketAddr,
    /// The certificate of the xDS address, read again when it changes
    #[arg(long, env = "CHANCERY_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, env = "CHANCERY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Admit only proxies with a certificate from this CA, each to the Gateway that it names
    #[arg(long, env = "CHANCERY_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Serve without authentication, on any address: whoever connects gets any Gateway's private keys
    #[arg(long, env = "CHANCERY_INSECURE_XDS", value_parser = BoolishValueParser::new())]
    insecure_xds: bool,
    #[command(flatten)]
    access: Access,
    /// The least severe messages to log: error, warn, info, debug or trace
    #[arg(long, env = "CHANCERY_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// The format of the log
    #[arg(long, env = "CHANCERY_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Style,
    #[command(flatten)]
    kubernetes: Kubernetes,
}

/// A source that feeds its engine.
struct Started {
    engine: Engine,
    options: ads::Options,
    cluster: Option<Running>,
    files: Option<Handle>,
    keeper: Option<Arc<Keeper>>,
}

impl Serve {
    pub fn run(mut self) -> Result<ExitCode> {
        self.translation.bind_address = self.translation.bind_address.or(self.kubernetes.usual_bind_address());
        if let Some(refusal) = self.refusal() {
            bail!(WrongCall(refusal));
        }
        let log = self.start_logging()?;
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(self.serve());
        // A first load may still be waiting for standard input.
        runtime.shutdown_background();
        if let Err(error) = &outcome {
            tracing::error!("{error:#}");
        }
        log.finish();
        Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn refusal(&self) -> Option<String> {
        if self.files.is_empty() && !self.in_cluster {
            return Some("there is nothing to serve; give --files or --kubernetes".into());
        }
        let is_guarded =
            self.xds_address.ip().to_canonical().is_loopback() || self.tls_client_ca.is_some() || self.in_cluster;
        (!is_guarded && !self.insecure_xds).then(|| {
            format!(
                "anyone who reaches {} could read private keys there; authenticate proxies with --tls-cert, --tls-key \
                 and --tls-client-ca, or accept that with --insecure-xds",
                self.xds_address
            )
        })
    }

    fn start_logging(&self) -> io::Result<Arc<Log>> {
        let log = Log::start()?;
        let layer = tracing_subscriber::fmt::layer().with_writer(log.clone()).with_target(false);
        let layer = match self.log_format {
            Style::Text => layer.with_ansi(output::has_colour(&io::stderr())).boxed(),
            Style::Json => layer.json().flatten_event(true).boxed(),
        };
        // Libraries stay silent, since some log the bodies that they handle, secrets included.
        tracing_subscriber::registry().with(layer).with(Targets::new().with_target("chancery", self.log_level)).init();
        Ok(log)
    }

    async fn start(&self) -> Result<Started> {
        if self.in_cluster {
            let (engine, options, cluster) = self.kubernetes.start(self.translation.settings()).await?;
            return Ok(Started { engine, options, cluster: Some(cluster), files: None, keeper: None });
        }
        let users = (self.tls_client_ca.is_none() && !self.insecure_xds).then(|| self.access.users());
        let tls = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let tls =
            tls.map(|(chain, key)| ads::Tls::from_files(chain, key, self.tls_client_ca.as_deref())).transpose()?;
        let files::Served { engine, files, keeper } =
            files::start(self.files.clone(), self.state_dir.clone(), self.translation.settings()).await?;
        Ok(Started {
            engine,
            options: ads::Options { tls, users, ..Default::default() },
            files: Some(files),
            keeper,
            cluster: None,
        })
    }

    async fn serve(&self) -> Result<()> {
        let mut stop = std::pin::pin!(stop_signal()?);
        let xds = listen(self.xds_address, "--xds-address")?;
        let debug = listen(self.debug_address, "--debug-address")?;
        let metrics = listen(self.metrics_address, "--metrics-address")?;
        for (role, listener) in [("xDS", &xds), ("debug", &debug), ("metrics", &metrics)] {
            tracing::info!(address = %listener.local_addr()?, "listening for {role}");
        }

        let probes = debug::Probes::default();
        tokio::spawn(axum::serve(metrics, probes.router()).into_future());
        let Started { engine, options, files, keeper, mut cluster } = tokio::select! {
            started = self.start() => started?,
            () = &mut stop => return Ok(()),
        };
        let (nodes, options) = (engine.nodes.clone(), ads::Options { observer: Some(engine.observer()), ..options });
        let commands = keeper.as_ref().map(|keeper| Arc::new(keeper.file.sibling(StateFile::COMMANDS)));
        let server = debug::Server { engine: engine.clone(), nodes: nodes.clone(), files, commands };
        probes.attach(server.clone());
        tokio::spawn(axum::serve(debug, debug::only_for_hosts(&self.access.debug_host, server.router())).into_future());
        tokio::spawn(engine.clone().follow());
        let (stop_xds, xds_stopped) = oneshot::channel::<()>();
        let shutdown = async { xds_stopped.await.unwrap_or_default() };
        let xds = tokio::spawn(ads::serve(xds, engine.snapshots.clone(), options, nodes, shutdown));

        let mut snapshots = engine.snapshots.clone();
        tokio::select! {
            () = stop => tracing::info!("stopping; proxies keep their configuration"),
            _ = snapshots.wait_for(|_| false) => bail!("the translator has failed"),
            Some(()) = OptionFuture::from(cluster.as_mut().map(Running::failed)) => bail!("watching the cluster has failed"),
        }
        drop(stop_xds);
        OptionFuture::from(cluster.map(|cluster| cluster.stop(&engine))).await;
        let saved = tokio::task::spawn_blocking(move || keeper.map(|keeper| keeper.save()));
        tokio::time::timeout(GRACE, futures::future::join(xds, saved)).await.ok();
        Ok(())
    }
}

fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        if address.is_ipv6() {
            socket2::SockRef::from(&socket).set_only_v6(false)?;
        }
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    // `[::]` means every address, on a kernel without IPv6 too.
    let lacks_ipv6 = address.ip().is_unspecified() && TcpSocket::new_v6().is_err();
    bind(if lacks_ipv6 { ([0; 4], address.port()).into() } else { address })
        .with_context(|| format!("cannot listen on {address} ({flag})"))
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
