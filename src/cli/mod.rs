//! The command line. Results go to standard output and the rest to standard error.
//!
//! Exit 0 is success, 1 a problem in the input or the surroundings, 2 a wrong call.

mod access;
mod bootstrap;
mod check;
mod convert;
mod diff;
mod explain;
mod files;
mod keeper;
mod kubernetes;
mod log;
mod output;
mod remote;
mod rollout;
mod schema;
mod serve;
mod stand_ins;
mod status;
mod translate;
mod wait;

use std::{
    io,
    net::IpAddr,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use self::output::Data;
use crate::{api::Name, translate::ControllerSettings};

/// An xDS control plane for Envoy that serves Gateway API resources from Kubernetes or YAML files
#[derive(Parser)]
#[command(name = "chancery", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Serve>),
    Bootstrap(bootstrap::Bootstrap),
    Check(check::Check),
    Translate(translate::Translate),
    Explain(explain::Explain),
    Diff(diff::Diff),
    Convert(convert::Convert),
    Status(status::Status),
    Wait(wait::Wait),
    Rollout(rollout::Rollout),
    /// Print the CustomResourceDefinitions of Chancery's own kinds
    #[command(after_help = "Example:\n  chancery crds | kubectl apply --server-side -f -")]
    Crds {
        /// The format to print
        #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
        output: Data,
    },
    /// Print a JSON Schema of Chancery's own kinds, for editors
    #[command(after_help = "Example:\n  chancery schema > chancery.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(chancery completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder
    #[command(after_help = "Example:\n  chancery manual ~/.local/share/man/man1")]
    Manual {
        folder: PathBuf,
    },
}

/// Runs the command that the process was called with.
pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(serve) => serve.run(),
        Command::Bootstrap(bootstrap) => bootstrap.run(),
        Command::Check(check) => check.run(),
        Command::Translate(translate) => translate.run(),
        Command::Explain(explain) => explain.run(),
        Command::Diff(diff) => diff.run(),
        Command::Convert(convert) => convert.run(),
        Command::Status(status) => block_on(status.run()),
        Command::Wait(wait) => block_on(wait.run()),
        Command::Rollout(rollout) => block_on(rollout.run()),
        Command::Schema => Data::Json.print(&schema::json_schema()),
        Command::Crds { output } => crds(output),
        Command::Completions { shell } => completions(shell),
        Command::Manual { folder } => manual(&folder),
    };
    outcome.unwrap_or_else(|error| match error.downcast_ref::<WrongCall>() {
        Some(WrongCall(message)) => fail(message, ExitCode::from(2)),
        None => fail(&format!("{error:#}"), ExitCode::FAILURE),
    })
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn fail(message: &str, code: ExitCode) -> ExitCode {
    output::write(io::stderr(), &format!("error: {message}\n")).ok();
    code
}

/// A fault in the arguments that their parser cannot see.
#[derive(Debug)]
struct WrongCall(String);

impl std::fmt::Display for WrongCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

fn crds(format: Data) -> Result<ExitCode> {
    let crds = crate::feature::crds();
    output::print(&match format {
        Data::Yaml => crds.iter().map(serde_yaml::to_string).collect::<Result<Vec<_>, _>>()?.join("---\n"),
        Data::Json => format.manifests(&crds)?,
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "chancery", &mut script);
    output::print(&String::from_utf8(script)?)
}

fn manual(folder: &Path) -> Result<ExitCode> {
    let write = || std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    write().with_context(|| format!("cannot write to {}", folder.display())).and(Ok(ExitCode::SUCCESS))
}

/// What decides how manifests are translated, in every command that translates.
#[derive(clap::Args)]
struct Translation {
    /// The controllerName of the GatewayClasses to serve
    #[arg(
        long,
        env = "CHANCERY_CONTROLLER_NAME",
        value_name = "NAME",
        default_value = "chancery.dev/gateway-controller"
    )]
    controller_name: String,
    /// The address that the proxies listen on [default: 0.0.0.0, or :: in a cluster with IPv6]
    #[arg(long, env = "CHANCERY_BIND_ADDRESS", value_name = "IP")]
    bind_address: Option<IpAddr>,
    /// Where the proxies reach Envoy's ratelimit service, for a TrafficPolicy's rateLimit
    #[arg(long, env = "CHANCERY_RATE_LIMIT_SERVICE", value_name = "HOST:PORT")]
    rate_limit_service: Option<crate::bootstrap::Address>,
    /// An IngressClass of ingress-nginx to serve on a Gateway too, without writing the status of its Ingresses
    #[arg(long, env = "CHANCERY_ADOPT_INGRESS_CLASS", value_name = "CLASS=NAMESPACE/GATEWAY", value_delimiter = ',')]
    #[arg(value_parser = adoption)]
    adopt_ingress_class: Vec<(Arc<str>, Name)>,
}

fn adoption(text: &str) -> Result<(Arc<str>, Name), &'static str> {
    let (class, gateway) =
        text.trim().split_once('=').ok_or("expected CLASS=NAMESPACE/GATEWAY, such as nginx=default/edge")?;
    Ok((class.into(), Name::parse(&gateway_name(gateway)?)))
}

impl Translation {
    fn settings(&self) -> ControllerSettings {
        let controller_name = self.controller_name.as_str().into();
        ControllerSettings {
            controller_name,
            bind_address: self.bind_address.unwrap_or([0; 4].into()),
            is_ipv6_only: false,
            reserved_ports: Vec::new(),
            tenants: None,
            rate_limit_service: self.rate_limit_service.as_ref().map(|own| (own.host.as_str().into(), own.port)),
            adopted_classes: self.adopt_ingress_class.clone(),
            fetches: false,
        }
    }
}

/// Reads `NAMESPACE/NAME`, or a bare name in the namespace `default`.
fn gateway_name(text: &str) -> Result<String, &'static str> {
    let (namespace, name) = text.split_once('/').unwrap_or(("default", text));
    let is_name = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    let valid = is_name(namespace) && is_name(name);
    valid.then(|| format!("{namespace}/{name}")).ok_or("expected NAMESPACE/NAME in lower case, such as default/web")
}
