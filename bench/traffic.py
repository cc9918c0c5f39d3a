"""Keeps every veth of its namespace busy, with bursts of random frames, for at most 15 minutes."""
import random
import socket
import time

FRAME = b"\xff" * 6 + b"\x02\0\0\0\0\x01" + b"\x88\xb5" + bytes(1486)


def main() -> None:
    dice = random.Random(0)
    names = [name for _, name in socket.if_nameindex() if name[0] in "ab"]
    end = time.monotonic() + 900
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
        while time.monotonic() < end:
            for name in names:
                for _ in range(dice.randrange(1, 8)):
                    sock.sendto(FRAME[:dice.randrange(64, len(FRAME))], (name, 0))
            time.sleep(0.04)


if __name__ == "__main__":
    main()
