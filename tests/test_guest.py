import re

from needs import need

CANNOT_BOOT = 3


def test_the_netem_tests_pass_in_the_guest(guest):
    process, log = guest
    status, told = process.wait(), log.read_text()
    need(status != CANNOT_BOOT or "netem-vm:" not in told, f"this kernel has no netem, and {told.strip()}")
    assert status == 0, told
    assert re.search(r"\d+ passed", told), told
