//! The socket on which the helper hands its owner what can only be made inside the sandbox.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};

use super::broker::Broker;
use crate::gateway::Gateway;
use crate::helper::Plan;

/// What a descriptor is for. It is sent as one byte.
#[derive(Clone, Copy)]
pub enum Descriptor {
    /// A listener in the sandbox's network namespace.
    Gateway,
    /// The listener of a seccomp filter.
    Broker,
}

pub fn send(
    owner: &std::os::unix::net::UnixStream,
    kind: Descriptor,
    descriptor: BorrowedFd<'_>,
) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut buffer);
    let descriptors = [descriptor];
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(owner, &[IoSlice::new(&[kind as u8])], &mut attached, SendFlags::empty())?;
    Ok(())
}

/// Serves what one helper sends. Its socket closes when it becomes the program.
pub async fn serve(listener: UnixListener, plan: Plan, gateway: Arc<Gateway>) -> io::Result<()> {
    let (helper, _) = listener.accept().await?;
    drop(listener);
    let mut inside = None;
    while let Some((kind, descriptor)) =
        helper.async_io(Interest::READABLE, || receive(&helper)).await?
    {
        if kind == Descriptor::Gateway as u8 {
            inside = Some(descriptor.into());
        } else {
            Broker::new(descriptor, plan.clone()).start()?;
        }
    }
    match inside {
        Some(listener) => gateway.serve(listener).await,
        None => Ok(()),
    }
}

fn receive(helper: &UnixStream) -> io::Result<Option<(u8, OwnedFd)>> {
    let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut buffer);
    let mut kind = [0];
    let into = &mut [IoSliceMut::new(&mut kind)];
    rustix::net::recvmsg(helper, into, &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    Ok(match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut all)) => all.next().map(|it| (kind[0], it)),
        _ => None,
    })
}
