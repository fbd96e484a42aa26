package openaiworker

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// sameUser reports whether the connection from peer is this user's. Any user
// can read the gate's secret in the forwarder's arguments.
func sameUser(peer, ours string) bool {
	table, _ := os.ReadFile("/proc/net/tcp") // without it nobody is let in
	const local, remote, state, uid, established = 1, 2, 3, 7, "01"
	from, to := inTable(peer), inTable(ours)
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > uid && f[local] == from && f[remote] == to && f[state] == established {
			return f[uid] == strconv.Itoa(os.Geteuid())
		}
	}
	return false
}

func inTable(address string) string {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(parsed.Addr().AsSlice()), parsed.Port())
}
