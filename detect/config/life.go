package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Life holds the settings that matter to a sandbox which runs, or stays, for long.
type Life struct {
	// Publish shows guest ports on the host's loopback, and HostPorts does the reverse.
	Publish, HostPorts []Forward
	// Checkpoint is the time between automatic checkpoints. Zero takes none.
	Checkpoint time.Duration
	// Idle is how long a detached sandbox may do nothing. Zero sets no limit.
	Idle time.Duration
	// Age and Size bound what is kept of decided sandboxes. Zero sets no limit.
	Age  time.Duration
	Size Size
}

func defaultLife() Life {
	return Life{Idle: 2 * time.Hour, Age: 7 * 24 * time.Hour, Size: 5 * GiB}
}

func parseSizeLimit(text string) (Size, error) {
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		return 0, nil
	}
	return ParseSize(text)
}

// A Forward joins a port on the host's loopback to one on the guest's.
type Forward struct{ HostPort, GuestPort uint16 }

// ParseForward reads [HOSTPORT:]PORT. As Docker's users expect, a loopback
// address may stand in front and /tcp behind.
func ParseForward(text string) (Forward, error) {
	rest := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/tcp")
	for _, loopback := range []string{"127.0.0.1:", "localhost:"} {
		rest = strings.TrimPrefix(rest, loopback)
	}
	var ports []uint16
	for field := range strings.SplitSeq(rest, ":") {
		port, err := strconv.ParseUint(field, 10, 16)
		if err != nil || port == 0 || len(ports) == 2 {
			return Forward{}, fmt.Errorf("%s is not a TCP port on the loopback; write PORT or HOSTPORT:PORT, such as 3000 or 8080:80", quote(text))
		}
		ports = append(ports, uint16(port))
	}
	return Forward{HostPort: ports[0], GuestPort: ports[len(ports)-1]}, nil
}

// addForward lets a later setting move a guest port to another host port.
func addForward(field func(*Config) *[]Forward) setter {
	return func(c *Config, _, text string) error {
		forward, err := ParseForward(text)
		if err == nil {
			others := slices.DeleteFunc(*field(c), func(old Forward) bool { return old.GuestPort == forward.GuestPort })
			*field(c) = append(others, forward)
		}
		return err
	}
}
