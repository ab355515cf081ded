"""The MCP server that a coding agent starts. It only joins its standard streams to Turnout's gateway."""

import os
import socket
import sys
import threading


def main() -> None:
    with socket.create_connection(("127.0.0.1", int(os.environ["GATEWAY_PORT"]))) as gateway:
        gateway.sendall(os.environ["GATEWAY_TOKEN"].encode() + b"\n")
        threading.Thread(target=_send_input, args=[gateway], daemon=True).start()
        while data := gateway.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def _send_input(gateway: socket.socket) -> None:
    while data := os.read(0, 65536):
        gateway.sendall(data)
    gateway.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main()
