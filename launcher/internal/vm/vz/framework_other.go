//go:build !darwin || !cgo

package vz

import "errors"

func linkedFramework() (framework, error) {
	return nil, errors.New("this bromure was built without cgo, which Virtualization.framework needs; run `xcode-select --install`, then build it with make")
}
