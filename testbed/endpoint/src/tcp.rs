//! The TCP sockets under measurement: their options, and what the kernel tells about them.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use socket2::{Domain, Socket, Type};

pub fn socket(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    // Closing resets the connection. A graceful close would go on sending into the lane's next sample.
    socket.set_linger(Some(Duration::ZERO))?;
    // Nagle's algorithm and a delayed ACK can wait for each other for 40 ms.
    socket.set_tcp_nodelay(true)?;
    Ok(socket)
}

/// A listener whose connections inherit the options of `socket`.
pub fn listen(address: SocketAddr) -> io::Result<Socket> {
    let listener = socket(address)?;
    listener.set_reuse_address(true)?;
    listener.bind(&address.into())?;
    // With no room to spare, the kernel would answer a repeated SYN with a cookie.
    listener.listen(8)?;
    Ok(listener)
}

pub fn congestion_control(socket: &Socket) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&socket.tcp_congestion()?).trim_end_matches('\0').to_owned())
}

/// Segments sent again so far, SYNs and SYN-ACKs included.
pub fn retransmits(socket: &Socket) -> io::Result<u32> {
    Ok(info(socket)?.tcpi_total_retrans)
}

/// Segments with data so far: sent or waiting for the window, and received.
pub fn segments(socket: &Socket) -> io::Result<(u32, u32)> {
    let info = info(socket)?;
    let waiting = info.tcpi_notsent_bytes.div_ceil(info.tcpi_snd_mss.max(1));
    Ok((info.tcpi_data_segs_out + waiting, info.tcpi_data_segs_in))
}

/// What has been written, and has not left yet.
pub fn unsent_bytes(socket: &Socket) -> io::Result<u32> {
    Ok(info(socket)?.tcpi_notsent_bytes)
}

pub fn port(socket: &Socket) -> io::Result<u16> {
    Ok(socket.local_addr()?.as_socket().map_or(0, |address| address.port()))
}

/// The window that a socket offers, if it has received nothing yet.
pub fn first_window_bytes(socket: &Socket) -> io::Result<u32> {
    Ok(info(socket)?.tcpi_rcv_ssthresh)
}

#[allow(unsafe_code, reason = "neither nix nor socket2 wraps TCP_INFO")]
fn info(socket: &Socket) -> io::Result<libc::tcp_info> {
    // SAFETY: the struct holds only integers.
    let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
    let mut size = size_of_val(&info) as libc::socklen_t;
    let (fd, out) = (socket.as_raw_fd(), (&raw mut info).cast());
    // SAFETY: `info` is writable for `size` bytes.
    Errno::result(unsafe { libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, out, &mut size) })?;
    Ok(info)
}
