"""This `server_command` serves one connection at a time, in the manner that its argument names."""

import os
import select
import signal
import socket
import ssl
import sys
import time
from contextlib import suppress
from pathlib import Path


def http_response(body, manner):
    if manner == "chunked":
        chunks = (body[start : start + 1000] for start in range(0, len(body) + 1000, 1000))
        framed = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
        return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + framed
    sent = body[:-1] if manner == "short" else body
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + sent


def serve(context, tcp_socket, manner):
    with suppress(OSError, IndexError), tcp_socket:
        tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, manner != "nagle")
        # The testbed's first connection only looks for the listener.
        if not tcp_socket.recv(1, socket.MSG_PEEK):
            return
        time.sleep(0.05 * (manner == "sleeping"))
        until = time.thread_time() + 0.03 * (manner in ("computing", "forking"))
        while time.thread_time() < until:
            pass
        with context.wrap_socket(tcp_socket, True) as connection:
            path = connection.recv(4096).split()[1].decode()
            reply = http_response(Path(os.environ["PQTTLB_PAYLOADS"] + path).read_bytes(), manner)
            connection.sendall(reply[:-1] if manner == "endless" else reply)
            if manner != "short":
                # The server waits for the client to close, as one with HTTP keep-alive does.
                connection.recv(1)


def main(manner):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(os.environ["PQTTLB_CHAIN"], os.environ["PQTTLB_KEY"])
    listener = socket.create_server((os.environ["PQTTLB_SERVER"], int(os.environ["PQTTLB_PORT"])))
    if manner == "forking":
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for number in range(10_000):
        if manner == "dying" and number == 6:
            sys.exit("out of luck")
        with listener.accept()[0] as tcp_socket:
            if manner != "forking":
                serve(context, tcp_socket, manner)
            elif os.fork() == 0:
                serve(context, tcp_socket, manner)
                os._exit(0)
        if manner == "lingering":
            time.sleep(0.3)
            with Path("waiting").open("a") as log:
                print(number + 1, bool(select.select([listener], [], [], 0)[0]), file=log)


if __name__ == "__main__":
    main(sys.argv[1])
