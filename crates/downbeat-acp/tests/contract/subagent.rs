//! An agent's own sub-agents.

use downbeat_domain::{Action, FailureCode, Outcome, TurnRef};
use downbeat_ports::CancelVerdict::Confirmed;
use downbeat_ports::RuntimeController;

use crate::process::is_alive;
use crate::rig::{Rig, cancel, refusal};

tests! {
    BOTH: [
        a_subagent_is_a_child_with_its_own_output_and_questions,
        each_task_of_one_subagent_is_a_new_child,
        a_subagent_may_outlast_a_parent_that_completes,
        a_parent_that_fails_interrupts_its_subagents,
        a_cancel_stops_the_whole_tree_children_first,
        a_subagent_can_be_canceled_alone,
        a_subagent_that_cannot_be_canceled_alone_says_so,
    ],
}

async fn first_child(rig: &mut Rig) -> TurnRef {
    rig.see(|seen| Some(seen.children().first()?.child.clone())).await
}

async fn a_subagent_is_a_child_with_its_own_output_and_questions(rig: &mut Rig) {
    rig.start(&[]).await;
    let parent = rig.send("[[subagent scout [[ask ls]]]] [[say parent]]").await;
    let (child, question) = (first_child(rig).await, rig.question(0).await);
    rig.answer(&child, &question, Action::Approve).await;
    rig.end_of(&parent).await;

    let started = rig.seen.children()[0];
    assert_eq!((&started.parent, &*started.task), (&parent, "scout"));
    assert_eq!([rig.seen.text(&child), rig.seen.text(&parent)], ["ls: yes\n", "parent"]);
    assert_eq!(rig.seen.end(&child).unwrap().outcome, Outcome::Completed);
}

async fn each_task_of_one_subagent_is_a_new_child(rig: &mut Rig) {
    rig.start(&[]).await;
    rig.run("[[subagent scout [[say 1]]]] [[subagent scout [[error lost]]]] [[say ok]]").await;
    let [first, second] = rig.seen.children()[..] else { panic!() };
    assert_ne!(first.child.session, second.child.session);
    assert_eq!(rig.seen.end(&second.child).unwrap().error.unwrap().message, "lost");
}

async fn a_subagent_may_outlast_a_parent_that_completes(rig: &mut Rig) {
    rig.start(&[]).await;
    let (_, parent) = rig.run("[[background-subagent scout [[wait go]] [[say found]]]]").await;
    let child = first_child(rig).await;
    assert_eq!((parent.outcome, rig.seen.end(&child)), (Outcome::Completed, None));
    assert_eq!(parent.error, None, "a turn that started a child is not empty");

    rig.touch("go");
    assert_eq!(rig.end_of(&child).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text(&child), "found");
}

async fn a_parent_that_fails_interrupts_its_subagents(rig: &mut Rig) {
    rig.start(&[]).await;
    rig.run("[[background-subagent scout [[hang]]]] [[error broke]]").await;
    let child = first_child(rig).await;
    assert_eq!(rig.seen.end(&child).unwrap().outcome, Outcome::Interrupted);
}

async fn a_cancel_stops_the_whole_tree_children_first(rig: &mut Rig) {
    rig.start(&[]).await;
    let root =
        rig.send("[[subagent a [[subagent b [[run echo $$ >shell; exec sleep 600]]]]]]").await;
    let shell = rig.pid_in("shell").await;
    let deepest = rig.see(|seen| Some(seen.children().get(1)?.child.clone())).await;
    let tree = [&deepest, &first_child(rig).await, &root];

    assert_eq!(rig.cancel(&tree).await, Confirmed(tree.map(TurnRef::clone).into()));
    assert!(!is_alive(shell));
    assert_eq!(Vec::from_iter(rig.seen.ends().into_iter().map(|(turn, _)| turn)), tree);
}

async fn a_subagent_can_be_canceled_alone(rig: &mut Rig) {
    rig.start(&[]).await;
    let parent = rig.send("[[subagent a [[run echo $$ >shell; exec sleep 600]]]] [[say on]]").await;
    let (shell, child) = (rig.pid_in("shell").await, first_child(rig).await);

    assert_eq!(rig.cancel(&[&child]).await, Confirmed(vec![child]));
    assert!(!is_alive(shell));
    assert_eq!(rig.end_of(&parent).await.outcome, Outcome::Completed);
}

async fn a_subagent_that_cannot_be_canceled_alone_says_so(rig: &mut Rig) {
    rig.start(&[]).await;
    let parent = rig.send("[[bound-subagent a [[wait go]]]] [[say on]]").await;
    let child = first_child(rig).await;
    let refused = refusal(rig.runtime.cancel(&rig.id, cancel(&[&child])).await);
    assert_eq!(refused.code, FailureCode::Unsupported);

    rig.touch("go");
    assert_eq!(rig.end_of(&parent).await.outcome, Outcome::Completed);
}
