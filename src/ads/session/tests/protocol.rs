//! Subscriptions, nonces and reconnects.

use super::*;

fn clusters(variant: Variant) -> Script {
    Script::new(variant, [whole(Cluster, "a"), whole(Cluster, "b")])
}

fn assignments(variant: Variant) -> Script {
    Script::new(variant, [whole(Endpoint, "a"), whole(Endpoint, "b")])
}

#[test]
fn each_type_has_its_own_nonces_and_answers() {
    for variant in BOTH {
        let mut proxy = Script::new(variant, [whole(Cluster, "a"), whole(Endpoint, "a")]);
        assert_eq!(proxy.want(Cluster, &[]).want(Endpoint, &["a", "a"]).sent(), ["cluster a", "endpoint a"]);
        let of_clusters = proxy.nonces[Cluster as usize].clone();
        assert_ne!(of_clusters, proxy.nonces[Endpoint as usize]);

        assert_eq!(proxy.answer(Endpoint, &of_clusters, None).ack(Endpoint).sent(), NOTHING);
        let [Some(clusters), Some(endpoints), ..] = proxy.session.progress().types else { panic!() };
        assert_eq!((clusters.acknowledged, endpoints.acknowledged), (None, endpoints.sent));
    }
}

#[test]
fn a_name_added_under_a_stale_nonce_arrives_once() {
    for variant in BOTH {
        let mut proxy = assignments(variant);
        assert_eq!(proxy.want(Endpoint, &["a"]).sent(), ["endpoint a"]);
        assert_eq!(proxy.want(Endpoint, &["a", "b"]).sent(), NOTHING);
        assert_eq!(proxy.ack(Endpoint).sent(), ["endpoint b"]);
        assert_eq!(proxy.ack(Endpoint).sent_within(LONG), NOTHING);
    }
}

#[test]
fn no_names_means_all_only_until_something_is_named() {
    let mut proxy = clusters(Variant::Sotw);
    assert_eq!(proxy.want(Cluster, &[]).sent(), ["cluster a b"]);
    assert_eq!(proxy.ack(Cluster).want(Cluster, &["*", "a"]).sent(), ["cluster a b"]);
    assert_eq!(proxy.ack(Cluster).want(Cluster, &["a"]).sent(), ["cluster a"]);
    assert_eq!(proxy.ack(Cluster).want(Cluster, &[]).sent(), ["cluster"]);
}

#[test]
fn delta_names_add_to_the_wildcard_until_it_is_dropped() {
    let mut proxy = clusters(Variant::Delta);
    assert_eq!(proxy.want(Cluster, &[]).sent(), ["cluster a b"]);
    assert_eq!(proxy.ack(Cluster).want(Cluster, &["a"]).sent(), ["cluster a"]);
    assert_eq!(proxy.ack(Cluster).publish([whole(Cluster, "b=2")], &[]).sent(), ["cluster b=2"]);

    proxy.ack(Cluster).send(Request { r#type: Some(Cluster), dropped: vec!["*"], ..Request::default() });
    assert_eq!(proxy.publish([whole(Cluster, "a=3"), whole(Cluster, "b=3")], &[]).sent(), ["cluster a=3"]);
}

#[test]
fn a_name_dropped_under_the_wildcard_is_resent_or_removed() {
    let mut proxy = clusters(Variant::Delta);
    assert_eq!(proxy.want(Cluster, &["*", "a", "x"]).sent(), ["cluster a b -x"]);
    assert_eq!(proxy.ack(Cluster).want(Cluster, &["*"]).sent(), ["cluster a -x"]);
}

#[test]
fn a_first_wildcard_is_answered_even_with_nothing() {
    for variant in BOTH {
        let mut proxy = Script::new(variant, []);
        assert_eq!(proxy.want(Cluster, &[]).sent(), ["cluster"]);
        assert_eq!(proxy.ack(Cluster).want(Listener, &[]).sent(), ["listener"]);
    }
}

#[test]
fn only_what_was_asked_for_is_sent_in_whatever_order_it_was_asked() {
    for variant in BOTH {
        let mut proxy = assignments(variant);
        assert_eq!(proxy.want(Endpoint, &[]).sent(), NOTHING);
        assert_eq!(proxy.want(Endpoint, &["b", "a"]).sent(), ["endpoint a b"]);
        assert_eq!(proxy.ack(Endpoint).want(Endpoint, &["a", "b"]).sent(), NOTHING);
        proxy.want(Endpoint, &["a"]).publish([whole(Endpoint, "b=2"), whole(Endpoint, "c")], &[]);
        assert_eq!(proxy.sent_within(LONG), NOTHING);
    }
}

#[test]
fn subscribing_again_delivers_again() {
    for variant in BOTH {
        let mut proxy = assignments(variant);
        assert_eq!(proxy.want(Endpoint, &["a"]).sent(), ["endpoint a"]);
        assert_eq!(proxy.want(Endpoint, &[]).want(Endpoint, &["a"]).ack(Endpoint).sent(), ["endpoint a"]);
    }
    let mut proxy = assignments(Variant::Delta);
    proxy.want(Endpoint, &["a"]).settle();
    proxy.send(Request { r#type: Some(Endpoint), names: vec!["a"], dropped: vec!["x"], ..Request::default() });
    assert_eq!(proxy.sent(), ["endpoint a"]);
}

#[test]
fn only_listeners_and_clusters_in_state_of_the_world_are_sent_in_full() {
    for variant in BOTH {
        let all = [Listener, Endpoint].into_iter().flat_map(|it| ["a", "b", "c"].map(|name| whole(it, name)));
        let mut proxy = Script::new(variant, all);
        proxy.want(Listener, &[]).want(Endpoint, &["a", "b"]).settle();
        proxy.publish([whole(Listener, "a=2"), whole(Endpoint, "a=2")], &[(Listener, "c")]);
        assert_eq!(proxy.sent(), ["endpoint a=2", proxy.either("listener a=2 -c", "listener a=2 b")]);
    }
}

#[test]
fn a_missing_assignment_or_table_is_empty_until_it_appears() {
    for variant in BOTH {
        let mut proxy = Script::new(variant, []);
        assert_eq!(proxy.want(Endpoint, &["a"]).want(Route, &["r"]).sent(), ["endpoint a()", "route r()"]);
        proxy.ack(Endpoint).ack(Route).publish([whole(Endpoint, "a"), assembled(Route, "r", &["host"])], &[]);
        assert_eq!(proxy.sent(), ["endpoint a", "route r(host)"]);
    }
}

#[test]
fn a_missing_secret_is_never_reported_absent() {
    for variant in BOTH {
        let mut proxy = Script::new(variant, []);
        assert_eq!(proxy.want(Secret, &["s"]).sent_within(LONG), NOTHING);
        assert_eq!(proxy.publish([whole(Secret, "s")], &[]).sent(), ["secret s"]);
        assert_eq!(proxy.ack(Secret).publish([], &[(Secret, "s")]).sent_within(LONG), NOTHING);
    }
}

#[test]
fn a_proxy_waits_for_its_gateway_and_is_emptied_when_that_is_deleted() {
    for variant in BOTH {
        let mut proxy = Script::waiting(variant, Arc::default());
        proxy.session.update(None, proxy.now);
        assert_eq!(proxy.resume(Cluster, &[], &[]).resume(Listener, &[], &["l"]).sent_within(LONG), NOTHING);
        assert!(proxy.session.progress().waiting);

        assert_eq!(proxy.publish([whole(Listener, "l")], &[]).sent(), ["cluster"]);
        assert_eq!(proxy.ack(Cluster).sent(), ["listener l"]);
        proxy.ack(Listener);
        proxy.session.update(None, proxy.now);
        assert_eq!(proxy.sent(), [proxy.either("listener -l", "listener")]);
    }
}

#[test]
fn a_reconnect_resends_all_and_removes_what_is_gone_after_the_routes_have_moved() {
    let table = assembled(Route, "r", &["host=cluster:new"]);
    let mut proxy = Script::new(Variant::Delta, [whole(Cluster, "new"), whole(Listener, "l"), table]);
    proxy.resume(Cluster, &[], &["old", "new"]).resume(Endpoint, &["old"], &["old"]);
    proxy.resume(Listener, &[], &["l", "gone"]).resume(Route, &["r"], &["r"]);
    assert_eq!(proxy.sent(), ["cluster new"]);
    assert_eq!(proxy.ack(Cluster).sent(), ["listener l -gone", "route r(host=cluster:new)"]);
    assert_eq!(proxy.ack(Listener).sent_within(LONG), NOTHING);
    assert_eq!(proxy.ack(Route).sent_within(LONG), ["cluster -old", "endpoint old()"]);
}

#[test]
fn a_proxy_that_reconnects_while_warming_gets_endpoints_without_asking_for_clusters() {
    for variant in BOTH {
        let mut proxy = Script::new(variant, [whole(Cluster, "a"), whole(Endpoint, "a"), whole(Listener, "l")]);
        assert_eq!(proxy.resume(Endpoint, &["a"], &["a"]).resume(Listener, &[], &["l"]).sent(), ["endpoint a"]);
        assert_eq!(proxy.ack(Endpoint).resume(Cluster, &[], &["a"]).sent(), ["cluster a"]);
        assert_eq!(proxy.ack(Cluster).sent(), ["listener l"]);
    }
}

#[test]
fn a_reconnect_that_warms_on_an_unknown_assignment_is_not_left_waiting() {
    for variant in BOTH {
        let mut proxy = Script::new(variant, []);
        assert_eq!(proxy.resume(Endpoint, &["old"], &["old"]).sent_within(LONG), ["endpoint old()"]);
    }
}

#[test]
fn a_version_counts_as_held_only_once_all_of_it_is_answered() {
    let mut proxy = Script::new(Variant::Delta, [whole(Cluster, "a"), whole(Listener, "l")]);
    proxy.want(Cluster, &[]).settle();
    assert_eq!(proxy.want(Listener, &[]).sent_within(LONG), ["listener l"]);
    assert_eq!(proxy.session.progress().version, None);
    proxy.ack(Listener).settle();
    assert_eq!(proxy.session.progress().version, Some(proxy.resources.version()));
}

#[test]
fn a_version_that_returns_is_not_held_until_it_is_answered_again() {
    let mut proxy = Script::new(Variant::Delta, [whole(Listener, "l=1")]);
    proxy.want(Listener, &[]).settle();
    proxy.publish([whole(Listener, "l=2")], &[]).sent();
    proxy.publish([whole(Listener, "l=1")], &[]).sent();
    assert_eq!(proxy.session.progress().version, None);
    proxy.ack(Listener).settle();
    assert_eq!(proxy.session.progress().version, Some(proxy.resources.version()));
}
