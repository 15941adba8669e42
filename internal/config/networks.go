package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Networks are ranges of IPv4 and IPv6 addresses.
type Networks []netip.Prefix

// Contain reports whether one of the ranges has the address, however an IPv4 address is written.
func (n Networks) Contain(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return slices.ContainsFunc(n, func(network netip.Prefix) bool { return network.Contains(address) })
}

// Admits reports whether the listener's lists let the address connect.
func (l Listener) Admits(address netip.Addr) bool {
	return !l.Deny.Contain(address) && (len(l.Allow) == 0 || l.Allow.Contain(address))
}

// parseNetwork reads a range, or one address.
func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(strings.TrimSpace(text))
	if address, failure := netip.ParseAddr(strings.TrimSpace(text)); failure == nil && address.Zone() == "" {
		network, err = netip.PrefixFrom(address, address.BitLen()), nil
	}
	if err != nil {
		return network, fmt.Errorf("%q is not an address or a range; write one such as 192.0.2.7, 10.0.0.0/8 or \"2001:db8::/32\"", text)
	}
	const mappedBits = 96
	if network.Addr().Is4In6() && network.Bits() >= mappedBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedBits)
	}
	return network.Masked(), nil
}
