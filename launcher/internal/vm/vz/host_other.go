//go:build !darwin

package vz

import "runtime"

func thisMac() mac { return mac{arch: runtime.GOARCH} }
