"""send-frames.py INTERFACE COUNT: sends 64-byte broadcast frames that no protocol answers."""
import socket
import sys
import time

FRAME = b"\xff" * 6 + b"\x02\0\0\0\0\x01" + b"\x88\xb5" + bytes(50)

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
    sock.bind((sys.argv[1], 0))
    for sent in range(int(sys.argv[2])):
        sock.send(FRAME)
        if sent % 100 == 99:
            time.sleep(0.001)  # With XDP, veth has a ring of 256 frames.
