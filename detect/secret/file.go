package secret

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// MaxSearched is how much of one file is searched, and how much is unpacked of an archive.
const MaxSearched = 64 << 20

const (
	chunkSize = 256 << 10
	// overlap is read twice, so that a credential is whole in one chunk.
	overlap = 4 << 10
	byName  = "credentials, by its name"
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Content names a credential that the file at that path holds, or returns "". It
// also looks inside a zip, tar or gzip archive. An error is one of reading content.
func Content(file string, content io.ReaderAt, size int64) (what string, err error) {
	var head [512]byte
	n, err := content.ReadAt(head[:min(size, int64(len(head)))], 0)
	if err != nil && err != io.EOF {
		return "", err
	}
	// What a damaged archive holds before the damage is searched, and the rest is passed over.
	whole := io.NewSectionReader(content, 0, size)
	switch {
	case bytes.HasPrefix(head[:n], []byte("PK\x03\x04")):
		if archive, _ := zip.NewReader(content, size); archive != nil {
			return inZip(file, archive), nil
		}
	case bytes.HasPrefix(head[:n], []byte("\x1f\x8b")):
		if unpacked, err := gzip.NewReader(whole); err == nil {
			inner := strings.TrimSuffix(file, ".gz")
			if Name(inner) {
				return byName, nil
			}
			what, _ = inStream(inner, unpacked)
			return what, nil
		}
	}
	return inStream(file, io.NewSectionReader(content, 0, size))
}

func inZip(file string, archive *zip.Reader) string {
	room := &io.LimitedReader{N: MaxSearched}
	for _, entry := range archive.File {
		if room.R, _ = entry.Open(); room.R == nil { // an entry that cannot be opened is judged by its name
			room.R = strings.NewReader("")
		}
		if what := inMember(file+"/"+entry.Name, room); what != "" {
			return what
		}
	}
	return ""
}

func inMember(file string, content io.Reader) string {
	if Name(file) && !strings.HasSuffix(file, "/") {
		return byName
	}
	what, _ := searchChunks(file, content, false) // what precedes the damage has been searched
	return what
}

// inStream is [Content] for a file that can be read only once. It opens no zip or gzip archive.
func inStream(file string, content io.Reader) (what string, err error) {
	return searchChunks(file, io.LimitReader(content, MaxSearched), true)
}

func searchChunks(file string, content io.Reader, openTar bool) (string, error) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	least := leastFor(file)
	var wide encoding.Encoding
	for kept := 0; ; kept = overlap {
		n, err := io.ReadFull(content, chunk[kept:])
		text := chunk[:kept+n]
		if kept == 0 {
			if openTar && len(text) > 262 && string(text[257:262]) == "ustar" {
				return inTar(file, tar.NewReader(io.MultiReader(bytes.NewReader(text), content))), nil
			}
			if isKeyFile(file, text) {
				return privateKey, nil
			}
			if wide = utf16Of(text); wide == nil && bytes.IndexByte(text, 0) >= 0 {
				least = max(least, Likely)
			}
		}
		if wide != nil {
			text, _ = wide.NewDecoder().Bytes(text) // it replaces what is not valid
		}
		s := search{text: text, least: least, forFile: true}
		if s.run(); len(s.found) > 0 {
			return s.found[0].What, nil
		}
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			return "", nil
		} else if err != nil {
			return "", err
		}
		copy(chunk[:], chunk[chunkSize-overlap:])
	}
}

func inTar(file string, archive *tar.Reader) string {
	for {
		header, err := archive.Next()
		if err != nil {
			return ""
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if what := inMember(file+"/"+header.Name, archive); what != "" {
			return what
		}
	}
}

// isKeyFile reports whether a file is, as a whole, a key or a tool's login.
func isKeyFile(file string, content []byte) bool {
	has := func(text string) bool { return bytes.Contains(content, []byte(text)) }
	name := strings.ToLower(path.Base(file))
	switch extension := path.Ext(name); {
	case len(content) == 0 || isCode(extension):
		return false
	case extension == ".key":
		return !has("PUBLIC KEY")
	case extension == ".pem", strings.HasPrefix(name, "id_"):
		return has("PRIVATE KEY")
	case extension == ".npmrc", name == ".yarnrc.yml":
		return holdsRegistryLogin(content)
	case bytes.HasPrefix(content, []byte("# Netscape HTTP Cookie File")):
		return true
	case (has("\nkind: Secret\n") || has("\nkind: Secret\r")) && has("\ndata:") && leastFor(file) == Faint: // Kubernetes
		return !has("{{") && !has("${") && !has("ENC[")
	case has(`"kty"`) && has(`"d"`) && leastFor(file) == Faint: // a JSON web key's private part
		return true
	case bytes.HasPrefix(content, []byte("\x00GITCRYPTKEY")), bytes.HasPrefix(content, []byte("\xfe\xed\xfe\xed")): // the second is Java's key store
		return true
	}
	return isBareKey(name, content) || isDERKey(content)
}

func holdsRegistryLogin(content []byte) bool {
	for line := range strings.Lines(string(content)) {
		for _, key := range [...]string{"_auth", "_password", "npmAuthToken", "npmAuthIdent"} {
			_, rest, found := strings.Cut(line, key)
			if value := strings.Trim(rest[strings.IndexAny(rest, "=:")+1:], " \t\r\n\"'"); found && !Inert(value) {
				return true
			}
		}
	}
	return false
}

// isBareKey reports whether a file with a telling name holds one word, as in db_password.txt.
func isBareKey(name string, content []byte) bool {
	value := bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff")))
	if len(value) > overlap || bytes.ContainsAny(value, " \n{\x00") {
		return false
	}
	telling := slices.ContainsFunc(words(name), func(word string) bool { return hintOfWord(word) != saysNothing })
	return telling && (isRandom(value) || isWeakPassword(value))
}

func isDERKey(content []byte) bool {
	const sequence, longest = 0x30, 8 << 10
	if content[0] != sequence || len(content) > longest {
		return false
	}
	_, errPKCS8 := x509.ParsePKCS8PrivateKey(content)
	_, errPKCS1 := x509.ParsePKCS1PrivateKey(content)
	_, errEC := x509.ParseECPrivateKey(content)
	return errPKCS8 == nil || errPKCS1 == nil || errEC == nil
}

// utf16Of returns the encoding of a text that starts with UTF-16's byte order
// mark, as PowerShell and Notepad write it, or nil.
func utf16Of(text []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(text, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}
