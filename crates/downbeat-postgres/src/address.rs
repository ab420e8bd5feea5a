//! Where a database is.
//!
//! # Invariant: the password leaves this module only on its way to the server
//!
//! No error quotes the URL, and one whose password could be taken for another part is refused.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use downbeat_domain::{Error, ErrorCode, Result};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 5432;

/// A `postgres://` URL, as libpq reads it. It is shown without its password.
///
/// | `sslmode` | Encrypts | Checks the server's certificate and name |
/// |---|---|---|
/// | `disable` | no | no |
/// | `prefer`, the default | if the server can | no |
/// | `require` | yes | only with `sslrootcert` |
/// | `verify-ca`, `verify-full` | yes | against `sslrootcert`, or else the system's roots |
///
/// With `sslrootcert`, the default and `prefer` become `require`. A URL with no password takes it from `PGPASSWORD`.
#[derive(Clone)]
pub struct Address {
    pub(crate) config: Config,
    pub(crate) trust: Trust,
}

impl Address {
    /// For `map_err`: names the database that could not be opened.
    pub(crate) fn with_address(&self) -> impl FnOnce(Error) -> Error {
        move |error| error.code.because(format!("{self}: {error}"))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| invalid("it must start with postgres://"))?;
        if rest.rsplit_once('@').is_some_and(|(before, _)| before.contains(['@', '/', '?'])) {
            return Err(invalid("write @, / and ? in a user or a password as %40, %2F and %3F"));
        }
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        if place.contains("password=") {
            return Err(invalid("its options must come after a ?"));
        }
        let (mut mode, mut trust, mut options) = ("prefer", Trust::Anyone, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", "system")) => trust = Trust::SystemRoots,
                Some(("sslrootcert", file)) => {
                    let file = percent_decode_str(file).decode_utf8_lossy();
                    trust = Trust::Roots(PathBuf::from(&*file));
                }
                _ => options.push(option),
            }
        }
        let mut config: Config = format!("{place}?{}", options.join("&"))
            .parse()
            .map_err(|_| invalid("it has a bad port, or an option that is not supported"))?;
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            // Require TLS, or the server could skip the certificate check by declining it.
            "allow" | "prefer" if trust == Trust::Anyone => SslMode::Prefer,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(invalid("its sslmode must be disable, prefer, require or verify-full"));
            }
        });
        if mode.starts_with("verify") && trust == Trust::Anyone {
            trust = Trust::SystemRoots;
        }
        if config.get_hosts().is_empty() {
            return Err(invalid("it names no host"));
        }
        apply_defaults(&mut config);
        Ok(Self { config, trust })
    }
}

fn apply_defaults(config: &mut Config) {
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("downbeat");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    // A server that vanishes without a word is noticed in about half a minute.
    config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(5));
    config.keepalives_retries(3).tcp_user_timeout(Duration::from_secs(30));
}

fn invalid(why: &str) -> Error {
    ErrorCode::InvalidArgument.because(format!(
        "the store's URL is not like postgres://USER:PASSWORD@HOST:PORT/DATABASE: {why}"
    ))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports();
        let place = |(index, host): (usize, &Host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                #[cfg(unix)]
                Host::Unix(folder) => format!("{}:{port}", folder.display()).replace('/', "%2F"),
            }
        };
        let places: Vec<_> = self.config.get_hosts().iter().enumerate().map(place).collect();
        let user = self.config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
        let database = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{user}{}/{database}", places.join(","))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_shown_without_its_password() {
        for (url, shown) in [
            ("postgres://me:hunter%402@db/app", "postgres://me@db:5432/app"),
            ("postgresql://db:6/app?user=me&password=hunter%402", "postgres://me@db:6/app"),
            ("postgres://me:hunter%402@[::1]:1,b:2/app", "postgres://me@[::1]:1,b:2/app"),
            ("postgres:///app?host=/run&password=hunter%402", "postgres://%2Frun:5432/app"),
        ] {
            let address: Address = url.parse().unwrap();
            assert_eq!([format!("{address}"), format!("{address:?}")], [shown; 2]);
            assert_eq!(address.config.get_password(), Some(&b"hunter@2"[..]));
        }
    }

    #[test]
    fn no_part_of_a_password_is_in_the_error_for_a_bad_url() {
        for url in [
            "postgres://me:red@fish@db/app",
            "postgres://me:red/fish@db/app",
            "postgres://me:red?fish@db/app",
            "postgres://db/app?password=red@fish",
            "postgres://db/app?password=red&fish=1",
            "postgres://db/app?password=red&sslmode=fish",
            "postgres://me@db/app&password=redfish",
            "postgres://me:redfish/app",
            "postgres://me:redfish@/app",
            "mysql://me:redfish@db/app",
            "host=db password=redfish",
        ] {
            let error = url.parse::<Address>().unwrap_err();
            assert_eq!(error.code, ErrorCode::InvalidArgument, "{url}");
            assert!(!error.message.contains("red") && !error.message.contains("fish"), "{error}");
        }
    }

    #[test]
    fn the_mode_says_whom_to_trust() {
        for (query, mode, trust) in [
            ("", SslMode::Prefer, Trust::Anyone),
            ("sslmode=require", SslMode::Require, Trust::Anyone),
            ("sslrootcert=system", SslMode::Require, Trust::SystemRoots),
            ("sslmode=verify-full", SslMode::Require, Trust::SystemRoots),
            ("sslmode=require&sslrootcert=/a%20b", SslMode::Require, Trust::Roots("/a b".into())),
        ] {
            let address: Address = format!("postgres://db/app?{query}").parse().unwrap();
            assert_eq!((address.config.get_ssl_mode(), address.trust), (mode, trust));
        }
    }
}
