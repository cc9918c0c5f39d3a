"""One file here loads modules and uses the machine's own interfaces, so only a guest runs it."""
from harness import IN_GUEST

collect_ignore = [] if IN_GUEST else ["test_follow_guest.py"]
