//! Modes and models.

use downbeat_domain::{AgentSettings, FailureCode, Supervision};
use downbeat_ports::{RuntimeController, RuntimeResult};
use scripted_agent::Entry;

use crate::rig::{Rig, assert_failure, refusal};

tests! {
    BOTH: [
        a_setting_is_sent_only_when_it_differs,
        an_unknown_setting_is_refused_with_the_choices,
        read_only_supervision_overrides_the_chosen_mode,
        a_mode_that_the_agent_left_is_set_again,
    ],
}

async fn configure(rig: &Rig, mode: &str, model: &str, how: Supervision) -> RuntimeResult<()> {
    let chosen = |value: &str| (!value.is_empty()).then(|| value.to_owned());
    let mut settings = AgentSettings::default();
    (settings.mode, settings.model, settings.supervision) = (chosen(mode), chosen(model), how);
    rig.runtime.configure(&rig.id, settings).await
}

async fn a_setting_is_sent_only_when_it_differs(rig: &mut Rig) {
    for (style, sets) in [("methods", 2), ("options", 4)] {
        rig.next_runtime().await;
        rig.start(&["--settings", style]).await;
        configure(rig, "", "", Supervision::Asking).await.unwrap();
        let set = || configure(rig, "auto", "large", Supervision::Asking);
        assert_eq!(tokio::join!(set(), set()), (Ok(()), Ok(())));

        assert_eq!(rig.reply_to("[[settings]]").await, "mode=auto model=large");
        let sent = rig.log.entries().into_iter().filter(|e| matches!(e, Entry::Set { .. }));
        assert_eq!(sent.count(), sets);
    }
}

async fn an_unknown_setting_is_refused_with_the_choices(rig: &mut Rig) {
    rig.start(&[]).await;
    let mode = refusal(configure(rig, "turbo", "large", Supervision::Asking).await);
    assert_failure(&mode, FailureCode::InvalidSetting, &["turbo", "default, auto"]);
    let model = refusal(configure(rig, "auto", "huge", Supervision::Asking).await);
    assert_failure(&model, FailureCode::InvalidSetting, &["huge", "small, large"]);
    assert_eq!(rig.reply_to("[[settings]]").await, "mode=default model=small");
}

async fn read_only_supervision_overrides_the_chosen_mode(rig: &mut Rig) {
    rig.start(&[]).await;
    configure(rig, "auto", "", Supervision::ReadOnly).await.unwrap();
    assert_eq!(rig.reply_to("[[settings]]").await, "mode=read-only model=small");
}

async fn a_mode_that_the_agent_left_is_set_again(rig: &mut Rig) {
    rig.start(&[]).await;
    configure(rig, "plan", "", Supervision::Asking).await.unwrap();
    rig.run("[[mode auto]]").await;
    for (chosen, expected) in [("plan", "mode=plan"), ("", "mode=default")] {
        configure(rig, chosen, "", Supervision::Asking).await.unwrap();
        assert_eq!(rig.reply_to("[[settings]]").await, format!("{expected} model=small"));
    }
}
