//! `chancery convert`.

use std::{collections::BTreeMap, io, path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::value_parser;

use super::{
    Translation, WrongCall,
    check::Translated,
    output::{self, Data},
};
use crate::{
    api::{Change, Key, Kind, Object, Problem, reason},
    convert::{self, Options},
    files::{Diagnostic, Files},
};

/// Turn Ingresses, with ingress-nginx's annotations, into Gateways, routes and policies
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  chancery convert manifests/ > gateway.yaml\n  \
    kubectl get ingresses,services --all-namespaces -o yaml | chancery convert -")]
pub struct Convert {
    /// Files and folders with Ingresses, and the Services whose ports they name; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where the Gateways go [default: the namespace that the Ingresses share, or else default]
    #[arg(long, value_name = "NAMESPACE")]
    gateway_namespace: Option<String>,
    /// The class of Ingresses that name none; each class becomes a Gateway of that name
    #[arg(long, value_name = "NAME", default_value = "ingress")]
    default_class: String,
    /// The port of the HTTP listeners
    #[arg(long, value_name = "PORT", default_value_t = 80, value_parser = value_parser!(u16).range(1..))]
    http_port: u16,
    /// The port of the HTTPS listeners
    #[arg(long, value_name = "PORT", default_value_t = 443, value_parser = value_parser!(u16).range(1..))]
    https_port: u16,
    /// Convert even if something that guards access, or a path, is left behind
    #[arg(long)]
    allow_unguarded: bool,
    /// The format to print
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Data,
}

impl Convert {
    pub fn run(self) -> Result<ExitCode> {
        let Self { gateway_namespace: namespace, default_class, http_port, https_port, .. } = self;
        ensure!(http_port != https_port, WrongCall("--http-port and --https-port must differ".into()));
        let (changes, files) = Files::load(&self.paths);
        if !report(&files.faults)? {
            return Ok(ExitCode::FAILURE);
        }
        let put = |change| if let Change::Put(object) = change { Some((object.key().clone(), object)) } else { None };
        let objects: BTreeMap<_, _> = changes.into_iter().filter_map(put).collect();
        ensure!(objects.keys().any(|key| key.kind == Kind::Ingress), "there is no Ingress in the input");

        let conversion = convert::convert(&objects, &Options { namespace, default_class, http_port, https_port });
        let diagnostic = |(key, problem): (Key, Problem)| {
            let problem = match problem.reason {
                reason::CLOSED if self.allow_unguarded => {
                    Problem { remedy: "see to its routes before they are served".into(), ..problem.warning() }
                }
                reason::CLOSED => {
                    Problem { remedy: format!("{}, or pass --allow-unguarded", problem.remedy).into(), ..problem }
                }
                _ => problem,
            };
            Diagnostic { object: Some(key.to_string()), position: files.position(&key, &problem.pointer), problem }
        };
        if !report(&conversion.problems.into_iter().map(diagnostic).collect::<Vec<_>>())? {
            return Ok(ExitCode::FAILURE);
        }

        // Annotations pass their values on, and those may be ones that Gateway API or a proxy refuses.
        let text = self.output.manifests(&conversion.objects)?;
        let translation = Translation {
            controller_name: String::new(),
            bind_address: None,
            rate_limit_service: None,
            adopt_ingress_class: Vec::new(),
        };
        let checked = Translated::new(Files::load_text("<output>", &text), &translation);
        let passes = report(checked.objects(true).diagnostics())?;
        ensure!(passes, "the result would not pass `chancery check`; correct those values where they come from");
        report(&shut_out(&text, &objects, &translation))?;
        output::print(&text)
    }
}

/// Warns of what the Gateways of the input would not admit of the result.
fn shut_out(result: &str, input: &BTreeMap<Key, Object>, translation: &Translation) -> Vec<Diagnostic> {
    let of_kinds = |kinds: &'static [Kind]| input.values().filter(|own| kinds.contains(&own.key().kind));
    if of_kinds(&[Kind::Gateway]).next().is_none() {
        return Vec::new();
    }
    let (changes, files) = Files::load_text("<output>", result);
    let beside = of_kinds(&[Kind::Gateway, Kind::Namespace]).cloned().map(Change::Put);
    let together = Translated::new((beside.chain(changes).collect(), files), translation);
    let objects = together.objects(true);
    let refusals = objects.diagnostics().into_iter().filter(|own| own.problem.reason.starts_with("NotAllowed"));
    refusals.map(|own| Diagnostic { problem: own.problem.clone().warning(), ..own.clone() }).collect()
}

/// Prints them, and says whether none is an error.
fn report<'a>(all: impl IntoIterator<Item = &'a Diagnostic> + Clone) -> io::Result<bool> {
    output::diagnostics(io::stderr(), all.clone())?;
    Ok(!all.into_iter().any(Diagnostic::is_error))
}
