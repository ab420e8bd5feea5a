//! `ui`.

use std::env;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;
use downbeat_api::ListenRequest;
use downbeat_domain::WorkspaceId;
use reqwest::Url;
use serde_json::json;

use super::Context;
use crate::exit::Exit;
use crate::terminal::{self, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat ui
  downbeat ui --no-open --listen 7770    a fixed port, for a tunnel or a proxy

The address holds the token: whoever has it can run commands as you.
The browser is $BROWSER, or else the desktop's.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Serve it here; by default on the port that is open already, or a free one on loopback
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

pub async fn ui(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let mut request = ListenRequest::default();
    request.address = args.listen;
    let bound = client.listen(&request).await?.address;
    let link = |secret: &str| link_to(bound.parse()?, &context.workspace, secret);

    let mut opened = false;
    if let Some(mut browser) = browser().filter(|_| !args.no_open) {
        // Other users can read a program's arguments, so the browser gets no token.
        browser.arg(link(&client.ticket().await?.ticket)?);
        browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        match browser.spawn() {
            Ok(_) => opened = true,
            Err(error) => {
                let program = browser.get_program().display();
                terminal::print_stderr(paint::dim(format!(
                    "{program}: {error}; open the address yourself"
                )));
            }
        }
    }
    let url = link(&context.home.token()?)?;
    context.print(&json!({ "url": url, "address": bound, "opened": opened }), || &url)
}

/// The secret goes in the fragment, which a browser sends to no server and no proxy.
fn link_to(mut bound: SocketAddr, workspace: &WorkspaceId, secret: &str) -> Result<String> {
    if bound.ip().is_unspecified() {
        let is_v4 = bound.is_ipv4();
        bound.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let mut url = Url::parse(&format!("http://{bound}/#token={secret}"))?;
    if workspace != &WorkspaceId::default() {
        url.query_pairs_mut().append_pair("workspace", workspace.as_str());
    }
    Ok(url.into())
}

/// With no desktop there is none: `xdg-open` would start a text browser that nobody sees.
fn browser() -> Option<Command> {
    let set = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let line = match set("BROWSER") {
        Some(line) => line,
        None if cfg!(target_os = "macos") => "open".into(),
        None if set("WSL_DISTRO_NAME").is_some() => "wslview".into(),
        None => set("DISPLAY").or(set("WAYLAND_DISPLAY")).map(|_| "xdg-open".into())?,
    };
    let mut words = shlex::split(&line).unwrap_or_else(|| vec![line]).into_iter();
    let mut command = Command::new(words.next()?);
    command.args(words);
    Some(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_one_that_a_browser_can_open() {
        let link = |bound: &str, workspace: &str| {
            link_to(bound.parse().unwrap(), &workspace.parse().unwrap(), "t").unwrap()
        };
        assert_eq!(link("0.0.0.0:7770", "default"), "http://127.0.0.1:7770/#token=t");
        assert_eq!(link("[::]:7770", "a&b"), "http://[::1]:7770/?workspace=a%26b#token=t");
    }
}
