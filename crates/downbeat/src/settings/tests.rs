use std::time::Duration;

use super::*;

fn parse(text: &str) -> Result<Settings, SettingsError> {
    Settings::parse(text, Path::new("config.toml"))
}

#[test]
fn no_settings_are_the_defaults() {
    let settings = parse("").unwrap();
    assert_eq!(settings.host_config(), Config::default());
    assert_eq!(settings.preferences().default_agent, "claude");
    assert!(settings.preferences().notify.on.is_empty());
}

#[test]
fn a_command_is_a_line_or_an_array() {
    for command in [r#""python3 'my agent.py'""#, r#"["python3", "my agent.py"]"#] {
        let text = format!("[agents.mine]\ncommand = {command}\nenv = {{ LOG = \"debug\" }}");
        let agent = parse(&text).unwrap().agent("mine").unwrap();
        assert_eq!(agent.command, ["python3", "my agent.py"]);
        assert_eq!(agent.environment.get("LOG"), Some("debug"));
    }
}

#[test]
fn durations_reach_the_host_and_a_short_lease_is_renewed_sooner() {
    let settings = parse("cancel_grace = 0\nidle_timeout = \"5m\"\nlease = 1.5").unwrap();
    let timing = settings.host_config().timing;
    assert_eq!(timing.cancel_grace, Duration::ZERO);
    assert_eq!(timing.idle_timeout, Duration::from_secs(300));
    assert_eq!(timing.lease_renewal, Duration::from_millis(500));
}

#[test]
fn every_error_names_its_line_and_its_key() {
    let cases = [
        ("\ncancel_grase = 1", "line 2: `cancel_grase`: there is no such setting; did you mean"),
        ("[agents.a]\ncomand = \"x\"", "line 2: `agents.a.comand`: there is no such setting"),
        ("\n\ncancel_grace = \"soon\"", "line 3: `cancel_grace`: \"soon\" is not a duration"),
        ("\ncancel_grace = 10s", "line 2: `cancel_grace`: "),
        ("[snapshots]\nmax_size = \"lots\"", "line 2: `snapshots.max_size`: write a size"),
        (
            "\nsandbox = 'workspace'",
            "line 2: `sandbox`: this is a table; write `[sandbox]` at the end of the file, \
             and `default = 'workspace'` below it",
        ),
        ("\nsnapshots = false", "line 2: `snapshots`: this is a table; write `[snapshots]`"),
        ("[agents]\nmine = 'x'", "line 2: `agents.mine`: this is a table; write `[agents.mine]`"),
        ("\nlease = 0", "line 2: `lease`"),
        ("\nlease_renewal = 60", "line 2: `lease_renewal`"),
        ("\ndefault_agent = \"cladue\"", "line 2: `default_agent`: there is no agent called"),
        ("\n[agents.mine]\nenv = {}", "line 2: `agents.mine`: it needs a `command`"),
        ("[agents.a]\ncommand = \"'x\"", "line 2: `agents.a.command`: a quote is not closed"),
        ("[agents.a]\nprofile = \"gpt\"", "line 2: `agents.a.profile`"),
        ("\nlisten = \"everywhere\"", "line 2: `listen`"),
        ("[notify]\nwebhook = \"example.org\"", "line 2: `notify.webhook`"),
        ("[[permissions]]\neffect = \"deny\"\nkind = \"exec\"", "line 3: `permissions[0].kind`"),
        ("\n[[permissions]]\neffect = \"allow\"", "line 2: `permissions[0]`: a permission rule"),
        (
            "[[permissions]]\neffect = 'deny'\ncommand = 'git\u{A0}push'",
            "line 3: `permissions[0].command`: \"git\\u{a0}push\" has a no-break space",
        ),
        ("[[permissions]]\neffect = 'deny'\npath = '.env '", "line 3: `permissions[0].path`"),
        (
            "[[permissions]]\neffect = 'deny'\ncommand = 'rm'\n\
             [[permissions]]\neffect = 'deny'\ncommand = 'rm'\nkind = 'delete'",
            "line 4: `permissions[1]`: a command has the kind",
        ),
    ];
    for (text, expected) in cases {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.starts_with(&format!("config.toml, {expected}")), "{text:?}: {message}");
    }
}
