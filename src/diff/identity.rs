//! How a match is known on both sides: by its route and by what it takes, never by position, so that inserting a rule
//! changes no other.

use std::sync::Arc;

use crate::{api::Key, model::Match, resolve::PlacedMatch};

pub type Identity = (Key, Arc<Match>);

pub fn identity(placed: &PlacedMatch) -> Identity {
    (placed.claim.rank.route(), placed.route.matcher.clone())
}

pub fn cite(placed: &PlacedMatch) -> String {
    format!("{} ({})", placed.claim.rank.route(), placed.route.matcher)
}
