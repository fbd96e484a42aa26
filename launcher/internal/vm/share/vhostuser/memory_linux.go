package vhostuser

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// regionInfo is one entry of the memory table, as QEMU sends it.
type regionInfo struct {
	GuestAddress, Size, QEMUAddress, FileOffset uint64
}

type region struct {
	regionInfo
	mapping []byte // begins at the page that holds FileOffset
	data    []byte
}

// memory is the guest's RAM, mapped into this process.
type memory []region

func mapMemory(table []regionInfo, fds []int) (memory, error) {
	if len(table) != len(fds) {
		return nil, errors.New("the memory table does not match its descriptors")
	}
	var m memory
	for i, info := range table {
		skip := info.FileOffset % uint64(unix.Getpagesize())
		mapping, err := unix.Mmap(fds[i], int64(info.FileOffset-skip), int(info.Size+skip), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
		if err != nil {
			m.unmap()
			return nil, fmt.Errorf("cannot map the guest's memory: %w", err)
		}
		_ = unix.Madvise(mapping, unix.MADV_DONTDUMP) // at worst a core dump is larger
		m = append(m, region{info, mapping, mapping[skip:]})
	}
	return m, nil
}

func (m memory) unmap() {
	for _, r := range m {
		_ = unix.Munmap(r.mapping) // the mapping is known to be valid
	}
}

// atGuest returns up to size bytes at a guest's address: fewer if the region
// ends first, and none outside RAM.
func (m memory) atGuest(address, size uint64) []byte {
	for _, r := range m {
		if address >= r.GuestAddress && address-r.GuestAddress < r.Size {
			return r.slice(address-r.GuestAddress, size)
		}
	}
	return nil
}

// atQEMU is atGuest for an address in QEMU's process, as those of rings are.
func (m memory) atQEMU(address, size uint64) []byte {
	for _, r := range m {
		if address >= r.QEMUAddress && address-r.QEMUAddress < r.Size {
			return r.slice(address-r.QEMUAddress, size)
		}
	}
	return nil
}

func (r region) slice(offset, size uint64) []byte {
	end := offset + min(size, r.Size-offset)
	return r.data[offset:end:end]
}
