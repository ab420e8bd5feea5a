//! The public client, as another program uses it.

use downbeat_api::{Client, Endpoint, Error, TurnRequest, new_request_id};
use downbeat_domain::{ErrorCode, Outcome, WorkspaceId};

use crate::harness::World;

#[tokio::test]
async fn a_client_starts_no_daemon_and_goes_on_with_the_next_one() {
    let world = World::new();
    let endpoint = Endpoint::unix(world.home.join("daemon.sock")).unwrap();
    let connect = || Client::connect(endpoint.clone(), WorkspaceId::default());
    assert!(matches!(connect().await, Err(Error::Unreachable { .. })));

    world.ok("daemon restart");
    let client = connect().await.unwrap();
    let key = new_request_id();
    let request = TurnRequest::new("[[wait go]] [[say done]]");
    let turn = client.submit(Some("api"), &key, &request).await.unwrap().turn.id;
    world.kill_daemon();
    world.ok("daemon restart");

    assert_eq!(client.submit(Some("api"), &key, &request).await.unwrap().turn.id, turn);
    let reused = client.submit(Some("api"), &key, &TurnRequest::new("other")).await;
    assert!(reused.unwrap_err().is(ErrorCode::Conflict));
    world.touch("go");
    let ended = client.wait_for_turn("api", &turn).await.unwrap();
    assert_eq!((ended.outcome, ended.text.as_str()), (Some(Outcome::Completed), "done"));
    assert_eq!(client.turn("api", &turn).await.unwrap().text, "done");
}
