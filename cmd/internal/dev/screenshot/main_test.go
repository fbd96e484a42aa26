package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestPictureShowsTheScreenAfterTheKeys(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out.svg")
	const script = `printf 'name? '; read name; printf '\033[2J\033[H\033[38;2;1;2;3m<%s>' "$name"; read more`
	if err := run([]string{"-o", file, "-wait", "name?", "-keys", `a&b\r`, "-wait", "<a&b>", "--", "sh", "-c", script}); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	type text struct {
		Fill    string `xml:"fill,attr"`
		Content string `xml:",chardata"`
	}
	var picture struct {
		Texts []text `xml:"text"`
	}
	if err := xml.Unmarshal(data, &picture); err != nil {
		t.Fatal(err)
	}
	if want := []text{{"#010203", "<a&b>"}}; !slices.Equal(picture.Texts[1:], want) {
		t.Errorf("below the title: got %q, want %q", picture.Texts[1:], want)
	}
}

func TestTextThatNeverAppearsLeavesNoPicture(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out.svg")
	err := run([]string{"-o", file, "-wait", "absent", "--", "echo", "present"})
	if err == nil || !strings.Contains(err.Error(), "present") {
		t.Errorf("got %v, want an error that shows the screen", err)
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("a picture was written")
	}
}
