package openaiworker

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// sameUser reports whether the connection from peer is this user's. Any user
// can read the gate's secret in the forwarder's arguments.
func sameUser(peer, ours string) bool {
	// lsof can fail for a process that ends as it looks, and still list the rest.
	listed, _ := exec.Command("/usr/sbin/lsof", "-nP", "-a", "-u", strconv.Itoa(os.Geteuid()), "-iTCP@"+peer, "-Fn").Output()
	return strings.Contains(string(listed), "\nn"+peer+"->"+ours+"\n")
}
