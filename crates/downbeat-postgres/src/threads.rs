//! The threads that own connections.

use std::thread::{self, JoinHandle};

use downbeat_domain::Result;
use downbeat_ports::adapter::unavailable;

use crate::Address;
use crate::connection::Connection;

/// Threads that are waited for when this is dropped. Whatever ends them must be dropped first.
#[derive(Default)]
pub(crate) struct Threads(Vec<JoinHandle<()>>);

impl Threads {
    pub(crate) fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.0.push(thread::Builder::new().name(name.to_owned()).spawn(work).map_err(unavailable)?);
        Ok(())
    }

    /// Runs `work` on `count` threads, each with a connection that is made when first needed.
    pub(crate) fn spawn_with_connections(
        &mut self,
        name: &str,
        count: usize,
        address: &Address,
        work: impl Fn(Connection) + Clone + Send + 'static,
    ) -> Result<()> {
        (0..count).try_for_each(|_| {
            let connection = Connection::new(address.clone())?;
            let work = work.clone();
            self.spawn(name, move || work(connection))
        })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A job may own the last reference to the store. Its thread then ends by itself.
        let others = self.0.drain(..).filter(|it| it.thread().id() != thread::current().id());
        if others.map(JoinHandle::join).filter(Result::is_err).count() > 0 {
            tracing::error!("a thread of the store panicked");
        }
    }
}
