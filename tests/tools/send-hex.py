"""Sends the frames in a file, which has one in hex on each line: send-hex.py INTERFACE FILE.

A line that says "sleep SECONDS" is a pause.
"""
import socket
import sys
import time

sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
sender.bind((sys.argv[1], 0))
with open(sys.argv[2]) as lines:
    for line in lines:
        if line.startswith("sleep"):
            time.sleep(float(line.split()[1]))
        else:
            sender.send(bytes.fromhex(line))
