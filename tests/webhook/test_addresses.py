"""The address rule, on the function that decides it. Nothing here is dialled."""

import pytest

from meshcore.rules.addresses import may_dial, parse_networks

from ..support import refused

PRIVATE_V4 = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.255.254 168.63.129.16 169.254.169.254
    172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 198.51.100.1 203.0.113.1
    224.0.0.1 239.255.255.250 240.0.0.1 255.255.255.255
""".split()  # noqa: SIM905
PRIVATE_V6 = """
    :: ::1 ::7f00:1 ::ffff:0:a00:1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1:: 3fff::1 fc00::1
    fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ff0e::1
""".split()  # noqa: SIM905
WRAPPERS = ["", "::ffff:", "64:ff9b::"]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_no_spelling_of_a_private_ipv4_address_passes(wrapper):
    assert [address for address in PRIVATE_V4 if may_dial(wrapper + address)] == []


def test_no_private_ipv6_address_passes():
    assert [address for address in PRIVATE_V6 if may_dial(address)] == []


def test_what_is_not_a_plain_address_never_passes():
    spellings = ["localhost", "example.com", "2130706433", "0x7f.1", "127.1", "0177.0.0.1", ""]
    assert not any(may_dial(spelling, parse_networks(["0.0.0.0/0"])) for spelling in spellings)


def test_public_addresses_pass():
    assert all(may_dial(wrapper + address) for wrapper in WRAPPERS for address in ("1.1.1.1", "172.32.0.1"))
    assert may_dial("2606:4700::1111")


def test_the_operator_allows_exactly_the_networks_given():
    allowed = parse_networks([" 10.1.2.3/16 ", "127.0.0.1", "FD00::/8"])
    assert all(
        may_dial(address, allowed) for address in ("10.1.9.9", "::ffff:127.0.0.1", "fd00::1", "1.1.1.1")
    )
    assert not any(may_dial(address, allowed) for address in ("10.2.0.1", "127.0.0.2", "::1", "fc00::1"))


def test_a_lone_network_may_stand_for_a_list_and_a_name_may_not():
    assert parse_networks("10.0.0.0/8") == parse_networks(["10.0.0.0/8"])
    with refused("invalid_request", "'localhost'"):
        parse_networks(["localhost"])
