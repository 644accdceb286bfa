"""Which network addresses a webhook may reach.

An owner chooses the URL, but the mesh dials it from inside the operator's network. So the rule is applied to
each address that a name resolves to, at the moment of dialling, and never to the name.
"""

from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TypeAlias

from ..model.refusals import invalid

Network: TypeAlias = IPv4Network | IPv6Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# What `is_global` lets through in some releases of Python, or in all.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's platform services, reachable only from inside a virtual machine
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4, which wraps any IPv4 address
        "3fff::/20",  # documentation
    )
]


def parse_networks(spellings: Iterable[str] | str) -> list[Network]:
    """Networks such as `10.0.0.0/8`, or single addresses."""
    networks = []
    for spelling in [spellings] if isinstance(spellings, str) else spellings:
        try:
            networks.append(ip_network(str(spelling).strip(), strict=False))
        except ValueError:
            problem = f"has {str(spelling)[:60]!a}, which is not an address or a network such as 10.0.0.0/8"
            raise invalid("webhook_allow", problem) from None
    return networks


def may_dial(address: str, allowed: Sequence[Network] = ()) -> bool:
    """Whether a numeric address is public, or in a network that the operator allows."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped is not None:
        ip = ip.ipv4_mapped
    return any(ip in network for network in allowed) or _is_public(ip)


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if ip in _NAT64:  # A gateway passes it on to the IPv4 address in its last four bytes.
        return _is_public(IPv4Address(ip.packed[-4:]))
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not any(ip in network for network in _NOT_PUBLIC)
