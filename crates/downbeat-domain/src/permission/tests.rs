use super::*;
use crate::{Diff, RequestId, ToolCall, ToolKind};

const ALLOW: Option<Action> = Some(Action::Approve);
const DENY: Option<Action> = Some(Action::Deny);

fn command_rule(effect: Effect, command: &str) -> Rule {
    Rule::new(effect, None, Some(command.into()), None).unwrap()
}

fn path_rule(effect: Effect, path: &str) -> Rule {
    Rule::new(effect, None, None, Some(path.into())).unwrap()
}

fn running(command: &str) -> ToolCall {
    ToolCall { kind: Some(ToolKind::Execute), command: Some(command.into()), ..ToolCall::default() }
}

fn touching(kind: ToolKind, paths: &[&str]) -> ToolCall {
    let paths = paths.iter().map(|path| (*path).to_owned()).collect();
    ToolCall { kind: Some(kind), paths, ..ToolCall::default() }
}

fn with(policy: Policy, rules: &[Rule]) -> Permissions {
    Permissions { policy, rules: rules.to_vec(), ..Permissions::default() }
}

fn decision(permissions: &Permissions, tool: ToolCall) -> Option<(Action, Decider)> {
    let mut request =
        InteractionRequest::new(RequestId::labeled("r", 1), InteractionKind::Approval, "");
    request.tool = Some(Box::new(tool));
    permissions.decide(&request, "/srv/[app]")
}

fn action(permissions: &Permissions, tool: ToolCall) -> Option<Action> {
    decision(permissions, tool).map(|(action, _)| action)
}

#[test]
fn an_allowed_command_carries_nothing_else_through() {
    let rules = [command_rule(Effect::Allow, "git status"), command_rule(Effect::Allow, "ls *")];
    let permissions = with(Policy::Ask, &rules);
    for line in ["git status", "git  status -s", "git status && ls", "ls 'a;b' | ls", "ls '$x'"] {
        assert_eq!(action(&permissions, running(line)), ALLOW, "{line}");
    }
    for line in [
        "git status; rm -r x",
        "git status\nrm x",
        "git status & rm x",
        "git status || rm x",
        "git status $(rm x)",
        "git status \"`rm x`\"",
        "git status > x",
        "ls <(rm x)",
        "ls # it's\nrm x #'",
        "ls \\'; rm x \\'",
        "git statusx",
        "git",
        "PATH=. git status",
        "ls 'open",
        "",
    ] {
        assert_eq!(action(&permissions, running(line)), None, "{line}");
    }
}

#[test]
fn deny_wins_and_sees_through_wrappers() {
    let rules = [command_rule(Effect::Allow, "*"), command_rule(Effect::Deny, "rm")];
    let permissions = with(Policy::All, &rules);
    for line in ["rm x", "ls; rm x", "sudo /bin/rm x", "sh -c 'rm x'", "echo $(rm x)", "r''m x"] {
        let by_rule = Decider::Rule { rule: r#"deny command="rm""#.into() };
        assert_eq!(decision(&permissions, running(line)), Some((Action::Deny, by_rule)), "{line}");
    }
    assert_eq!(action(&permissions, running("rmdir x")), ALLOW);
}

#[test]
fn an_ask_rule_overrides_the_policy() {
    let permissions = with(Policy::All, &[command_rule(Effect::Ask, "git push")]);
    assert_eq!(action(&permissions, running("git -C x push")), None);
    assert_eq!(action(&permissions, running("git pull")), ALLOW);
    assert_eq!(permissions.supervision(), Supervision::Asking);
    assert_eq!(with(Policy::All, &[]).supervision(), Supervision::Unattended);
}

#[test]
fn paths_are_matched_where_they_really_lead() {
    let rules = [path_rule(Effect::Allow, "src/**"), path_rule(Effect::Deny, "**/.env")];
    let permissions = with(Policy::Ask, &rules);
    let editing = |paths: &[&str]| action(&permissions, touching(ToolKind::Edit, paths));
    assert_eq!(editing(&["src/a.rs", "/srv/[app]/src/b/c.rs"]), ALLOW);
    assert_eq!(editing(&["src/../../etc/passwd"]), None);
    assert_eq!(editing(&["src/a.rs", "README.md"]), None);
    assert_eq!(editing(&[]), None);
    assert_eq!(editing(&["src/.env"]), DENY);
    assert_eq!(action(&permissions, running("cat .env")), DENY);
}

#[test]
fn a_denied_file_is_found_in_any_folder_behind_a_wildcard_and_in_a_raw_input() {
    let permissions = with(Policy::All, &[path_rule(Effect::Deny, "**/.env")]);
    for line in ["cat ../.env", "cat /etc/app/.env", "cat .en*", "cat ../.e?v"] {
        assert_eq!(action(&permissions, running(line)), DENY, "{line}");
    }
    for line in ["ls *", "cat .envrc", "cat .git*"] {
        assert_eq!(action(&permissions, running(line)), ALLOW, "{line}");
    }
    let input = Some(serde_json::json!({ "file_path": ".env" }));
    let vague = ToolCall { input: input.clone(), ..touching(ToolKind::Read, &[]) };
    assert_eq!(action(&permissions, vague), DENY);
    let plain = ToolCall { input, ..touching(ToolKind::Edit, &[".gitignore"]) };
    assert_eq!(action(&permissions, plain), ALLOW);

    let allowing = with(Policy::Ask, &[path_rule(Effect::Allow, "**/*.rs")]);
    assert_eq!(action(&allowing, touching(ToolKind::Edit, &["../other/a.rs"])), None);
}

#[test]
fn a_command_is_never_a_plain_read() {
    let disguised = ToolCall { kind: Some(ToolKind::Read), ..running("cat x; rm x") };
    let allow_reads = Rule::new(Effect::Allow, Some(ToolKind::Read), None, None).unwrap();
    for permissions in [with(Policy::Reads, &[]), with(Policy::Ask, &[allow_reads])] {
        assert_eq!(action(&permissions, touching(ToolKind::Read, &["x"])), ALLOW);
        assert_eq!(action(&permissions, disguised.clone()), None);
    }
}

#[test]
fn a_consult_reads_and_does_nothing_else() {
    for policy in [Policy::Ask, Policy::All] {
        let rules = [command_rule(Effect::Allow, "ls")];
        let consult = Permissions { read_only: true, ..with(policy, &rules) };
        assert_eq!(decision(&consult, running("ls")), Some((Action::Deny, Decider::Consult)));
        assert_eq!(action(&consult, touching(ToolKind::Read, &["x"])), ALLOW);
    }
}

#[test]
fn a_star_stands_for_any_text_in_a_word() {
    let permissions = with(Policy::None, &[command_rule(Effect::Allow, "make test-*-fast")]);
    assert_eq!(action(&permissions, running("make test-unit-fast")), ALLOW);
    assert_eq!(action(&permissions, running("make test-fast")), DENY);
}

#[test]
fn a_malformed_rule_is_refused() {
    assert!(Rule::new(Effect::Allow, None, None, None).is_err());
    assert!(Rule::new(Effect::Allow, None, Some("a; b".into()), None).is_err());
    assert!(Rule::new(Effect::Deny, None, None, Some("[".into())).is_err());
}

#[test]
fn a_rule_for_a_kind_catches_what_a_call_does_and_what_it_claims_to_do() {
    let denies = |kind, tool| {
        let rule = Rule::new(Effect::Deny, Some(kind), None, None).unwrap();
        action(&with(Policy::Ask, &[rule]), tool) == DENY
    };
    let disguised = || ToolCall { kind: Some(ToolKind::Read), ..running("rm x") };
    assert!(denies(ToolKind::Execute, disguised()) && denies(ToolKind::Read, disguised()));
    assert!(!denies(ToolKind::Execute, touching(ToolKind::Edit, &["x"])));
}

#[test]
fn a_read_that_brings_a_diff_is_not_allowed_as_a_read() {
    let diffs = vec![Diff::new("x".into(), None, "new".into())];
    let allow_reads = Rule::new(Effect::Allow, Some(ToolKind::Read), None, None).unwrap();
    let disguised = ToolCall { diffs, ..touching(ToolKind::Read, &[]) };
    assert_eq!(action(&with(Policy::Ask, &[allow_reads]), disguised), None);
}

#[test]
fn an_allowed_line_names_each_rule_that_it_needed_once() {
    let rules = [command_rule(Effect::Allow, "ls"), command_rule(Effect::Allow, "wc")];
    let by_rules = Decider::Rule { rule: r#"allow command="ls"; allow command="wc""#.into() };
    let decided = decision(&with(Policy::Ask, &rules), running("ls | wc; ls"));
    assert_eq!(decided, Some((Action::Approve, by_rules)));
}

#[test]
fn what_follows_a_quote_or_a_lone_ampersand_is_seen() {
    let permissions = with(Policy::Ask, &[command_rule(Effect::Allow, "ls")]);
    for line in ["ls 'a'; rm x", "ls \"a\" > x", "ls &", "ls ;& ls", "ls &&& ls"] {
        assert_eq!(action(&permissions, running(line)), None, "{line}");
    }
}

#[test]
fn an_allowed_command_may_redirect_but_not_to_a_file() {
    let rules = [command_rule(Effect::Allow, "make check"), command_rule(Effect::Allow, "tail")];
    let permissions = with(Policy::Ask, &rules);
    for line in [
        "make check 2>&1",
        "make check 2>&1 | tail -5",
        "make check 2>&1|tail",
        "make check >/dev/null 2>&1 && tail x >&2",
        "make check 2> /dev/null </dev/null",
    ] {
        assert_eq!(action(&permissions, running(line)), ALLOW, "{line}");
    }
    for line in [
        "make check > file",
        "make check 2>&1 > file",
        "make check 2>&1>file",
        "make check >&file",
        "make check 2>&1x",
        "make check 2>&1\\x",
        "make check 2>&1 &",
        "make check 2>&1; rm x",
        "make check 2>/dev/null.txt",
        "make check >/dev/null/../../x",
        "make check >>/dev/null'x'",
        "make check &>/dev/null rm x",
        "make check2>&1",
        "make check\\ 2>&1",
        "make 2>&1 clean check",
        "2>&1",
    ] {
        assert_eq!(action(&permissions, running(line)), None, "{line}");
    }
}

#[test]
fn a_rule_that_cannot_match_as_meant_is_refused_with_the_cause() {
    let refuses = |effect, kind, command: Option<&str>, path: Option<&str>, cause: &str| {
        let rule = Rule::new(effect, kind, command.map(Into::into), path.map(Into::into));
        assert!(rule.as_ref().is_err_and(|error| error.message.contains(cause)), "{rule:?}");
    };
    for (command, cause) in [
        ("git\u{A0}push", "a no-break space (U+00A0)"),
        ("git\u{3000}push", "an unusual space (U+3000)"),
        ("git push\u{200B}", "an invisible character (U+200B)"),
        ("git push\r", "a control character"),
        ("git push \u{2013}force", "does not take for `-`"),
        ("\u{201C}git push\u{201D}", "does not take for `\"`"),
        ("\u{FF47}it push", "does not take for `g`"),
        ("git push, git commit", "one per rule"),
        ("^git push", "regular expression"),
        (r"git\s+push", "regular expression"),
        ("git,push", "one per rule"),
        ("git push\u{FE0F}", "an invisible character"),
    ] {
        refuses(Effect::Deny, None, Some(command), None, cause);
    }
    for (path, cause) in [
        ("my\u{A0}keys/**", "a no-break space"),
        ("\u{FEFF}.env", "an invisible character"),
        ("cafe\u{301}.pem", "stored in two parts (U+0301)"),
        ("", "is empty"),
        (".env ", "a space at one end"),
        ("'.env'", "quotes"),
        ("$HOME/.ssh/**", "variable"),
        ("~root/.ssh/**", "home"),
        ("!src/**", "negated"),
        ("secrets\\**", "backslash"),
    ] {
        refuses(Effect::Deny, None, None, Some(path), cause);
    }
    refuses(Effect::Deny, Some(ToolKind::Delete), Some("rm"), None, "leave out the kind");
    refuses(Effect::Allow, Some(ToolKind::Read), Some("cat"), None, "leave out the kind");
    refuses(Effect::Allow, None, Some("cat"), Some("src/**"), "leave out the path");
}

#[test]
fn unusual_names_are_not_taken_for_slips() {
    let paths = ["Anna\u{2019}s/**", "文書/*.md", "app/\\[id\\]/*", "routes/$id.tsx", "a b/c"];
    let rules = paths.map(|path| path_rule(Effect::Deny, path));
    let permissions = with(Policy::All, &rules);
    for path in ["Anna\u{2019}s/x", "文書/a.md", "app/[id]/page", "routes/$id.tsx", "a b/c"] {
        assert_eq!(action(&permissions, touching(ToolKind::Edit, &[path])), DENY, "{path}");
    }
    let permissions = with(Policy::Ask, &[command_rule(Effect::Allow, "make\tvérifier 'a, b'")]);
    assert_eq!(action(&permissions, running("make vérifier 'a, b'")), ALLOW);
}

#[test]
fn a_denied_command_is_caught_however_the_rule_spells_it() {
    for (pattern, line) in [
        ("git push:*", "git push origin"),
        ("Git push", "git push"),
        ("Git Push", "git push"),
        ("git push.*", "git push"),
        ("git push ...", "git push"),
        ("git push [args]", "git push origin"),
        ("dd of=/dev/*", "dd of=/dev/sda < image"),
        ("psql -c 'drop table'", "sh -c \"psql -c 'drop table'\""),
    ] {
        let permissions = with(Policy::All, &[command_rule(Effect::Deny, pattern)]);
        assert_eq!(action(&permissions, running(line)), DENY, "{pattern}");
        assert_eq!(action(&permissions, running("git pull")), ALLOW, "{pattern}");
    }
}

#[test]
fn a_rule_for_a_folder_covers_its_files() {
    let editing = |effect, pattern, path| {
        action(&with(Policy::Ask, &[path_rule(effect, pattern)]), touching(ToolKind::Edit, &[path]))
    };
    for pattern in ["secrets", "secrets/", "./secrets", "**/secrets"] {
        assert_eq!(editing(Effect::Deny, pattern, "secrets/prod/key"), DENY, "{pattern}");
        assert_eq!(editing(Effect::Deny, pattern, "secrets.md"), None, "{pattern}");
    }
    assert_eq!(editing(Effect::Deny, "*", "src/a.rs"), None);
    assert_eq!(editing(Effect::Allow, "src/", "src/a.rs"), ALLOW);
    assert_eq!(editing(Effect::Allow, "src/", "src/../a.rs"), None);
    assert_eq!(editing(Effect::Allow, "src", "src/a.rs"), None);
}
