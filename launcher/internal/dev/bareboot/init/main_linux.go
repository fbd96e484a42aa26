// Command init ends the VM that boots it, and does nothing else.
package main

import "syscall"

func main() { _ = syscall.Reboot(syscall.LINUX_REBOOT_CMD_RESTART) } // there is nobody to tell
