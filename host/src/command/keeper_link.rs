//! The host's end of a keeper.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::job::{Ready, Request, Setup};
use super::{KEEPER_JOB, channel};
use crate::system::locked;

const BACKLOG: u32 = 1024;

pub struct KeeperLink {
    socket: Mutex<UnixStream>,
    process: Mutex<Child>,
    pub ready: Ready,
    pub is_isolated: bool,
}

impl KeeperLink {
    pub fn start(setup: &Setup) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut process = crate::system::child::command(KEEPER_JOB)?
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // A signal for the host's group, such as Ctrl-C, must leave the keeper to clean up.
            .process_group(0)
            .spawn()?;
        let answer = channel::send(&socket, setup, &[]).and_then(|()| channel::receive(&socket));
        match answer.and_then(|(ready, _): (Result<Ready, String>, _)| ready.map_err(io::Error::other)) {
            Ok(ready) => {
                let is_isolated = matches!(setup, Setup::Isolated(_));
                Ok(Self { socket: Mutex::new(socket), process: Mutex::new(process), ready, is_isolated })
            }
            Err(cause) => {
                drop(socket);
                process.wait()?;
                Err(cause)
            }
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(locked(&self.process).try_wait(), Ok(None))
    }

    /// The files are the reaper's socket, the command's output, its errors and its input.
    pub fn start_reaper(&self, files: [BorrowedFd; 4]) -> io::Result<()> {
        channel::send(&locked(&self.socket), &Request::Reaper, &files)
    }

    /// A socket belongs to the network in which it was made, whichever process uses it.
    fn socket_for(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let socket = locked(&self.socket);
        channel::send(&socket, &Request::Socket { is_ipv6: address.is_ipv6() }, &[])?;
        let (failure, mut files): (Option<String>, _) = channel::receive(&socket)?;
        let made = files.pop().ok_or_else(|| io::Error::other(failure.unwrap_or_default()))?;
        let made = std::net::TcpStream::from(made);
        made.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(made))
    }

    /// Listens in the commands' network.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket_for(address)?;
        socket.set_reuseaddr(address.port() != 0)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    /// Connects in the commands' network.
    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket_for(address)?.connect(address).await
    }

    /// Waits until the keeper and all its commands are gone.
    pub fn end(&self) {
        let _ = locked(&self.socket).shutdown(std::net::Shutdown::Both);
        let mut process = locked(&self.process);
        if matches!(process.try_wait(), Ok(None)) {
            // Without Landlock's signal scope, a command can have stopped it.
            let _ = kill_process_group(Pid::from_child(&process), Signal::CONT);
            let _ = process.wait();
        }
    }
}

impl Drop for KeeperLink {
    fn drop(&mut self) {
        self.end();
    }
}
