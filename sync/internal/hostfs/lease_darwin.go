package hostfs

import "os"

// A Mac gives leases only to entitled programs.

const lsof = "/usr/sbin/lsof"

func readLease(*os.File) (held bool, err error) { return false, nil }

func leaseStands(*os.File) bool { return false }

func keepOthersOut(*os.File) {}
