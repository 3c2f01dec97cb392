//! A TCP relay between proxies and Chancery, as a load balancer would be.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// Stops when dropped.
pub struct Relay {
    pub address: SocketAddr,
    target: watch::Sender<Option<SocketAddr>>,
}

impl Relay {
    pub async fn start(address: SocketAddr, target: SocketAddr) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let (target, mut targets) = watch::channel(Some(target));
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Ok((client, _)) = listener.accept() => drop(tokio::spawn(carry(client, targets.clone()))),
                    changed = targets.changed() => if changed.is_err() { return },
                }
            }
        });
        Self { address, target }
    }

    /// Cuts every connection, and sends new ones to `target` or, without one, closes them.
    pub fn switch(&self, target: Option<SocketAddr>) {
        self.target.send_replace(target);
    }

    /// Sends new connections to `target`, and leaves the open ones where they are.
    pub fn steer(&self, target: SocketAddr) {
        self.target.send_if_modified(|current| {
            *current = Some(target);
            false
        });
    }
}

async fn carry(mut client: TcpStream, mut targets: watch::Receiver<Option<SocketAddr>>) -> std::io::Result<()> {
    let Some(target) = *targets.borrow_and_update() else { return Ok(()) };
    let mut server = TcpStream::connect(target).await?;
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
        _ = targets.changed() => {}
    }
    Ok(())
}
