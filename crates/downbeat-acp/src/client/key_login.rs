//! Logs an agent in with the key in its environment, when it refuses to work for lack of a login.
//!
//! # Invariant: a login that the user has saved is never replaced
//!
//! Codex asks for a login only when it has none. Gemini CLI also asks when its saved one fails,
//! and would delete that for the key's, so it must first show that it has none.

use serde_json::{Value, json};

use super::Client;
use super::peer::Reply;
use crate::{Profile, rpc};

impl Client {
    /// Sends a request, and once more after a login with a key if it is refused for lack of one.
    ///
    /// Returns `None` if the agent has ended.
    pub(super) async fn call_logged_in(
        &self,
        method: &str,
        params: Value,
        cwd: &str,
    ) -> Option<Reply> {
        let reply = self.call(method, params.clone()).await?;
        let profile = self.inspect(|state| state.conversation.profile);
        let key_method = profile.and_then(Profile::key_method).filter(|_| needs_login(&reply));
        let Some(key_method) = key_method else { return Some(reply) };
        if profile.is_some_and(Profile::forgets_other_logins) {
            // A new session uses the saved login, or else the key, and a restored one only the
            // former. So if one opens while the other still fails, there is a key and no login.
            let new = json!({ "cwd": cwd, "mcpServers": [] });
            if method == "session/new" || self.call("session/new", new).await?.is_err() {
                return Some(reply);
            }
            let again = self.call(method, params.clone()).await?;
            if !needs_login(&again) {
                return Some(again);
            }
        }
        match self.call("authenticate", json!({ "methodId": key_method })).await? {
            Ok(_) => self.call(method, params).await,
            Err(error) => {
                tracing::debug!(%error, "the agent has no key to log in with");
                Some(reply)
            }
        }
    }

    async fn call(&self, method: &str, params: Value) -> Option<Reply> {
        self.reply(self.update(|state| state.conversation.peer.call(method, params))).await
    }
}

fn needs_login(reply: &Reply) -> bool {
    reply.as_ref().is_err_and(|error| error.code == rpc::AUTH_REQUIRED)
}
