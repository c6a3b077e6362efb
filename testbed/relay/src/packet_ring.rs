//! This module wraps one packet socket for all interfaces of a namespace, read through a memory-mapped ring.
//!
//! packet(7) describes the ring, as `PACKET_RX_RING`. A plain socket buffer would not do: without root it is
//! capped by `net.core.rmem_max`, which on many hosts holds fewer than 200 frames.
#![allow(unsafe_code, reason = "the ring is memory shared with the kernel, and nix lacks its options")]

use std::num::NonZeroUsize;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::errno::Errno;
use nix::libc;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};

const MAX_RING_BYTES: usize = 32 << 20;
const MAX_RING_SLOTS: usize = 1 << 15;
/// Each slot of the ring has this much room for the kernel's metadata and the Ethernet header.
const SLOT_HEADROOM_BYTES: usize = 128;
/// A block of the ring must be a whole number of pages, which 64 KiB is at every page size that Linux uses.
const RING_BLOCK_BYTES: usize = 64 * 1024;
/// The kernel puts a frame's `sockaddr_ll` at this offset in its slot, after the `tpacket2_hdr`.
const SOCKADDR_OFFSET: usize = size_of::<libc::tpacket2_hdr>().next_multiple_of(libc::TPACKET_ALIGNMENT);

/// A `ReceivedFrame` is an Ethernet frame that still lies in the ring, with the index of its interface.
pub struct ReceivedFrame<'a> {
    pub interface: i32,
    /// The kernel took this timestamp from the wall clock when the frame passed the interface.
    pub unix_ns: u64,
    pub is_outgoing: bool,
    pub bytes: &'a [u8],
}

/// A `PacketRing` is an `AF_PACKET` socket with a receive ring that it shares with the kernel.
pub struct PacketRing {
    pub socket: OwnedFd,
    mapping: NonNull<u8>,
    /// The size of a slot is a power of two, so that slots fill the ring's blocks without gaps.
    slot_bytes: usize,
    ring_bytes: usize,
    drops_truncated_frames: bool,
    next_slot_offset: usize,
    overruns: u64,
}

fn set_packet_option<T>(socket: &OwnedFd, name: i32, value: &T) -> nix::Result<()> {
    let (value, size) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: setsockopt(2) reads `size` bytes at `value`, which points to a live value of that size.
    let status = unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_PACKET, name, value, size) };
    Errno::result(status).map(drop)
}

impl PacketRing {
    /// Opens a ring for whole IPv4 frames. A packet socket that is bound to one protocol receives only
    /// incoming frames, so the relay never sees the frames that it sends.
    pub fn open_for_forwarding(mtu: usize) -> nix::Result<Self> {
        Self::new(SockProtocol::EthIp, mtu, true)
    }

    /// Opens a ring that receives incoming and outgoing frames, and keeps at least `snap_bytes` of each.
    pub fn open_for_capture(snap_bytes: usize) -> nix::Result<Self> {
        Self::new(SockProtocol::EthAll, snap_bytes, false)
    }

    fn new(protocol: SockProtocol, snap_bytes: usize, drops_truncated_frames: bool) -> nix::Result<Self> {
        let slot_bytes = (snap_bytes + SLOT_HEADROOM_BYTES).next_power_of_two();
        let ring_bytes = MAX_RING_BYTES.min(slot_bytes * MAX_RING_SLOTS);
        let socket = socket(AddressFamily::Packet, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)?;
        set_packet_option(&socket, libc::PACKET_VERSION, &(libc::tpacket_versions::TPACKET_V2 as i32))?;
        set_packet_option(&socket, libc::PACKET_QDISC_BYPASS, &1)?;
        let layout = libc::tpacket_req {
            tp_block_size: RING_BLOCK_BYTES as u32,
            tp_block_nr: (ring_bytes / RING_BLOCK_BYTES) as u32,
            tp_frame_size: slot_bytes as u32,
            tp_frame_nr: (ring_bytes / slot_bytes) as u32,
        };
        set_packet_option(&socket, libc::PACKET_RX_RING, &layout)?;
        let length = NonZeroUsize::new(ring_bytes).ok_or(Errno::EINVAL)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address of the new mapping, so it overlaps no existing memory.
        let mapping = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, &socket, 0) }?.cast();
        Ok(Self {
            socket,
            mapping,
            slot_bytes,
            ring_bytes,
            drops_truncated_frames,
            next_slot_offset: 0,
            overruns: 0,
        })
    }

    /// Passes every frame in the ring to `on_frame`, oldest first, and hands its slot back to the kernel.
    pub fn drain(&mut self, mut on_frame: impl FnMut(ReceivedFrame)) {
        loop {
            // SAFETY: `next_slot_offset` is the offset of a slot inside the mapping. A slot starts with its
            // aligned status word, the only part that this process and the kernel may touch at the same time.
            let (slot, status) = unsafe {
                let slot = self.mapping.as_ptr().add(self.next_slot_offset);
                (slot, AtomicU32::from_ptr(slot.cast()))
            };
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                return;
            }
            // SAFETY: `TP_STATUS_USER` gives this process the slot until it resets the status. The kernel has
            // put a header and an address at these offsets, and keeps `tp_mac + tp_snaplen` within the slot.
            let (header, address, bytes) = unsafe {
                let header = slot.cast::<libc::tpacket2_hdr>().read();
                let address = slot.add(SOCKADDR_OFFSET).cast::<libc::sockaddr_ll>().read();
                let start = slot.add(header.tp_mac.into());
                (header, address, std::slice::from_raw_parts(start, header.tp_snaplen as usize))
            };
            if header.tp_snaplen == header.tp_len || !self.drops_truncated_frames {
                let unix_ns = u64::from(header.tp_sec) * 1_000_000_000 + u64::from(header.tp_nsec);
                let is_outgoing = address.sll_pkttype == libc::PACKET_OUTGOING;
                on_frame(ReceivedFrame { interface: address.sll_ifindex, unix_ns, is_outgoing, bytes });
            } else {
                self.overruns += 1;
            }
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
            self.next_slot_offset = (self.next_slot_offset + self.slot_bytes) % self.ring_bytes;
        }
    }

    /// Sends a frame out of an interface. The receiver's TCP normally runs, and answers, before this returns.
    pub fn send(&mut self, interface: i32, frame: &[u8]) -> nix::Result<()> {
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: (libc::ETH_P_IP as u16).to_be(),
            sll_ifindex: interface,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let (to, to_size) = ((&raw const address).cast(), size_of_val(&address) as libc::socklen_t);
        // SAFETY: sendto(2) only reads the frame and the address, which are live and have the sizes given.
        let sent = unsafe {
            libc::sendto(self.socket.as_raw_fd(), frame.as_ptr().cast(), frame.len(), 0, to, to_size)
        };
        match Errno::result(sent) {
            Err(Errno::ENOBUFS) => self.overruns += 1,
            sent => drop(sent?),
        }
        Ok(())
    }

    /// Returns how many frames have been lost so far because the ring was full, a slot was too small, or the
    /// kernel had no buffer for sending.
    pub fn total_overruns(&mut self) -> nix::Result<u64> {
        let mut stats = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
        let mut size = size_of_val(&stats) as libc::socklen_t;
        let (fd, out) = (self.socket.as_raw_fd(), (&raw mut stats).cast());
        // SAFETY: getsockopt(2) writes at most `size` bytes, which is the size of `stats`.
        Errno::result(unsafe {
            libc::getsockopt(fd, libc::SOL_PACKET, libc::PACKET_STATISTICS, out, &mut size)
        })?;
        // Reading `PACKET_STATISTICS` resets the kernel's counters, so the total has to be kept here.
        self.overruns += u64::from(stats.tp_drops);
        Ok(self.overruns)
    }
}

impl Drop for PacketRing {
    fn drop(&mut self) {
        // SAFETY: the ring owns this mapping, and no reference into the mapping outlives a call of `drain`.
        let _ = unsafe { munmap(self.mapping.cast(), self.ring_bytes) };
    }
}
