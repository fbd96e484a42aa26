package mirror

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"strings"
	"testing"

	"bromure/sync/statefile"
)

func TestOpenVersion1(t *testing.T) {
	m, err := Open("testdata/v1")
	must(t, err)
	equal(t, m.Roots(), []Root{{Name: "project", GuestPath: "/src/caf\xe9"}})
	equal(t, m.Notices(), []string{"left out as likely secrets: .env (--include shares them)"})
	equal(t, read(t, m.Tree()+"/kept.out"), "tracked\n")
	equal(t, []bool{m.LeftOut(".env"), m.LeftOut("kept.out")}, []bool{true, false})
	equal(t, []bool{m.Ignored("new.out", false), m.Ignored("kept.out", false)}, []bool{true, false})

	top, boot, ok := decodeCache([]byte(read(t, "testdata/v1/"+cacheName)))
	equal(t, ok, true)
	equal(t, boot, "boot")
	if got, want := top.find("project/kept.out").stamp, (stamp{size: 8, mtime: 1e18, ctime: 1e18 + 1, inode: 42, mode: 0o644}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNewerOrDamagedGeneration(t *testing.T) {
	newer, err := statefile.Format{Version: infoFormat.Version + 1}.Encode(&info{})
	must(t, err)
	for content, message := range map[string]string{string(newer): "written by a newer bromure", "": "is damaged", "\xa1garbage": "is damaged"} {
		w := newWorld(t)
		w.write("a.txt", "a")
		m := w.refresh(Options{})
		w.write(m.Dir+"/"+infoName, content)
		_, err := Open(m.Dir)
		wantError(t, err, message)
		equal(t, files(t, w.refresh(Options{})), []string{"a.txt"})
		must(t, Sweep(w.store))
		equal(t, len(w.generations()), 2) // it is still leased
	}
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(bytes.Clone(body), crc32.ChecksumIEEE(body))
}

func TestDamagedStatCacheIsNotUsed(t *testing.T) {
	data := []byte(read(t, "testdata/v1/"+cacheName))
	for i := range len(data) - crc32.Size {
		flipped := bytes.Clone(data)
		flipped[i] ^= 0xff
		_, _, flippedOK := decodeCache(flipped)
		_, _, cutOK := decodeCache(withChecksum(data[:i]))
		if flippedOK || cutOK {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
}

func TestCopiesLostInAPowerFailureAreMadeAgain(t *testing.T) {
	w := parallelWorld(t)
	w.commit("cut.txt", "content", "dir/lost.txt", "content", "whole.txt", "content")
	age()
	m := w.refresh(Options{})
	w.releaseAll()
	must(t, os.Truncate(m.Tree()+"/cut.txt", 0))
	must(t, os.Truncate(m.Tree()+"/.git/config", 0))
	must(t, os.RemoveAll(m.Tree()+"/dir"))
	cache := read(t, m.Dir+"/"+cacheName)
	rebooted := strings.Replace(cache[:len(cache)-crc32.Size], bootID(), strings.Repeat("x", len(bootID())), 1)
	w.write(m.Dir+"/"+cacheName, string(withChecksum([]byte(rebooted))))

	next := w.refresh(Options{})
	w.sameStatus(next)
	equal(t, read(t, next.Tree()+"/.git/config") != "", true)
	equal(t, sameFile(t, m.Tree()+"/whole.txt", next.Tree()+"/whole.txt"), true)
}
