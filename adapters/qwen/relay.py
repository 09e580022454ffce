"""The hook's program, run as a script: it passes the payload to the task's gate, and prints the answer."""

import os
import socket
import sys

if __name__ == "__main__":
    port, token, seconds = os.environ["AAHUB_GATE"].split()
    with socket.create_connection(("127.0.0.1", int(port)), float(seconds)) as gate:
        gate.sendall(token.encode() + sys.stdin.buffer.read() + b"\0")
        answer = gate.makefile("rb").read()
    if not answer.endswith(b"}"):  # Qwen Code would take a missing or torn answer for consent
        sys.exit("aahub gave no answer.")
    sys.stdout.buffer.write(answer)
