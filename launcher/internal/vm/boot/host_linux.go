package boot

import "bromure/detect/host"

// PrepareHost has nothing to do on Linux.
func PrepareHost(host.Dirs) error { return nil }

// cloneFile is nil, since most Linux file systems cannot clone.
var cloneFile func(source, target string) error
