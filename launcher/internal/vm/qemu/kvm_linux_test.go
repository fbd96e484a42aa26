package qemu

import (
	"strings"
	"syscall"
	"testing"
)

func TestEachLackOfKVMHasItsRemedy(t *testing.T) {
	for cause, remedy := range map[error]string{syscall.EACCES: "usermod -aG kvm", syscall.ENOENT: "firmware"} {
		if err := explainKVM(cause); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%v gave %v", cause, err)
		}
	}
}
