//! This module creates the TCP sockets under measurement, and reads the kernel's statistics about them.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use socket2::{Domain, Socket, Type};

/// Returns a non-blocking TCP socket of the address's family, with the options that every sample uses.
pub fn new_socket(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    // A linger time of zero makes `close` send an RST. A graceful close would go on sending packets into the
    // lane's next sample.
    socket.set_linger(Some(Duration::ZERO))?;
    // Nagle's algorithm is turned off, because it and a delayed ACK can wait for each other for 40 ms.
    socket.set_tcp_nodelay(true)?;
    Ok(socket)
}

/// Returns a listening socket, whose connections inherit the options that `new_socket` sets.
pub fn listen(address: SocketAddr) -> io::Result<Socket> {
    let listener = new_socket(address)?;
    listener.set_reuse_address(true)?;
    listener.bind(&address.into())?;
    // The backlog has room to spare, or the kernel would answer a retransmitted SYN with a SYN cookie.
    listener.listen(8)?;
    Ok(listener)
}

/// Returns the name of the socket's congestion control algorithm, such as `cubic`.
pub fn congestion_control(socket: &Socket) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&socket.tcp_congestion()?).trim_end_matches('\0').to_owned())
}

/// Returns how many data segments the socket has sent and how many it has received. Data that is still
/// waiting for room in a window counts as sent.
pub fn data_segment_counts(socket: &Socket) -> io::Result<(u32, u32)> {
    let info = read_tcp_info(socket)?;
    let unsent_segments = info.tcpi_notsent_bytes.div_ceil(info.tcpi_snd_mss.max(1));
    Ok((info.tcpi_data_segs_out + unsent_segments, info.tcpi_data_segs_in))
}

pub fn local_address(socket: &Socket) -> io::Result<SocketAddr> {
    socket.local_addr()?.as_socket().ok_or_else(|| io::Error::other("not an IP address"))
}

/// Makes `poll` report the socket as readable only once it holds this many bytes, or has closed.
#[allow(unsafe_code, reason = "neither nix nor socket2 wraps SO_RCVLOWAT")]
pub fn set_receive_low_water(socket: &Socket, bytes: usize) -> io::Result<()> {
    let bytes = bytes as libc::c_int;
    let (fd, value, size) = (socket.as_raw_fd(), (&raw const bytes).cast(), size_of_val(&bytes) as u32);
    // SAFETY: setsockopt(2) reads `size` bytes at `value`, which points to a live integer of that size.
    Ok(Errno::result(unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, size) })
        .map(drop)?)
}

#[allow(unsafe_code, reason = "neither nix nor socket2 wraps TCP_INFO")]
pub fn read_tcp_info(socket: &Socket) -> io::Result<libc::tcp_info> {
    // SAFETY: `tcp_info` holds only integers, so all zeros are a valid value.
    let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
    let mut size = size_of_val(&info) as libc::socklen_t;
    let (fd, out) = (socket.as_raw_fd(), (&raw mut info).cast());
    // SAFETY: getsockopt(2) writes at most `size` bytes, which is the size of `info`.
    Errno::result(unsafe { libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, out, &mut size) })?;
    Ok(info)
}
