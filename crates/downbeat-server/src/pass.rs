//! What a browser holds in place of the token.
//!
//! # Invariant: the cookie alone opens nothing
//!
//! A browser sends a cookie to every port of its host, so any development server on `localhost`
//! gets to see it. A pass therefore has two halves. The page makes up a key, keeps it in its own
//! origin's storage and sends it in a header. The cookie is that key, signed with the token.
//! Other ports never see the key, and scripts never see the cookie.
//!
//! The daemon stores neither half: a pass outlives a restart, and ends when the token changes.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, header};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use uuid::Uuid;

/// The one route that takes a ticket.
pub(crate) const SIGN_IN: &str = "/v1/sign-in";
const KEY_HEADER: &str = "downbeat-key";
const SHORTEST_KEY: usize = 32;
const TICKET_LIFE: Duration = Duration::from_secs(120);
const OPEN_TICKETS: usize = 32;

/// The cookie that belongs to one key.
pub(crate) struct Pass {
    /// It differs for each key, so daemons on different ports do not overwrite each other's.
    name: String,
    value: String,
}

impl Pass {
    /// The pass for the key in `headers`, if they have one that is too long to guess.
    pub(crate) fn for_request(token: &str, headers: &HeaderMap) -> Option<Self> {
        let key = headers.get(KEY_HEADER)?.as_bytes();
        if key.len() < SHORTEST_KEY || token.is_empty() {
            return None;
        }
        let signature = Hmac::<Sha256>::new_from_slice(token.as_bytes()).ok()?.chain_update(key);
        Some(Self {
            name: format!("downbeat-{:.12x}", Sha256::digest(key)),
            value: format!("{:x}", signature.finalize().into_bytes()),
        })
    }

    /// Whether `headers` carry this cookie. Those of other programs need not be valid text.
    pub(crate) fn is_in(&self, headers: &HeaderMap) -> bool {
        let own = format!("{}={}", self.name, self.value);
        let lines = headers.get_all(header::COOKIE).into_iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        cookies.any(|cookie| cookie.trim_ascii().ct_eq(own.as_bytes()).into())
    }

    /// The `Set-Cookie` that keeps it for `life`.
    ///
    /// With no `Path` it goes to `/v1` alone, also where a proxy puts a prefix before that.
    pub(crate) fn cookie(&self, life: Duration, is_secure: bool) -> String {
        let (Self { name, value }, seconds) = (self, life.as_secs());
        let secure = if is_secure { "; Secure" } else { "" };
        format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
    }
}

/// Single-use stand-ins for the token, which keep it out of a browser's arguments and history.
#[derive(Default)]
pub(crate) struct Tickets(Mutex<VecDeque<(String, Instant)>>);

impl Tickets {
    pub(crate) fn issue(&self, now: Instant) -> String {
        let (ticket, mut open) = (Uuid::new_v4().simple().to_string(), self.open());
        open.truncate(OPEN_TICKETS - 1);
        open.push_front((ticket.clone(), now + TICKET_LIFE));
        ticket
    }

    pub(crate) fn redeem(&self, given: &str, now: Instant) -> bool {
        let mut open = self.open();
        let place = open.iter().position(|(own, _)| own.as_bytes().ct_eq(given.as_bytes()).into());
        place.and_then(|place| open.remove(place)).is_some_and(|(_, expiry)| now < expiry)
    }

    fn open(&self) -> MutexGuard<'_, VecDeque<(String, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    fn with_key(key: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(KEY_HEADER, key.parse().unwrap());
        headers
    }

    #[test]
    fn a_cookie_fits_only_its_own_key_and_token() {
        let (key, other_key) = ("k".repeat(32), "o".repeat(32));
        let pass = Pass::for_request("token", &with_key(&key)).unwrap();
        let mut sent = HeaderMap::new();
        let line = format!("theirs=é; {}={}; more=1", pass.name, pass.value);
        sent.insert(header::COOKIE, HeaderValue::from_bytes(line.as_bytes()).unwrap());

        assert!(pass.is_in(&sent));
        assert!(!Pass::for_request("token", &with_key(&other_key)).unwrap().is_in(&sent));
        assert!(!Pass::for_request("changed", &with_key(&key)).unwrap().is_in(&sent));
        assert!(Pass::for_request("token", &with_key("short")).is_none());
        assert!(Pass::for_request("", &with_key(&key)).is_none());
    }

    #[test]
    fn a_ticket_works_once_and_not_for_long() {
        let (tickets, now) = (Tickets::default(), Instant::now());
        let (used, stale) = (tickets.issue(now), tickets.issue(now));
        assert!(!tickets.redeem("guess", now));
        assert!(tickets.redeem(&used, now));
        assert!(!tickets.redeem(&used, now));
        assert!(!tickets.redeem(&stale, now + TICKET_LIFE));
    }

    #[test]
    fn the_oldest_ticket_makes_room() {
        let (tickets, now) = (Tickets::default(), Instant::now());
        let issued: Vec<_> = (0..=OPEN_TICKETS).map(|_| tickets.issue(now)).collect();
        assert!(!tickets.redeem(&issued[0], now));
        assert!(tickets.redeem(&issued[1], now));
    }
}
