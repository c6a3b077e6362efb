//! This module creates the UDP sockets that carry QUIC, and tells whether one has dropped a datagram.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{setsockopt, sockopt};

/// This is a limit and not an allocation. It holds the datagrams of a second at 100 Mbit/s.
const RECEIVE_BUFFER_BYTES: usize = 16 * 1024 * 1024;

/// Returns a non-blocking socket with as large a receive buffer as this user may have.
pub fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    // Only root may exceed net.core.rmem_max. For anyone else, the second call is cut down to that.
    setsockopt(&socket, sockopt::RcvBufForce, &RECEIVE_BUFFER_BYTES)
        .or_else(|_| setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER_BYTES))?;
    Ok(socket)
}

/// Returns a client's socket. It is bound to its own lane's address alone, so that it leaves its port free
/// on other lanes, where Python may need it to close an earlier connection.
pub fn connect(server: SocketAddr) -> io::Result<UdpSocket> {
    let route = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    route.connect(server)?;
    let socket = bind(SocketAddr::new(route.local_addr()?.ip(), 0))?;
    socket.connect(server).map(|()| socket)
}

/// Returns how many datagrams the kernel has dropped because the socket's receive buffer was full.
#[allow(unsafe_code, reason = "neither nix nor socket2 wraps SO_MEMINFO")]
pub fn dropped_datagrams(socket: &UdpSocket) -> io::Result<u32> {
    let mut counters = [0_u32; libc::SK_MEMINFO_DROPS as usize + 1];
    let mut size = size_of_val(&counters) as libc::socklen_t;
    let (fd, out) = (socket.as_raw_fd(), counters.as_mut_ptr().cast());
    // SAFETY: getsockopt(2) writes at most `size` bytes, which is the size of `counters`.
    Errno::result(unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_MEMINFO, out, &mut size) })?;
    Ok(counters[libc::SK_MEMINFO_DROPS as usize])
}
