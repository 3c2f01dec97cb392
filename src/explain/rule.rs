//! What the winning rule does with a request.

use super::{
    Walk,
    answer::{Backend, Cited, Outcome},
    request::split_port,
    wording,
};
use crate::{
    api::{Key, Transport},
    feature::{self, RegexRedirect, RegexRewrite},
    model::{
        self, Action, Match, Needs, Policies, Protocol, Redirect, Retry, Route, Setting, Target, Timeouts, Upstream,
    },
    resolve::{Applied, Effect, Listener, PlacedMatch, RouteRank},
};

impl Walk<'_> {
    pub(super) fn follow(&mut self, listener: &Listener, placed: &PlacedMatch, is_preflight: bool) {
        let (route, rank) = (&placed.route, &placed.claim.rank);
        self.winner = Some(rank.route());
        self.answer.rule = Some(self.cite_match(&rank.route(), rank.rule, &route.rule, &route.matcher));
        self.note_rejection(&rank.route());
        if is_preflight {
            return self.respond(200, "the proxy answers this CORS preflight itself");
        }
        self.answer.filters = wording::filters(route.rule.filters.as_deref(), &route.matcher, &self.request.path);
        self.list_policies(listener, placed);
        let redirect = route.policies.settings.get::<RegexRedirect>();
        let redirect = redirect.filter(|own| !route.rule.grpc && own.paths.takes(&self.request.path));
        match &route.rule.action {
            Action::Fail(why) => self.respond(500, &self.why_failing(rank, why)),
            _ if let Some(RegexRedirect { to, .. }) = redirect => {
                self.redirect(to.status_code.unwrap_or(302), self.location(route, to))
            }
            Action::Respond(response) => self.respond(response.status, "a policy answers in place of a backend"),
            Action::Redirect(to) => self.redirect(to.status_code.unwrap_or(302), self.location(route, to)),
            Action::Forward(backends) => self.forward(route, backends),
        }
    }

    /// By the route's verdict, which says more than the proxy tells a client.
    fn why_failing(&self, rank: &RouteRank, told: &str) -> String {
        let (report, rule) = (self.db.reports.get(&rank.route()), format!("/spec/rules/{}", rank.rule.0));
        let rule = format!("{}/", self.db.written_at(&rank.route(), &rule, None).1);
        let outages = report.iter().flat_map(|report| report.outages());
        let mut here = outages.filter(|own| own.gateway.as_ref().is_none_or(|own| own == self.gateway));
        match here.find(|own| format!("{}/", own.problem.pointer).starts_with(&rule)) {
            Some(outage) => format!("{}; {}", outage.reason(), outage.problem.remedy),
            None => format!("{told}; see the status of {}", rank.route()),
        }
    }

    pub(super) fn cite_match(&self, route: &Key, at: (u16, u16), rule: &model::Rule, matcher: &Match) -> Cited {
        let section = rule.name.rsplit('/').next().unwrap_or_default();
        self.cite(route, &format!("/spec/rules/{}/matches/{}", at.0, at.1), section, &matcher.to_string())
    }

    /// Where the outcome is not what a policy says, the rule's own field has had its way.
    fn list_policies(&mut self, listener: &Listener, placed: &PlacedMatch) {
        let (policies, rank) = (&placed.route.policies, &placed.claim.rank);
        let mut applied = self.db.policies_on_rule(self.gateway, listener, placed);
        let (mut retry, mut timeouts) =
            (policies.settings.get::<Retry>(), policies.settings.get().copied().unwrap_or_default());
        applied.retain_mut(|Applied { effect, .. }| {
            let Effect::InForce { setting: Some(setting), .. } = effect else { return true };
            if let Some(&own) = setting.get::<Timeouts>() {
                let Timeouts { request, backend_request, idle } = &mut timeouts;
                let take = |in_force: &mut Option<_>, own| in_force.take_if(|limit| Some(*limit) == own);
                let (request, backend_request) =
                    (take(request, own.request), take(backend_request, own.backend_request));
                let kept = Timeouts { request, backend_request, idle: take(idle, own.idle) };
                *setting = Setting::new(kept, Needs::default());
                return kept != Timeouts::default();
            }
            setting.get::<Retry>().is_none_or(|own| retry.take_if(|retry| *retry == own).is_some())
        });
        let retry = retry.map(|own| ("retry", Setting::new(own.clone(), Needs::default())));
        let timeouts =
            (timeouts != Timeouts::default()).then(|| ("timeouts", Setting::new(timeouts, Needs::default())));
        let own = retry.into_iter().chain(timeouts).map(|(field, setting)| (field, feature::describe(&setting)));
        let own = own.map(|(field, detail)| {
            self.cite(&rank.route(), &format!("/spec/rules/{}/{field}", rank.rule.0), field, &detail)
        });
        let filters = feature::ExternalAuth::among(&policies.settings).map(|setting| {
            let at = format!("/spec/rules/{}/filters", rank.rule.0);
            self.cite(&rank.route(), &at, "ExternalAuth", &feature::describe(setting))
        });
        let cited: Vec<_> = self.cite_policies(&applied).into_iter().chain(filters).chain(own).collect();
        self.answer.policies.extend(cited);
    }

    fn forward(&mut self, route: &Route, backends: &[model::Backend]) {
        let (total, path) = (backends.iter().map(|backend| u64::from(backend.weight)).sum(), &self.request.path);
        let describe = |own: &model::Backend| {
            let mut backend = self.backend(own.weight, total, &own.target);
            match &own.target {
                Target::Redirect(to) => backend.detail = format!("to {}", self.location(route, to)),
                Target::Invalid => backend.detail = "its share gets 500".into(),
                Target::Upstream(_) => {
                    let mut layers = own.filters.iter().chain(&route.rule.filters);
                    let (Policies { settings, locked, .. }, by_rule) =
                        (&*route.policies, layers.find_map(|own| own.rewrite.path.as_ref()));
                    let [locked, by_policy] = [locked, settings].map(|all| all.get().map(|own: &RegexRewrite| &own.0));
                    let rewrite = locked.or(by_rule).or(by_policy);
                    let new_path = wording::new_path(rewrite, &route.matcher, path);
                    backend.detail.extend((rewrite != by_rule).then(|| format!("; gets the path {new_path}")));
                    backend.path = Some(self.request.target(&new_path));
                    let filters = wording::filters(own.filters.as_deref(), &route.matcher, path);
                    backend.detail.extend(filters.iter().map(|filter| format!("; {filter}")));
                }
            }
            backend
        };
        self.answer.backends = backends.iter().map(describe).collect();
        let mut names: Vec<_> = self.answer.backends.iter().map(|backend| &*backend.name).collect();
        names.dedup();
        let summary = format!(
            "forwarded to {}{}",
            names.join(" or "),
            if route.is_guarded() { ", if the policies admit it" } else { "" }
        );
        (self.answer.outcome, self.answer.summary) = (Outcome::Forward, summary);
        if self.answer.backends.iter().all(|backend| backend.path.is_some() && backend.endpoints.is_empty()) {
            self.respond(503, "no backend has a ready endpoint");
        }
    }

    pub(super) fn backend(&self, weight: u32, total: u64, target: &Target) -> Backend {
        let percent = (f64::from(weight) * 1e4 / total as f64).round() / 100.0;
        let (name, detail) = (target.to_string(), "its share is closed".into());
        let mut own =
            Backend { name, weight, percent, detail, path: None, endpoints: Vec::new(), policies: Vec::new() };
        if let Target::Upstream(Upstream::Backend { backend, protocol, tls, .. }) = target {
            own.endpoints =
                self.db.endpoints(backend, if *protocol == Protocol::Udp { Transport::Udp } else { Transport::Tcp });
            own.policies = self.cite_policies(&self.db.policies_on_backend(backend));
            let protocol = match protocol {
                Protocol::Http1 => "HTTP/1.1",
                Protocol::Http2 => "HTTP/2",
                Protocol::Tcp => "TCP",
                Protocol::Udp => "UDP",
            };
            let empty = if own.endpoints.is_empty() { ", without a ready endpoint" } else { "" };
            own.detail = format!("{protocol}{}{empty}", if *tls { " over TLS" } else { "" });
        }
        own
    }

    fn location(&self, route: &Route, to: &Redirect) -> String {
        let scheme = to.scheme.as_deref().unwrap_or(if self.request.https { "https" } else { "http" });
        let authority = self.request.header("host").next().unwrap_or_default();
        let host = to.hostname.as_deref().unwrap_or_else(|| split_port(authority).0);
        let port = route.listener.redirect_port(to).map(|port| format!(":{port}")).unwrap_or_default();
        let path = wording::new_path(to.path.as_ref(), &route.matcher, &self.request.path);
        format!("{scheme}://{host}{port}{}", self.request.target(&path))
    }
}
