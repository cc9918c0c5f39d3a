"""reuse-pid.py RECORDER...: in a pid namespace of its own, gives pid 500 to two sleeps in turn."""
import os
import subprocess
import sys
import time


def sleep_as_500():
    with open("/proc/sys/kernel/ns_last_pid", "w") as last:
        last.write("499")
    process = subprocess.Popen(["sleep", "100"])
    assert process.pid == 500
    return process


first = sleep_as_500()
recorder = subprocess.Popen(sys.argv[1:])
while not os.path.exists("run.dps") or os.path.getsize("run.dps") < 100:
    assert recorder.poll() is None
    time.sleep(0.01)
time.sleep(0.2)
first.kill()
first.wait()
sleep_as_500()
time.sleep(1.3)
recorder.terminate()
sys.exit(recorder.wait())
