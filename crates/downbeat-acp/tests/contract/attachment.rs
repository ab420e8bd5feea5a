//! How files reach agents that read only some types, and only so much.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use downbeat_domain::{Attachment, Encoding, FailureCode};
use downbeat_ports::{PromptCall, RuntimeController};
use scripted_agent::Entry;
use serde_json::Value;

use crate::rig::{Rig, assert_failure, prompt, refusal, turn};

tests! {
    BOTH: [a_file_that_the_agent_can_neither_take_nor_open_is_refused],
    IN_PROCESS: [
        text_in_base64_arrives_as_text,
        a_prompt_over_32_mib_is_cut_down_by_a_link_or_refused,
    ],
}

const AS_CODEX: [&str; 2] = ["--name", "codex-acp"];
const PDF: &[u8] = b"%PDF-1.4\n";

/// Writes a file, and returns it as an attachment.
fn saved(rig: &Rig, name: &str, media_type: &str, bytes: &[u8]) -> Attachment {
    let path = rig.folder.join(name).to_str().unwrap().to_owned();
    std::fs::write(&path, bytes).unwrap();
    Attachment::new(path, media_type.into(), Encoding::Base64, BASE64_STANDARD.encode(bytes))
}

fn prompt_with(number: u32, files: Vec<Attachment>) -> PromptCall {
    let mut call = prompt(&turn(number), "look");
    call.content.attachments = files;
    call
}

/// The blocks that the agent gets for the files of `call`.
async fn received(rig: &mut Rig, call: PromptCall) -> Vec<Value> {
    let turn = call.turn.clone();
    rig.runtime.prompt(&rig.id, call).await.unwrap();
    rig.end_of(&turn).await;
    let Some(Entry::Prompt { others, .. }) = rig.log.entries().pop() else { panic!() };
    others
}

async fn a_file_that_the_agent_can_neither_take_nor_open_is_refused(rig: &mut Rig) {
    rig.start(&AS_CODEX).await;
    let file = saved(rig, "paper.pdf", "application/pdf", PDF);
    let first = prompt_with(1, vec![file.clone()]);
    assert_eq!(received(rig, first.clone()).await[0]["type"], "resource_link");

    std::fs::write(&file.path, b"%PDF-1.5\n").unwrap();
    assert_eq!(rig.runtime.prompt(&rig.id, first).await, Ok(()), "a repeat is still a repeat");
    let refused = refusal(rig.runtime.prompt(&rig.id, prompt_with(2, vec![file])).await);
    assert_failure(&refused, FailureCode::Unsupported, &["paper.pdf", "not there as it was"]);
    assert_eq!(rig.log.prompts().len(), 1);
}

async fn text_in_base64_arrives_as_text(rig: &mut Rig) {
    rig.start(&AS_CODEX).await;
    let data = BASE64_STANDARD.encode("[\"é\"]");
    let file = Attachment::new("a.json".into(), "application/json".into(), Encoding::Base64, data);
    assert_eq!(received(rig, prompt_with(1, vec![file])).await[0]["resource"]["text"], "[\"é\"]");
}

async fn a_prompt_over_32_mib_is_cut_down_by_a_link_or_refused(rig: &mut Rig) {
    rig.start(&AS_CODEX).await;
    // JSON takes six bytes for each of these.
    let large = saved(rig, "large.log", "text/plain", &vec![0x1B; 6 << 20]);
    let small = saved(rig, "small.log", "text/plain", b"words");

    let blocks = received(rig, prompt_with(1, vec![large.clone(), small])).await;
    assert_eq!([&blocks[0]["type"], &blocks[1]["type"]], ["resource_link", "resource"]);

    std::fs::remove_file(&large.path).unwrap();
    let refused = refusal(rig.runtime.prompt(&rig.id, prompt_with(2, vec![large])).await);
    assert_failure(&refused, FailureCode::Unsupported, &["36.0 MiB", "at most 32"]);
    assert_eq!(rig.log.prompts().len(), 1);
}
