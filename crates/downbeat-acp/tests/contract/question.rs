//! Requests for permission, and their answers.

use downbeat_domain::{Action, Diff, Disposition, InteractionKind, Outcome, Report, ToolKind};
use downbeat_ports::RuntimeController;

use crate::rig::Rig;

tests! {
    BOTH: [
        a_repeated_answer_is_sent_once,
        each_answer_reaches_the_question_that_it_names,
        a_question_shows_the_exact_command_or_diff,
        a_withdrawn_question_takes_no_answer,
        leaving_plan_mode_is_a_plan_question,
    ],
}

async fn a_repeated_answer_is_sent_once(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[ask make]]").await;
    let question = rig.question(0).await;
    let status =
        async |rig: &Rig| rig.runtime.answer_status(&rig.id, &turn, &question.request).await;
    assert_eq!(status(rig).await, Ok(None));

    for action in [Action::Approve, Action::Approve, Action::Deny] {
        assert_eq!(rig.answer(&turn, &question, action).await, Disposition::Answered);
    }
    rig.end_of(&turn).await;
    assert_eq!(status(rig).await, Ok(Some(Disposition::Answered.into())));
    rig.reply_to("next").await;
    assert_eq!(rig.log.answers(), ["make: yes"], "allow_once is picked by its kind");
}

async fn each_answer_reaches_the_question_that_it_names(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[ask a & b]]").await;
    let (a, b) = (rig.question(0).await, rig.question(1).await);
    let elsewhere = rig.answer(&crate::rig::turn(9), &a, Action::Approve).await;
    assert_eq!(elsewhere, Disposition::Superseded);

    rig.answer(&turn, &b, Action::Deny).await;
    rig.answer(&turn, &a, a.choose("always").unwrap()).await;
    rig.end_of(&turn).await;
    assert_eq!(rig.log.answers(), ["b: no", "a: always"]);
}

async fn a_question_shows_the_exact_command_or_diff(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[ask rm -r 'a b']] [[edit file old new]]").await;
    let run = rig.question(0).await;
    assert_eq!(run.kind, InteractionKind::Approval);
    assert_eq!(run.tool.as_ref().unwrap().command.as_deref(), Some("rm -r 'a b'"));

    rig.answer(&turn, &run, Action::Deny).await;
    let edit = rig.question(1).await.tool.unwrap();
    let path = rig.folder.canonicalize().unwrap().join("file").to_str().unwrap().to_owned();
    assert_eq!(edit.diffs, [Diff::new(path.clone(), Some("old".into()), "new".into())]);
    assert_eq!((edit.kind, edit.paths), (Some(ToolKind::Edit), vec![path]));
}

async fn a_withdrawn_question_takes_no_answer(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[ask-until bored make]] [[wait go]]").await;
    let question = rig.question(0).await;
    rig.touch("bored");
    rig.see(|seen| (seen.withdrawn() == 1).then_some(())).await;
    assert_eq!(rig.answer(&turn, &question, Action::Approve).await, Disposition::Superseded);

    rig.touch("go");
    rig.end_of(&turn).await;
    rig.reply_to("next").await;
    assert_eq!(rig.log.answers(), ["make: cancelled"]);
}

async fn leaving_plan_mode_is_a_plan_question(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[mode plan]] [[ask-plan do it]]").await;
    let question = rig.question(0).await;
    assert_eq!(question.kind, InteractionKind::Plan);
    rig.answer(&turn, &question, Action::Approve).await;

    assert_eq!(rig.end_of(&turn).await.outcome, Outcome::Completed);
    let modes =
        rig.seen.all(|r| if let Report::ModeChanged { mode } = r { Some(mode) } else { None });
    assert_eq!(modes, ["plan", "default"]);
}
