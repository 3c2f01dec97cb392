//! `basic`, with files from `htpasswd` and `openssl passwd`.

use base64::prelude::*;
use e2e::manifest::*;
use e2e::{BackendBuilder, Output, Site};

const PASSWORD: &str = "pä ss:word";

async fn said(program: &str, arguments: &[&str]) -> String {
    Output::of(tokio::process::Command::new(program).args(arguments)).await.success()
}

#[tokio::test]
async fn md5_and_sha1_are_served_and_every_other_hash_closes_the_route_and_names_its_user() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let long = "0123456789".repeat(9);
    let users = [("ada", PASSWORD), ("cy", PASSWORD), ("di", &long), ("ed", "x"), ("flo", PASSWORD)];
    let mut good = said("htpasswd", &["-nbs", "ada", PASSWORD]).await;
    for (user, password) in &users[1..4] {
        good += &said("htpasswd", &["-nb", user, password]).await;
    }
    good += &format!("flo:{}", said("openssl", &["passwd", "-1", PASSWORD]).await);
    let mut files = vec![("good".to_owned(), good.clone())];
    for flag in ["-nbB", "-nb2", "-nb5", "-nbd", "-nbp"] {
        files.push((format!("file{}", files.len()), good.clone() + &said("htpasswd", &[flag, "bob", "hunter2"]).await));
    }
    for flag in ["-5", "-6"] {
        files.push((
            format!("file{}", files.len()),
            format!("{good}bob:{}", said("openssl", &["passwd", flag, "hunter2"]).await),
        ));
    }
    site.apply("gateway", [gateway()]);
    for (name, file) in &files {
        let basic = policy(
            "AuthPolicy",
            name,
            &format!("HTTPRoute/{name}"),
            &format!("basic: {{secretRef: {{name: {name}}}}}"),
        );
        site.apply(name, [route_to(name, "app"), basic, secret(name, &[("auth", file)])]);
    }
    let (chancery, _envoy) = site.start().await;

    let credentials = format!("Basic {}", BASE64_STANDARD.encode(format!("ada:{PASSWORD}")));
    let get = |name: &str| site.http().get(&format!("/{name}")).header("authorization", &credentials);
    for (user, password) in users {
        let with = |password| {
            site.http()
                .get("/good")
                .header("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
        };
        assert_eq!(with(password).await.seen().header("x-auth-user"), Some(user));
        with("wrong").await.assert_status(401);
    }
    for (name, file) in &files[1..] {
        get(name).await.assert_status(500);
        let problem = chancery.until_problem(&format!("AuthPolicy/{name}"), "htpasswd -s").await.to_string();
        let hash = file.trim_end().rsplit(':').next().unwrap();
        assert!(problem.contains("bob") && !problem.contains(hash), "{problem}");
    }
}
