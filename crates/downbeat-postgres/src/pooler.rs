//! Notices a pooler that lends a server's session for only one transaction at a time.
//!
//! Through such a pooler a node's lock, its `LISTEN` and its settings would pass to other clients.

use downbeat_domain::{ErrorCode, Result};

use crate::Address;
use crate::connection::Connection;

const SESSION: &str = "SELECT pg_backend_pid() || ' ' || pg_postmaster_start_time()";

/// Refuses `address` if `own`, which is connected to it, has no session to itself.
///
/// A second client opens a transaction. A pooler gives it the idle session of the first, or else
/// gives the first another one next.
pub(crate) fn check(own: &mut Connection, address: &Address) -> Result<()> {
    let mut other = Connection::new(address.clone())?;
    other.connect()?;
    let first = own.first_value(SESSION)?;
    let is_shared = other.first_value(&format!("BEGIN; {SESSION}"))? == first
        || own.first_value(SESSION)? != first;
    other.run("ROLLBACK")?;
    other.disconnect();
    if is_shared {
        return Err(ErrorCode::InvalidArgument.because(
            "it is behind a pooler in transaction mode; connect directly, or in session mode",
        ));
    }
    Ok(())
}
