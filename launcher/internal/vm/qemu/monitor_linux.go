package qemu

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/digitalocean/go-qemu/qmp"

	"bromure/launcher/internal/vm/socket"
)

// A monitor sends QMP commands.
type monitor struct {
	*qmp.SocketMonitor
}

// openMonitor connects to a new listening socket, which is for QEMU to accept
// on. So there is nothing to wait for, and nobody else can connect.
func openMonitor(path string) (*monitor, *os.File, error) {
	listener, err := socket.Listen(path)
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	defer os.Remove(path)
	m := &monitor{}
	if err := socket.Shorten(path, func(short string) (err error) {
		m.SocketMonitor, err = qmp.NewSocketMonitor("unix", short, time.Minute)
		return err
	}); err != nil {
		return nil, nil, err
	}
	file, err := listener.File()
	return m, file, err
}

// arguments holds what any of the commands that we use can take.
type arguments struct {
	URI          string       `json:"uri,omitempty"`
	FDName       string       `json:"fdname,omitempty"`
	Capabilities []capability `json:"capabilities,omitempty"`
	CommandLine  string       `json:"command-line,omitempty"`
}

type capability struct {
	Name  string `json:"capability"`
	State bool   `json:"state"`
}

func (m *monitor) send(name string, args arguments, file *os.File) ([]byte, error) {
	command, err := json.Marshal(qmp.Command{Execute: name, Args: args})
	if err != nil {
		return nil, err
	}
	reply, err := m.RunWithFile(command, file)
	if err != nil {
		return nil, fmt.Errorf("QEMU's %s: %w", name, err)
	}
	return reply, nil
}

func (m *monitor) run(name string) error {
	_, err := m.send(name, arguments{}, nil)
	return err
}

// runHuman runs a command in the syntax of QEMU's command line, which is the
// one syntax that every version takes for a device's numeric properties.
func (m *monitor) runHuman(line string) error {
	reply, err := m.send("human-monitor-command", arguments{CommandLine: line}, nil)
	if err != nil {
		return err
	}
	var answer struct{ Return string }
	if err := json.Unmarshal(reply, &answer); err != nil || answer.Return == "" {
		return err
	}
	return fmt.Errorf("QEMU refused %q: %s", line, answer.Return)
}

// migrate sends or receives the devices' state through stream. The memory stays
// in its file: an ordinary migration of 4 GB takes seconds.
func (m *monitor) migrate(command string, stream *os.File) error {
	if _, err := m.send("migrate-set-capabilities", arguments{Capabilities: []capability{{"x-ignore-shared", true}}}, nil); err != nil {
		return err
	}
	if _, err := m.send("getfd", arguments{FDName: "state"}, stream); err != nil {
		return err
	}
	if _, err := m.send(command, arguments{URI: "fd:state"}, nil); err != nil {
		return err
	}
	for {
		reply, err := m.send("query-migrate", arguments{}, nil)
		if err != nil {
			return err
		}
		var answer struct{ Return struct{ Status string } }
		if err := json.Unmarshal(reply, &answer); err != nil || answer.Return.Status == "completed" {
			return err
		}
		if slices.Contains([]string{"failed", "cancelled"}, answer.Return.Status) {
			return fmt.Errorf("QEMU's %s %s", command, answer.Return.Status)
		}
		time.Sleep(time.Millisecond)
	}
}
