"""Stands in for the endpoint's server on one lane, and sends one byte less than it promises."""

import json
import socket
import ssl
import sys
import threading
from contextlib import suppress
from pathlib import Path


def serve(listener, context):
    with (
        suppress(OSError),
        listener,
        context.wrap_socket(listener.accept()[0], server_side=True) as connection,
    ):
        size = int(connection.recv(4096).split()[1][1:])
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size - 1))


def main(folder):
    (profile,) = json.loads(input())["profiles"]
    (folder / "server.pem").write_text(profile["chain_pem"] + profile["key_pem"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    print("{}", flush=True)
    usage = {
        "cpu_ns": 0,
        "handshake_cpu_ns": 0,
        "yardstick_ns": 0,
        "late_ns": 0,
        "retransmits": 0,
        "congestion_control": "cubic",
        "first_window_bytes": 0,
        "core_public_keys": 0,
        "core_shared_secrets": 0,
    }
    for command in map(json.loads, sys.stdin):
        if command["op"] == "listen":
            listener = socket.create_server((command["address"].partition(":")[0], 443))
            thread = threading.Thread(target=serve, args=(listener, context), daemon=True)
            thread.start()
        else:
            thread.join(30)
        print(json.dumps({"lane": 0, "usage": usage}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
