//! What a session must ask of a resource's bytes. The encoder supplies the functions, so sessions know no protobuf.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use super::{Collection, Part, Resource};

#[derive(Clone, Copy)]
pub enum Hooks {
    None,
    RouteTable(&'static RouteHooks),
    /// Whether the new form is stricter than the old one, or has a guard where the old one is unknown.
    Listener(fn(old: Option<&[u8]>, new: &[u8]) -> bool),
    /// A cluster whose endpoints take requests only once they have passed a probe.
    ProbedCluster(&'static EndpointHooks, Duration),
    /// Gives a load assignment as a proxy in this zone should have it.
    ZonedAssignment(fn(&[u8], zone: &str) -> Vec<u8>),
}

/// The first two take the bytes of one route's matches in one virtual host.
pub struct RouteHooks {
    /// Whether the old form would admit a request that the new one, or else a later match of the host, might refuse.
    pub is_stricter: fn(old: &[u8], new: &[u8], later: LaterMatches) -> bool,
    /// The same matches, answering 500.
    pub close: fn(&[u8], Closure) -> Vec<u8>,
    /// Makes the table of this name from tables that have its hosts under other names, and any that go with it.
    pub restate: fn(name: &str, tables: &Collection) -> Vec<Resource>,
}

pub type LaterMatches<'a, 'b> = &'a mut dyn Iterator<Item = &'b [u8]>;

/// Which requests a closed route takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closure {
    /// The route's own. A proxy may reject this too, if it was a match that it could not take.
    Exact,
    /// At least the route's own, by matches that every proxy takes.
    Covering,
}

/// These take and give the bytes of a load assignment.
pub struct EndpointHooks {
    pub endpoints: fn(&[u8]) -> Vec<SocketAddr>,
    /// What to append, so that these endpoints take requests while none of the assignment's own is healthy.
    pub standby: fn(&[SocketAddr]) -> Vec<u8>,
}

impl Resource {
    /// Whether a share's `old` form may serve in place of the `new` one, which is in `part`, without opening anything.
    pub fn may_stand_in(&self, old: &Part, new: &Part, part: &Part) -> bool {
        match self.hooks {
            Hooks::RouteTable(hooks) if new.matches.is_some() => {
                old.closure.is_none() && !(hooks.is_stricter)(&old.bytes, &new.bytes, &mut part.after(old))
            }
            Hooks::Listener(is_stricter) => !is_stricter(Some(&old.bytes), &new.bytes),
            Hooks::RouteTable(_) | Hooks::ProbedCluster(..) | Hooks::ZonedAssignment(_) | Hooks::None => true,
        }
    }

    /// None if zones make no difference. Its name and version stay as they are.
    pub fn for_zone(&self, zone: &str) -> Option<Self> {
        let Hooks::ZonedAssignment(fit) = self.hooks else { return None };
        let mut own = self.clone();
        own.body = fit(&self.body, zone).into();
        Some(own)
    }

    pub fn is_guarded_listener(&self) -> bool {
        matches!(self.hooks, Hooks::Listener(is_stricter) if is_stricter(None, &self.body))
    }

    /// A route's share, answering 500. `None` if it is no route.
    pub fn close(&self, share: &Part, closure: Closure) -> Option<Arc<Part>> {
        let Hooks::RouteTable(hooks) = self.hooks else { return None };
        let closed = |closure| share.closed(closure, |bytes| (hooks.close)(bytes, closure));
        let covering = closed(Closure::Covering)?;
        Some(closed(closure).filter(|closed| closed.bytes != covering.bytes).unwrap_or(covering))
    }
}
