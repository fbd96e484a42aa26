package socket

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachWayOfShorteningReachesASocketWithALongPath(t *testing.T) {
	for way, shorten := range map[string]func(string, func(string) error) error{
		"this host's": Shorten,
		"a Mac's": func(path string, use func(string) error) error {
			return throughSymlink(filepath.Dir(path), filepath.Base(path), use)
		},
	} {
		dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		for _, open := range []func(string) error{
			func(short string) error {
				listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
				if err == nil {
					listener.SetUnlinkOnClose(false)
					t.Cleanup(func() { listener.Close() })
				}
				return err
			},
			func(short string) error {
				conn, err := net.Dial("unix", short)
				if err == nil {
					conn.Close()
				}
				return err
			},
		} {
			if err := shorten(dir+"/s", open); err != nil {
				t.Fatalf("%s way: %v", way, err)
			}
		}
		if info, err := os.Stat(dir + "/s"); err != nil || info.Mode().Type() != fs.ModeSocket {
			t.Errorf("%s way left %v (%v)", way, info, err)
		}
	}
}
