//! Where a database is.
//!
//! # Invariant: the password leaves this module only on its way to the server
//!
//! No error quotes the URL, and one whose password could be taken for another part is refused.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use downbeat_domain::{Error, ErrorCode, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{DatabaseError, ErrorKind};
use crate::passfile;
use crate::tls::Tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 5432;
/// Where builds of libpq look for the server's socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// The options that an environment variable gives when the URL does not.
const VARIABLES: [(&str, &str); 10] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];
/// The options that the driver reads as libpq does.
const PASSED_ON: &str = "host hostaddr port user password dbname options application_name \
    connect_timeout channel_binding target_session_attrs load_balance_hosts sslnegotiation \
    keepalives keepalives_idle keepalives_interval keepalives_retries tcp_user_timeout";
/// The options of libpq that change nothing that matters here.
const IGNORED: &str = "client_encoding fallback_application_name keepalives_count sslcompression \
    sslsni gsslib krbsrvname";
/// Those that ask for what is not built.
const UNSUPPORTED: &str = "service sslcrl sslcrldir sslpassword sslcertmode requirepeer \
    require_auth requiressl gssencmode gssdelegation replication ssl_min_protocol_version \
    ssl_max_protocol_version";

type TlsStream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

/// A `postgres://` URL, as libpq reads it. It is shown without its password.
///
/// | `sslmode` | Encrypts | Checks the server's certificate |
/// |---|---|---|
/// | `disable` | no | no |
/// | `allow`, `prefer` (the default) | if the server can | no |
/// | `require` | yes | no |
/// | `verify-ca` | yes | who signed it |
/// | `verify-full` | yes | who signed it, and its name |
///
/// The roots are those in `sslrootcert`, or else in `~/.postgresql/root.crt` and the system's. The
/// system's count only with the name. With `sslrootcert`, a weaker mode acts as `verify-full`.
///
/// What the URL leaves out comes from `PGHOST`, `PGPASSWORD` and their like, and from `~/.pgpass`.
#[derive(Clone)]
pub struct Address {
    config: Config,
    tls: Tls,
    passfile: Option<PathBuf>,
}

impl Address {
    /// For `map_err`: names the database that could not be opened.
    pub(crate) fn with_address(&self) -> impl FnOnce(Error) -> Error {
        move |error| error.code.because(format!("{self}: {error}"))
    }

    /// Connects. The files of passwords and certificates are read afresh, so a change needs no restart.
    pub(crate) async fn connect(
        &self,
    ) -> Result<(Client, Connection<Socket, TlsStream>), DatabaseError> {
        let mut config = self.config.clone();
        let saved = if config.get_password().is_none() { self.saved_password() } else { Ok(None) };
        if let Ok(Some(password)) = &saved {
            config.password(password);
        }
        let connector = self.tls.connector()?;
        let mut connected = config.connect(connector.clone()).await;
        if config.get_ssl_mode() == SslMode::Prefer && connected.as_ref().is_err_and(refuses_tls) {
            connected = config.ssl_mode(SslMode::Disable).connect(connector).await.or(connected);
        }
        connected.map_err(|error| {
            let lacks_password =
                error.source().is_some_and(|it| it.to_string() == "password missing");
            let is_distrusted = tls_fault(&error)
                .is_some_and(|it| matches!(it, rustls::Error::InvalidCertificate(_)));
            let mut failure = DatabaseError::from(error);
            if lacks_password {
                let advice = "put it in the URL, in PGPASSWORD or in ~/.pgpass".to_owned();
                failure.error.message += &format!("; {}", saved.err().unwrap_or(advice));
            }
            if is_distrusted {
                failure.error.message += self.tls.trust.advice();
            }
            if lacks_password || is_distrusted {
                failure.kind = ErrorKind::Permanent;
            }
            failure
        })
    }

    fn saved_password(&self) -> Result<Option<String>, String> {
        let Some(file) = &self.passfile else { return Ok(None) };
        let user = self.config.get_user().map(str::to_owned).or_else(|| std::env::var("USER").ok());
        let user = user.unwrap_or_default();
        let database = self.config.get_dbname().unwrap_or(&user);
        let found = self.places().map(|(host, port)| {
            let host = match host {
                Host::Tcp(name) => name.clone(),
                Host::Unix(folder) if is_default_socket(folder) => "localhost".to_owned(),
                Host::Unix(folder) => folder.display().to_string(),
            };
            passfile::password(file, [&host, &port.to_string(), database, &user])
        });
        found.filter_map(Result::transpose).next().transpose()
    }

    fn places(&self) -> impl Iterator<Item = (&Host, u16)> {
        let ports = self.config.get_ports();
        let port = |index| *ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        self.config.get_hosts().iter().enumerate().map(move |(index, host)| (host, port(index)))
    }

    /// Reads `url`, with `variable` for the environment.
    fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| invalid("it must start with postgres://"))?;
        if rest.rsplit_once('@').is_some_and(|(before, _)| before.contains(['@', '/', '?'])) {
            return Err(invalid("write @, / and ? in a user or a password as %40, %2F and %3F"));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        if place.contains("password=") {
            return Err(invalid("its options must come after a ?"));
        }
        let mut options = read_options(query)?;
        for (name, source) in VARIABLES {
            if let Some(value) = variable(source) {
                options.entry(name.to_owned()).or_insert(value);
            }
        }
        let in_home = |name| variable("HOME").map(|home| Path::new(&home).join(name));
        let (mode, tls) = Tls::take(&mut options, in_home(".postgresql"))?;
        let passfile = options.remove("passfile").map(PathBuf::from).or(in_home(".pgpass"));
        let mut config = read_config(place, options, &variable)?;
        config.ssl_mode(mode);
        apply_defaults(&mut config, &variable);
        Ok(Self { config, tls, passfile })
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        Self::parse(url, |name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// The options of a query string, less those that change nothing.
fn read_options(query: &str) -> Result<BTreeMap<String, String>> {
    let mut options = BTreeMap::new();
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').ok_or_else(|| invalid("an option has no ="))?;
        let value = percent_decode_str(value).decode_utf8();
        let value = value.map_err(|_| invalid("an option is not UTF-8"))?;
        let (name, value) = match (name, &*value) {
            ("ssl", "true") => ("sslmode", "require"),
            ("gssencmode", "disable" | "prefer") => continue,
            (name, _) if is_among(IGNORED, name) => continue,
            other => other,
        };
        options.insert(name.to_owned(), value.to_owned());
    }
    Ok(options)
}

/// The driver's settings for `place`, which is the URL's user, hosts and database.
fn read_config(
    place: &str,
    mut options: BTreeMap<String, String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Config> {
    let (authority, database) = place.split_once('/').unwrap_or((place, ""));
    let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    // The driver would add to the hosts and ports before the query, where libpq replaces them.
    let (mut names, mut ports) = (Vec::new(), Vec::new());
    for host in hosts.split(',') {
        let (name, port) =
            host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
        names.push(percent_decode_str(name.trim_matches(['[', ']'])).decode_utf8_lossy());
        ports.push(port);
    }
    let mut take = |option, own: String, source| {
        let own = Some(own).filter(|own| own.chars().any(|c| c != ','));
        options.remove(option).or(own).or_else(|| variable(source))
    };
    let names = take("host", names.join(","), "PGHOST");
    let ports = take("port", ports.join(","), "PGPORT").unwrap_or_default();
    let names = names.or(options.get("hostaddr").cloned()).unwrap_or_else(|| {
        let folder = SOCKET_FOLDERS.into_iter().find(|folder| Path::new(folder).is_dir());
        folder.unwrap_or("localhost").to_owned()
    });

    let parse = |query: &str| format!("postgres://{user}/{database}?{query}").parse::<Config>();
    let mut pairs = Vec::new();
    for (name, value) in &options {
        // Any other name is not quoted, since it may be a piece of a password.
        if is_among(UNSUPPORTED, name) {
            return Err(invalid(&format!("the option {name} is not supported")));
        } else if !is_among(PASSED_ON, name) {
            return Err(invalid("it has an option that libpq does not have"));
        }
        let pair = format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
        parse(&pair).map_err(|_| invalid(&format!("the value of {name} is not supported")))?;
        pairs.push(pair);
    }
    let mut config = parse(&pairs.join("&")).map_err(|_| invalid("a part of it is not UTF-8"))?;
    for name in names.split(',') {
        config.host(name);
    }
    for port in ports.split(',') {
        let port = if port.is_empty() { Ok(DEFAULT_PORT) } else { port.parse() };
        config.port(port.map_err(|_| invalid("it has a bad port"))?);
    }
    Ok(config)
}

fn apply_defaults(config: &mut Config, variable: impl Fn(&str) -> Option<String>) {
    if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
        config.user(user);
    }
    if let (None, Some(database)) = (config.get_dbname(), variable("PGDATABASE")) {
        config.dbname(database);
    }
    if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
        config.password(password);
    }
    // A server offers no TLS on its socket, and libpq asks for none there.
    if config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_))) {
        config.ssl_mode(SslMode::Disable);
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

fn is_default_socket(folder: &Path) -> bool {
    SOCKET_FOLDERS.iter().any(|default| folder == Path::new(default))
}

fn tls_fault(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()
}

/// Whether the handshake failed, or the server's rules may allow this user only without TLS.
fn refuses_tls(error: &tokio_postgres::Error) -> bool {
    tls_fault(error).is_some()
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

pub(crate) fn invalid(why: &str) -> Error {
    ErrorCode::InvalidArgument.because(format!(
        "the store's URL is not like postgres://USER:PASSWORD@HOST:PORT/DATABASE: {why}"
    ))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |(host, port): (&Host, u16)| match host {
            Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(folder) => format!("{}:{port}", folder.display()).replace('/', "%2F"),
        };
        let places: Vec<_> = self.places().map(place).collect();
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
    use crate::tls::Trust;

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
            "mysql://me:redfish@db/app",
            "host=db password=redfish",
        ] {
            let error = url.parse::<Address>().unwrap_err();
            assert_eq!(error.code, ErrorCode::InvalidArgument, "{url}");
            assert!(!error.message.contains("red") && !error.message.contains("fish"), "{error}");
        }
    }

    #[test]
    fn the_environment_fills_in_what_the_url_leaves_out() {
        let set = [("PGHOST", "env"), ("PGPORT", "7"), ("PGUSER", "you"), ("PGDATABASE", "base")];
        let variable = |name: &str| set.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        for (url, shown) in [
            ("postgres://", "postgres://you@env:7/base"),
            ("postgres://me@db/app?gssencmode=disable", "postgres://me@db:7/app"),
            ("postgres://:9/app?client_encoding=UTF8", "postgres://you@env:9/app"),
            ("postgres://db:1/app?host=a,b&port=2", "postgres://you@a:2,b:2/app"),
        ] {
            assert_eq!(Address::parse(url, variable).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn an_option_that_cannot_be_followed_is_named() {
        for (query, named) in [("service=x", "service"), ("target_session_attrs=standby", "attrs")]
        {
            let error =
                Address::parse(&format!("postgres://db/app?{query}"), |_| None).unwrap_err();
            assert!(error.message.contains(named), "{error}");
        }
    }

    #[test]
    fn the_mode_says_whom_to_trust() {
        let system = Trust::Roots { file: None, system: true, checks_name: true };
        let file =
            |checks_name| Trust::Roots { file: Some("/a b".into()), system: false, checks_name };
        for (query, mode, trust) in [
            ("", SslMode::Prefer, Trust::Anyone),
            ("sslmode=require", SslMode::Require, Trust::Anyone),
            ("sslrootcert=system", SslMode::Require, system.clone()),
            ("sslmode=verify-full", SslMode::Require, system.clone()),
            ("sslmode=verify-ca", SslMode::Require, system),
            ("sslmode=require&sslrootcert=/a%20b", SslMode::Require, file(true)),
            ("sslmode=verify-ca&sslrootcert=/a%20b", SslMode::Require, file(false)),
        ] {
            let address = Address::parse(&format!("postgres://db/app?{query}"), |_| None).unwrap();
            assert_eq!((address.config.get_ssl_mode(), address.tls.trust), (mode, trust));
        }
    }
}
