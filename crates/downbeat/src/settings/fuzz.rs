//! Any settings file is either usable, or refused with a line that it has.

use std::path::Path;

use downbeat_domain::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::Settings;
use crate::text;

fn sample() -> Value {
    json!({
        "default_agent": "mine", "cancel_grace": "10s", "cancel_limit": 5, "start_timeout": 0.5,
        "lease": "1h30m", "lease_renewal": "1m", "first_backoff": "1ms", "longest_backoff": "87000h",
        "attempt_cap": 3, "max_depth": 2, "listen": 0, "allowed_hosts": ["box.example"],
        "agents": {
            "mine": { "command": "~/agent 'a b'", "env": { "LOG": "debug" }, "profile": "codex" },
            "claude": { "command": ["agent", "--acp"] },
        },
        "permissions": [
            { "effect": "deny", "kind": "edit", "path": "~/**/{a,b}" },
            { "effect": "allow", "command": "git status *" },
        ],
        "notify": { "command": "notify", "webhook": "https://hook.example/", "on": ["turn_ended"] },
    })
}

/// TOML has no `null`, and no number as large as JSON has.
fn files() -> impl Strategy<Value = Vec<u8>> {
    let as_toml = |value| toml::to_string(&value).ok().map(String::into_bytes);
    let files = || fuzz::damaged(vec![sample()]).prop_filter_map("not TOML", as_toml);
    prop_oneof![files(), fuzz::garbled(files())]
}

fn parse(text: &str) -> Result<Settings, String> {
    Settings::parse(text, Path::new("config.toml")).map_err(|error| error.to_string())
}

#[test]
fn the_sample_is_valid() {
    parse(&toml::to_string(&sample()).unwrap()).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { max_local_rejects: u32::MAX, ..fuzz::config() })]

    #[test]
    fn a_file_is_usable_or_refused_with_its_line(file in files()) {
        let Ok(text) = text::decode(file) else { return Ok(()) };
        match parse(&text) {
            Ok(settings) => {
let timing = settings.host_config().timing;
let now = Timestamp::from_millis(1 << 41);
                prop_assert!(!timing.lease_renewal.is_zero() && timing.lease_renewal < timing.lease);
                prop_assert!(now + timing.backoff(u32::MAX) > now);
                prop_assert!(now + timing.cancel_grace + timing.cancel_limit > now);
                prop_assert!(settings.agent_names().contains(&settings.preferences().default_agent));
            }
            Err(message) => {
                let line = message.strip_prefix("config.toml, line ").and_then(|rest| rest.split_once(':'));
                let line: usize = line.unwrap().0.parse().unwrap();
                prop_assert!((1..=text::line_after(text.as_bytes())).contains(&line), "{message}");
                prop_assert!(!message.contains("__serde"), "{message}");
            }
        }
    }
}
