//! The key that ties a relay to one session. It is derived, so it needs no storing.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use downbeat_domain::SessionKey;
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha512};
use subtle::ConstantTimeEq;

/// The key for [`relay_tools`](crate::relay_tools) that reaches what lies below `session`, on the
/// server that has `token`. The token cannot be worked out from it.
pub fn tools_key(token: &str, session: &SessionKey) -> String {
    let [workspace, id] =
        [session.workspace.as_str(), session.id.as_str()].map(|s| BASE64.encode(s));
    // A digest of this size is one block of the MAC, which is the key size that cannot fail.
    let mac = Hmac::<sha2::Sha256>::new(&Sha512::digest(token));
    let seal = mac.chain_update(format!("{workspace}.{id}")).finalize().into_bytes();
    format!("{workspace}.{id}.{}", BASE64.encode(seal))
}

/// The same for [`relay_tools_to`](crate::relay_tools_to), from a sandbox.
///
/// It is another key, because a sandbox may see the usual one on the command line of an agent.
pub fn sandbox_tools_key(token: &str, session: &SessionKey) -> String {
    tools_key(&sandbox_token(token), session)
}

pub(super) fn sandbox_token(token: &str) -> String {
    format!("sandbox {token}")
}

/// The session that `key` was made for, if it was made with `token`.
pub(super) fn holder(token: &str, key: &str) -> Option<SessionKey> {
    let mut names = key.split('.').map(|part| String::from_utf8(BASE64.decode(part).ok()?).ok());
    let session = SessionKey::new(&names.next()??.parse().ok()?, &names.next()??.parse().ok()?);
    bool::from(tools_key(token, &session).as_bytes().ct_eq(key.as_bytes())).then_some(session)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_holds_for_its_own_session_and_token_only() {
        let session = |id: &str| SessionKey::new(&"a.b".parse().unwrap(), &id.parse().unwrap());
        let (mine, theirs) = (tools_key("t", &session("me")), tools_key("t", &session("you")));
        assert_eq!(holder("t", &mine), Some(session("me")));
        assert_eq!(holder("other", &mine), None);

        let (their_names, my_seal) =
            (theirs.rsplit_once('.').unwrap().0, mine.rsplit_once('.').unwrap().1);
        assert_eq!(holder("t", &format!("{their_names}.{my_seal}")), None);
        assert_eq!(holder("t", ""), None);
    }
}
