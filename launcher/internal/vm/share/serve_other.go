//go:build !linux

package share

import "errors"

// Serve fails: vhost-user is Linux's, and Virtualization.framework serves
// folders by itself.
func Serve(string, Options, func()) error {
	return errors.New("the virtiofs server runs only on Linux")
}
