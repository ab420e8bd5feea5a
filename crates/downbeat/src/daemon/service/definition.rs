//! The text of a systemd unit and of a launchd agent.

use std::fmt::Write;

use anyhow::Result;

use crate::exit::Refusal;

pub const LAUNCHD_LABEL: &str = "downbeat.daemon";

/// What a service manager is to run.
pub struct Definition {
    /// A line of comment, by which the file is known as this home's.
    pub mark: String,
    pub command: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// A file of the user's with more variables, which only systemd reads.
    pub environment_file: String,
    /// Where launchd is to put the daemon's stderr. systemd has its journal.
    pub log_file: String,
}

impl Definition {
    pub fn systemd_unit(&self) -> Result<String> {
        self.check()?;
        let mut words = self.command.iter().map(|word| quoted(word));
        // Variables are expanded in the arguments, but not in the program's path.
        let program = words.next().unwrap_or_default();
        let arguments: String = words.map(|word| format!(" {}", word.replace('$', "$$"))).collect();
        let mut environment = String::new();
        for (name, value) in &self.environment {
            writeln!(environment, "Environment={}", quoted(&format!("{name}={value}")))?;
        }
        let (mark, file) = (&self.mark, self.environment_file.replace('%', "%%"));
        Ok(format!(
            "\
# {mark}
[Unit]
Description=Downbeat, a durable host for coding agents
StartLimitIntervalSec=0

[Service]
ExecStart={program}{arguments}
{environment}EnvironmentFile=-{file}
Restart=always
RestartSec=2
# Agents must outlive the daemon.
KillMode=process

[Install]
WantedBy=default.target
"
        ))
    }

    pub fn launchd_agent(&self) -> Result<String> {
        self.check()?;
        let mut command = String::new();
        for word in &self.command {
            writeln!(command, "    <string>{}</string>", xml(word))?;
        }
        let mut environment = String::new();
        for (name, value) in &self.environment {
            writeln!(environment, "    <key>{}</key><string>{}</string>", xml(name), xml(value))?;
        }
        let (mark, log) = (&self.mark, xml(&self.log_file));
        Ok(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {mark} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LAUNCHD_LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{command}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>StandardErrorPath</key><string>{log}</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
        ))
    }

    /// Refuses a control character, which could start a line of its own.
    fn check(&self) -> Result<()> {
        let paths = self.command.iter().chain([&self.environment_file, &self.log_file]);
        let variables = self.environment.iter().map(|(name, value)| (name.as_str(), value));
        let mut all = paths.map(|path| ("a path", path)).chain(variables);
        match all.find(|(_, text)| text.contains(char::is_control)) {
            Some((what, _)) => {
                let message = format!("{what} has a control character, so no service can hold it");
                Err(Refusal::invalid(message).into())
            }
            None => Ok(()),
        }
    }
}

/// `word` as one word of a unit file, with no specifier in it.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "/-_.:=".contains(it));
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%");
    if is_plain { escaped } else { format!("\"{escaped}\"") }
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_path(path: &str) -> Definition {
        Definition {
            mark: "mark".into(),
            command: vec!["/my bin/downbeat".into(), "serve".into(), "$A%h".into()],
            environment: vec![("PATH".into(), path.into())],
            environment_file: "/100%/service.env".into(),
            log_file: "/log".into(),
        }
    }

    #[test]
    fn a_users_text_stays_text_in_both_formats() {
        let definition = with_path(r#"/a "b"\:</string>&%u"#);
        let unit = definition.systemd_unit().unwrap();
        for line in [
            r#"ExecStart="/my bin/downbeat" serve "$$A%%h""#,
            r#"Environment="PATH=/a \"b\"\\:</string>&%%u""#,
            "EnvironmentFile=-/100%%/service.env",
        ] {
            assert!(unit.lines().any(|it| it == line), "{line} in {unit}");
        }
        let agent = definition.launchd_agent().unwrap();
        assert!(agent.contains(r#"<string>/a "b"\:&lt;/string&gt;&amp;%u</string>"#), "{agent}");
    }

    #[test]
    fn a_line_break_is_refused() {
        let definition = with_path("/bin\nExecStartPre=/bin/false");
        assert!(definition.systemd_unit().is_err() && definition.launchd_agent().is_err());
    }
}
