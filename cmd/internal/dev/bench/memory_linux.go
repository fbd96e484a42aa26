package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// memory counts each process's proportional share of its pages, and all of the
// guest's memory that exists, whether or not some process has it mapped.
func (b *bench) memory() {
	cmd := b.guest(b.tinyProject(), "echo ready; read -r || true")
	stdin := must(cmd.StdinPipe())
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	must(bufio.NewReader(stdout).ReadString('\n'))
	time.Sleep(10 * time.Second)

	var emulator, ours, guest int64
	for _, pid := range family(fmt.Sprint(cmd.Process.Pid)) {
		if name, _ := os.ReadFile("/proc/" + pid + "/comm"); strings.HasPrefix(string(name), "qemu") { // a process that has ended has no name
			emulator, guest = ownBytes(pid), guestBytes(pid)
		} else {
			ours += ownBytes(pid)
		}
	}
	stdin.Close()
	check(cmd.Wait())
	row("Host memory of an idle sandbox, all processes", fmt.Sprintf("%d MB", (emulator+ours+guest)/1e6),
		fmt.Sprintf("guest %d + QEMU %d + bromure %d", guest/1e6, emulator/1e6, ours/1e6))
}

// family lists a process and its descendants.
func family(pid string) []string {
	members := []string{pid}
	processes, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range processes {
		stat, _ := os.ReadFile(path) // a process that has ended has no children
		if fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:])); len(fields) > 1 && fields[1] == pid {
			members = append(members, family(filepath.Base(filepath.Dir(path)))...)
		}
	}
	return members
}

func ownBytes(pid string) (total int64) {
	rollup := must(os.ReadFile("/proc/" + pid + "/smaps_rollup"))
	for line := range strings.Lines(string(rollup)) {
		var name string
		var kibibytes int64
		if _, err := fmt.Sscan(line, &name, &kibibytes); err == nil && (name == "Pss_Anon:" || name == "Pss_File:") {
			total += kibibytes << 10
		}
	}
	return total
}

func guestBytes(pid string) int64 {
	descriptors, _ := filepath.Glob("/proc/" + pid + "/fd/*") // the pattern is valid
	for _, path := range descriptors {
		var stat syscall.Stat_t
		if target, _ := os.Readlink(path); strings.Contains(target, "guest-memory") && syscall.Stat(path, &stat) == nil { // a closed descriptor matches nothing
			return stat.Blocks * 512
		}
	}
	check(fmt.Errorf("process %s has no guest memory", pid))
	return 0
}
