//! `basic`: users and passwords from an htpasswd file in a Secret. No message quotes a hash, or a line that may be one.

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use envoy_types::pb::envoy::extensions::filters::http::{basic_auth::v3::BasicAuth, lua::v3::Lua};

use super::{Guard, Merge, Objection, Place, jwt::Jwt, prelude::*, sources::Sources};
use crate::{
    api::{
        Kind,
        reference::{DataRef, ObjectRef},
    },
    envoy::{chain, headers},
    model::digest,
    snapshot::Part,
};

const FILTER: Slot = chain::slot("basic");
const USER_HEADER: &str = "x-auth-user";
/// What `md5_crypt.lua` hands on.
const HASHED_HEADER: &str = "x-chancery-password";
/// No password is known to have this hash.
const STAND_IN: &str = "stand-in:{SHA}AAAAAAAAAAAAAAAAAAAAAAAAAAA=";

/// Authenticates by user name and password.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// A file made by `htpasswd` or `htpasswd -s`: an entry of a Secret, by default `auth`.
    secret_ref: DataRef,
    /// Whether the Secret instead has an entry for each user, which holds the hash.
    #[serde(default)]
    entry_per_user: bool,
    /// The header that tells the backend the user's name; `x-auth-user` unless given.
    user_header: Option<String>,
    /// Whether the backend gets `Authorization`, and so the password.
    #[serde(default)]
    forward: bool,
}

#[derive(PartialEq)]
pub struct Basic {
    /// What routes call it. It outlasts a change of users.
    name: Arc<str>,
    /// The hash of each user. Never empty.
    users: BTreeMap<String, String>,
    pub user_header: String,
    pub forward: bool,
}

impl Feature for Basic {
    type Policy = AuthPolicy;
    type Spec = Spec;
    const FIELD: &str = "basic";
    const MERGE: Merge = Merge::Identity;
    const FILTERS: &[Slot] = &[FILTER];

    fn resolve(spec: Spec, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let Spec { secret_ref, entry_per_user, user_header, forward } = spec;
        let user_header = user_header.unwrap_or_else(|| USER_HEADER.into());
        text::modified_header(&user_header, &format!("{at}/userHeader"))?;
        let at = format!("{at}/secretRef");
        let (secret, file) = if entry_per_user {
            let namespace = secret_ref.namespace.as_deref().map(Box::from);
            let whole = ObjectRef { name: secret_ref.name.as_str().into(), namespace, ..ObjectRef::default() };
            let (secret, entries) =
                cx.entries(Kind::Secret, &whole, STAND_IN.split_once(':').unwrap_or_default(), &at)?;
            (secret, entries.iter().flat_map(|(user, hash)| [user.as_bytes(), b":", hash, b"\n"].concat()).collect())
        } else {
            cx.entry((Kind::Secret, &secret_ref, "auth"), STAND_IN, &at)?
        };
        let users = users(&encoding_rs::UTF_8.decode(&file).0)
            .map_err(|(fault, remedy)| Problem::invalid(&at, format!("in {secret}, {fault}"), remedy))?;
        Ok(Self { name: digest(&(secret, secret_ref.key, &user_header, forward)), users, user_header, forward })
    }

    fn encode(&self, out: &mut RouteOut) {
        chain::require(&FILTER, &self.name, out);
    }

    fn share(&self) -> Vec<(&'static str, Part)> {
        let (mut file, mut settings) = (String::new(), String::new());
        for (user, hash) in &self.users {
            let Some(setting) = md5_setting(hash) else {
                file += &format!("{user}:{hash}\n");
                continue;
            };
            let again = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, hash.as_bytes());
            file += &format!("{user}:{{SHA}}{}\n", BASE64_STANDARD.encode(again));
            settings += &format!("[{}] = {},", lua_string(user), lua_string(setting));
        }
        let script = format!("local settings = {{{settings}}}\n{}", include_str!("md5_crypt.lua"));
        let hash = (!settings.is_empty()).then(|| Lua { default_source_code: Some(secret(&script)), ..rest() });
        let check = BasicAuth {
            users: Some(secret(&file)),
            forward_username_header: self.user_header.clone(),
            authentication_header: hash.iter().map(|_| HASHED_HEADER).collect(),
            ..rest()
        };
        let hidden =
            [hash.as_ref().map(|_| ("forget", HASHED_HEADER)), (!self.forward).then_some(("hide", "authorization"))];
        let hide = hidden.into_iter().flatten().map(|(name, header)| extension(name, headers::removal(header)));
        let filters = hash.map(|own| extension("hash", own)).into_iter().chain([extension("check", check)]).chain(hide);
        vec![chain::shared(&FILTER, &self.name, filters.collect(), Vec::new())]
    }

    fn describe(&self) -> String {
        format!("a password is required, of one of {} users", self.users.len())
    }

    fn weakens(&self, new: Option<&Self>) -> bool {
        new.is_none()
    }

    fn object(&self, place: &Place) -> Option<Objection> {
        let reads_header =
            |from: &Sources| from.headers.iter().any(|own| own.name.eq_ignore_ascii_case("authorization"));
        let jwt = place.settings.get::<Jwt>()?;
        jwt.sources().any(reads_header).then(|| Objection::Warns {
            reason: "SharedHeader",
            message: "jwt reads the Authorization header too, and no client can send both a password and a token"
                .into(),
            remedy: "give one of them mode: Disabled on this route, or let jwt read another header",
        })
    }

    fn guard(spec: &Spec) -> Guard {
        Guard::credentials([spec.user_header.as_deref().unwrap_or(USER_HEADER).into()])
    }
}

/// Fails with a fault and its remedy.
fn users(file: &str) -> Result<BTreeMap<String, String>, (String, String)> {
    let mut users = BTreeMap::new();
    for (line, number) in
        file.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
    {
        // nginx allows a comment as a third field.
        let mut fields = line.split(':').map(str::trim);
        let entry =
            fields.next().zip(fields.next()).filter(|(user, _)| !user.is_empty() && !user.contains(char::is_control));
        let Some((user, hash)) = entry else {
            return Err((format!("line {number} is not USER:HASH"), "make the file with `htpasswd -s`".into()));
        };
        let sha1 = hash.strip_prefix("{SHA}").and_then(|hash| BASE64_STANDARD.decode(hash).ok());
        if sha1.is_none_or(|bytes| bytes.len() != 20) && md5_setting(hash).is_none() {
            let fault = format!("the password of {user:?} is {}, and Envoy can check only MD5 and SHA-1", scheme(hash));
            return Err((
                fault,
                format!("set a long random one with `htpasswd -s FILE USER`, for {user:?} and any like it"),
            ));
        }
        if users.insert(user.to_owned(), hash.to_owned()).is_some_and(|other| other != hash) {
            return Err((format!("{user:?} has two passwords"), "remove the line that is out of date".into()));
        }
    }
    if users.is_empty() {
        return Err(("there is no user".into(), "add one with `htpasswd -s`".into()));
    }
    Ok(users)
}

/// The `$magic$salt$` of a hash that `md5_crypt.lua` can make.
fn md5_setting(hash: &str) -> Option<&str> {
    let (salt, sum) = hash.strip_prefix("$apr1$").or(hash.strip_prefix("$1$"))?.split_once('$')?;
    (salt.len() <= 8 && sum.len() == 22).then(|| &hash[..hash.len() - sum.len()])
}

fn lua_string(text: &str) -> String {
    format!("'{}'", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>())
}

fn scheme(hash: &str) -> &'static str {
    let known = [
        ("$2", "a bcrypt hash"),
        ("$apr1$", "a damaged hash"),
        ("$1$", "a damaged hash"),
        ("$5$", "a SHA-256-crypt hash"),
        ("$6$", "a SHA-512-crypt hash"),
        ("{SSHA}", "a salted SHA-1 hash"),
        ("{SHA}", "a damaged hash"),
    ];
    known
        .into_iter()
        .find(|(start, _)| hash.starts_with(start))
        .map_or("plain text or another hash", |(_, words)| words)
}
