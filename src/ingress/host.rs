//! The Ingresses of one host together. They come oldest first, and the first to claim something keeps it.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use super::party::{Party, Path};
use super::{
    Host, Member, Share, Surroundings,
    annotations::Annotations,
    auth,
    backend::Port,
    closes, differs,
    location::{self, Location, Overlap, Reading},
    rules::Writer,
    tls::{self, Handshake, Tls},
};
use crate::{
    api::{Problem, ingress::PathType, reason},
    model::Hostname,
};

pub fn lower(host: &Hostname, members: &[Member], around: &dyn Surroundings) -> Host {
    let (mut parties, mut unread): (Vec<_>, Vec<_>) = members.iter().map(|own| Party::read(own, host, around)).unzip();
    let mut shares: Vec<Share> = parties.iter().map(|_| Share::default()).collect();
    let paths = paths(host, &parties, &mut shares, around);
    let locations = locate(paths, &parties, &mut shares);
    for (index, annotations) in unread.iter_mut().enumerate() {
        let on_host = |path: &str| {
            let Path { party, text, backend, .. } = &locations.iter().find(|own| own.matcher.takes(path))?.path;
            let other =
                Some(&parties[*party]).filter(|other| *party != index && other.wishes.rewrites(text).is_none())?;
            Some(Port::of((*backend)?, other.ingress.name(), around).reference())
        };
        let external = auth::external(annotations, "", parties[index].ingress.name(), &on_host, around);
        parties[index].wishes.made.extend(external);
        parties[index].read_satisfy(annotations);
    }
    let handshake = handshake(&parties, &mut unread);
    close(&mut parties, unread, &mut shares);

    let mains = || parties.iter().enumerate().filter(|(_, own)| own.is_main());
    let mut names = vec![host.clone()];
    for alias in mains().map(|(_, own)| &own.wishes.aliases).find(|all| !all.is_empty()).into_iter().flatten() {
        names.extend((!names.contains(alias) && !around.is_claimed(alias)).then(|| alias.clone()));
    }
    let certified = parties.iter().filter(|own| own.canary.is_none() && own.has_tls(host)).collect::<Vec<_>>();
    let certificates =
        |name: &Hostname| certified.iter().flat_map(|own| tls::certificates(own.ingress, name)).collect();
    let tls_of = |name: &Hostname, like: &Hostname| {
        let certificates: Vec<_> =
            [certificates(name), if name == like { Vec::new() } else { certificates(like) }].concat();
        Tls { name: name.clone(), certificates, handshake: None }
    };
    let asked = handshake.as_ref().map(|(party, own)| (parties[*party].ingress.name().clone(), own.clone()));
    let mut tls: Vec<_> = names.iter().map(|name| Tls { handshake: asked.clone(), ..tls_of(name, host) }).collect();

    let (names, has_tls) = (names.into(), !certified.is_empty());
    let mut writer = Writer { host, names, has_tls, handshake, parties: &parties, around, shares };
    locations.iter().for_each(|location| writer.path(location));
    if let Some((party, root)) = mains().find_map(|(party, own)| Some((party, own.wishes.app_root.as_ref()?))) {
        writer.app_root(party, root);
    }
    let www = mains().find(|(_, own)| own.wishes.redirects_www).zip(other_spelling(host));
    if let Some(((party, _), other)) =
        www.filter(|(_, other)| !writer.names.contains(other) && !around.is_claimed(other))
    {
        writer.www(party, &other);
        tls.push(tls_of(&other, host));
    }
    tls.retain(|own| !own.certificates.is_empty() || own.handshake.is_some());
    Host { shares: writer.shares, tls }
}

fn paths<'a>(host: &Hostname, parties: &[Party<'a>], shares: &mut [Share], around: &dyn Surroundings) -> Vec<Path<'a>> {
    let (mut written, mut defaults) = (Vec::new(), Vec::new());
    for (index, (party, share)) in parties.iter().zip(&mut *shares).enumerate() {
        written.extend(party.paths(index, host, &mut share.problems));
        defaults.extend(party.default_path(index, host, &mut share.problems));
    }
    // An Ingress that is nothing but a default backend has the better claim to unknown hosts.
    defaults.sort_by_key(|path| !parties[path.party].ingress.spec.spec.rules.is_empty());
    let (canaries, mains): (Vec<_>, Vec<_>) =
        written.into_iter().chain(defaults).partition(|path| parties[path.party].canary.is_some());

    let (mut served, mut positions) = (Vec::<Path>::new(), HashMap::new());
    for path in mains {
        let first = match positions.entry(path.claim()) {
            Entry::Occupied(position) => &served[*position.get()],
            Entry::Vacant(free) => {
                free.insert(served.len());
                served.push(path);
                continue;
            }
        };
        let is_repeated = first.party == path.party && first.backend == path.backend;
        if !is_repeated && (!path.is_default() || first.is_default()) {
            let how = format!("it has no effect: {} has the same host and path", parties[first.party].ingress.key);
            shares[path.party]
                .problems
                .push(Problem { remedy: "remove one of them".into(), ..differs(&path.pointer, how) });
        }
    }
    for path in canaries {
        let why = match positions.get(&path.claim()).map(|position| &mut served[*position].canary) {
            Some(free @ None) => {
                *free = path.backend.map(|backend| (path.party, backend));
                continue;
            }
            Some(Some(_)) => "it has no effect: the path has a canary already",
            None => "it has no effect: no main Ingress has this host and path",
        };
        shares[path.party]
            .problems
            .push(Problem { remedy: "correct or remove it".into(), ..differs(&path.pointer, why) });
    }
    // In nginx a request never falls back from its host to a wider one.
    if let Some(first) = parties.iter().position(|own| own.is_main() && own.class.is_nginx)
        && !positions.contains_key(&("", PathType::Prefix))
        && host.widening().skip(1).any(|wider| around.is_claimed(&wider))
    {
        served.push(Path::root(first, "/spec/rules".into(), None));
    }
    served
}

/// One path that is a regular expression makes ingress-nginx read all on its host as such.
fn locate<'a>(paths: Vec<Path<'a>>, parties: &[Party], shares: &mut [Share]) -> Vec<Location<Path<'a>>> {
    let asks_for_regex = |path: &Path| {
        let wishes = &parties[path.party].wishes;
        !path.is_default() && (wishes.use_regex || wishes.rewrites(path.text).is_some())
    };
    let any_regex = paths.iter().any(asks_for_regex);
    let mut locations = Vec::new();
    for path in paths {
        let (party, text) = (&parties[path.party], path.text);
        let is_dragged_along = any_regex && party.class.is_nginx && !asks_for_regex(&path);
        let has_twin = is_dragged_along && path.r#type == PathType::Prefix;
        let reading = match is_dragged_along || asks_for_regex(&path) {
            true => Reading::Regex,
            false => Reading::of(path.r#type, party.class.is_nginx),
        };
        match Location::new(path, text, reading) {
            Ok(location) => {
                locations.extend(has_twin.then(|| location.twin()).flatten());
                locations.push(location);
            }
            Err(refusal) => {
                let (mut widened, why) = *refusal;
                let (at, remedy) = (format!("{}/path", widened.path.pointer), "write it in RE2's syntax");
                let problem = Problem::new(reason::CLOSED, &at, format!("the path cannot be matched: {why}"), remedy);
                shares[widened.path.party].problems.push(problem.clone());
                widened.path.closed = Some(Arc::new(problem));
                locations.push(widened);
            }
        }
    }
    let locations = location::in_order(locations);
    tell_of_closed_neighbours(&locations, parties, shares);
    locations
}

/// A path that cannot be matched closes all that it may have meant, and so requests that nginx gave to later paths.
fn tell_of_closed_neighbours(locations: &[Location<Path>], parties: &[Party], shares: &mut [Share]) {
    for (position, closed) in locations.iter().enumerate().filter(|(_, own)| own.path.closed.is_some()) {
        let cause =
            format!("{} has a path on this host that cannot be matched", parties[closed.path.party].ingress.key);
        let others = locations[position..].iter().filter(|own| own.path.party != closed.path.party);
        for later in others.filter(|own| own.path.backend.is_some()) {
            let Path { party, pointer, .. } = &later.path;
            let remedy = "have that path written in RE2's syntax";
            let problem = match later.under(closed) {
                Overlap::None => continue,
                Overlap::Part => {
                    let message = format!("some of its requests may get 500: {cause}");
                    Problem::new(reason::DIFFERS, pointer, message, remedy).warning()
                }
                Overlap::Whole => {
                    Problem::new(reason::CLOSED, pointer, format!("its requests get 500: {cause}"), remedy)
                }
            };
            let told = &mut shares[*party].problems;
            told.extend((!told.contains(&problem)).then_some(problem));
        }
    }
}

/// The one that the host has, with its party. A party that asks for another is closed.
fn handshake(parties: &[Party], unread: &mut [Annotations]) -> Option<(usize, Handshake)> {
    let mut asking =
        parties.iter().enumerate().filter_map(|(party, own)| Some((party, own.wishes.handshake.as_ref()?)));
    let (first, chosen) = asking.next()?;
    for (party, own) in asking.filter(|(_, own)| *own != chosen) {
        unread[party]
            .close(own.annotation(), &format!("{} sets up TLS for the host otherwise", parties[first].ingress.key));
    }
    Some((first, chosen.clone()))
}

fn close(parties: &mut [Party], unread: Vec<Annotations>, shares: &mut [Share]) {
    let mut of_host = None;
    for ((party, annotations), share) in parties.iter_mut().zip(unread).zip(shares) {
        let problems = annotations.finish();
        let binds_the_host =
            |own: &Problem| ["server-snippet", "auth-tls-"].iter().any(|name| own.pointer.contains(name));
        if of_host.is_none() && problems.iter().any(|own| own.reason == reason::CLOSED && binds_the_host(own)) {
            let why = format!("{} has an annotation for the whole host", party.ingress.key);
            of_host = Some(Arc::new(closes("/spec/rules", &why)));
        }
        let own = problems.iter().find(|problem| problem.reason == reason::CLOSED).cloned().map(Arc::new);
        party.closed = own.or(party.class.closed.clone());
        share.problems.extend(problems);
    }
    parties.iter_mut().for_each(|party| party.closed = party.closed.take().or(of_host.clone()));
}

fn other_spelling(host: &Hostname) -> Option<Hostname> {
    let name = Some(host.as_str()).filter(|name| !name.starts_with('*'))?;
    Some(Hostname::new(Some(&name.strip_prefix("www.").map_or_else(|| format!("www.{name}"), String::from))))
}
