//! A client whose schedule has a slot each second, and who counts its runs.

use std::sync::atomic::Ordering;
use std::thread::sleep;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Client, POLL_INTERVAL};
use crate::items;
use crate::rig::Request;

pub fn keep_a_schedule(mut user: Client) -> Result<()> {
    let turn = json!({ "prompt": "[[say tick]]", "cwd": user.load.rig.project("ticks")? });
    let body = json!({ "name": "tick", "every": "1s", "session": "ticks", "turn": turn });
    user.send_expecting_success(
        &Request::post("schedules", &body).header("Idempotency-Key", "add"),
    )?;

    let mut runs = 0;
    while runs == 0 || !user.load.is_winding_down.load(Ordering::Relaxed) {
        sleep(POLL_INTERVAL * 10);
        let before = runs;
        let (_, session) = user.send_with_retries(&Request::get("sessions/ticks"))?;
        let schedule = user.send_expecting_success(&Request::get("schedules/tick"))?;
        runs = schedule["runs"].as_u64().unwrap_or_default();

        let own = items(&session["turns"]).iter().filter(|turn| turn["origin"] == "schedule");
        let (turns, open) = own.fold((0, 0), |(turns, open), turn| {
            (turns + 1, open + u32::from(turn["phase"] != "settled"))
        });
        // One more may be stored already, and not be counted yet.
        ensure!((before..=runs + 1).contains(&turns), "{schedule} has {turns} turns");
        ensure!(open <= 1, "{open} runs of {schedule} are at work at once");
    }
    user.send_expecting_success(
        &Request::delete("schedules/tick").header("Idempotency-Key", "rm"),
    )?;
    Ok(())
}
