//! The entries of `allow_hosts`.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::Deserialize;

use crate::Error;

/// A host, or with `*.` all below a domain, on one port or on any.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    /// The host of `url`, with its port if it names one.
    pub fn of_url(url: &str) -> Option<Self> {
        let authority = url.split_once("://")?.1.split(['/', '?', '#']).next()?;
        authority.rsplit('@').next()?.parse().ok()
    }

    /// The one host and port that `authority` names, as a request does.
    pub(crate) fn target(authority: &str, usual_port: u16) -> Option<(String, u16)> {
        let Self { host, port } = authority.parse().ok()?;
        (!host.starts_with('*')).then(|| (host, port.unwrap_or(usual_port)))
    }

    pub(crate) fn allows(&self, host: &str, port: u16) -> bool {
        let is_named = match self.host.strip_prefix('*') {
            Some(domain) => host.ends_with(domain),
            None => self.host == host,
        };
        is_named && self.port.is_none_or(|own| own == port)
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }
}

impl FromStr for HostPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = || {
            Error(format!("{text:?} is no host; write example.com, *.example.com or 10.0.0.5:8080"))
        };
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| invalid())?)),
            None => (text, None),
        };
        if let Some(address) = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            let address: Ipv6Addr = address.parse().map_err(|_| invalid())?;
            return Ok(Self { host: address.to_string(), port });
        }
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let is_name =
            host.len() < 256 && host.strip_prefix("*.").unwrap_or(&host).split('.').all(is_label);
        is_name.then_some(Self { host, port }).ok_or_else(invalid)
    }
}

impl TryFrom<String> for HostPattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]", self.host)?,
            false => f.write_str(&self.host)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_only_what_it_names() {
        for (pattern, authority, is_allowed) in [
            ("a.example", "A.Example.:443", true),
            ("a.example", "b.a.example", false),
            ("*.a.example", "b.a.example", true),
            ("*.a.example", "a.example", false),
            ("*.a.example", "ba.example", false),
            ("a.example:8080", "a.example", false),
            ("[::1]:80", "[0::1]", true),
            ("a.example", "a.example@b.example", false),
            ("*.a.example", "*.a.example", false),
        ] {
            let parsed: HostPattern = pattern.parse().unwrap();
            assert_eq!(parsed.to_string(), pattern);
            let target = HostPattern::target(authority, 80);
            let found = target.is_some_and(|(host, port)| parsed.allows(&host, port));
            assert_eq!(found, is_allowed, "{pattern} and {authority}");
        }
        for mistake in ["", "*", "https://a.example", "a.example/path", "a b", "::1"] {
            assert!(mistake.parse::<HostPattern>().is_err(), "{mistake}");
        }
    }
}
