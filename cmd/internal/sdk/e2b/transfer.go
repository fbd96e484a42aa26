package e2b

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
)

func download(w http.ResponseWriter, r *http.Request, c *call) error {
	content, err := c.Files(c.root).Open(c.ctx, c.resolve(r.URL.Query().Get("path")))
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	if _, err := io.Copy(w, content); err != nil {
		// The status has gone, and the client must not take a part for the whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

type writtenFile struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Path string `json:"path"`
}

func upload(w http.ResponseWriter, r *http.Request, c *call) error {
	if err := limitBody(w, r, maxUpload); err != nil {
		return err
	}
	if r.Header.Get("Content-Encoding") == "gzip" {
		plain, err := gzip.NewReader(r.Body)
		if err != nil {
			return failf(invalid, "the body is not gzip: %v", err)
		}
		r.Body = http.MaxBytesReader(w, plain, maxUpload)
	}
	written := []writtenFile{}
	write := func(name string, content io.Reader) error {
		if name = cmp.Or(r.URL.Query().Get("path"), name); name == "" {
			return failf(invalid, "the file has no path")
		}
		name = c.resolve(name)
		written = append(written, writtenFile{path.Base(name), "file", name})
		return c.writeWhole(name, content)
	}
	var err error
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		err = eachPart(r, write)
	} else {
		err = write("", r.Body)
	}
	if err == nil {
		answer(w, http.StatusOK, written)
	}
	return err
}

func eachPart(r *http.Request, write func(name string, content io.Reader) error) error {
	parts, err := r.MultipartReader()
	for err == nil {
		part, nextErr := parts.NextRawPart()
		if err = nextErr; err != nil || part.FormName() != "file" {
			continue
		}
		// FileName would drop the folders.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // a malformed one names no file
		if err := write(disposition["filename"], part); err != nil {
			return err
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped one means that the body was cut short
		return nil
	}
	return brokenUpload(err)
}

func brokenUpload(err error) error {
	if errors.As(err, new(*http.MaxBytesError)) || errors.As(err, new(*os.PathError)) {
		return err
	}
	return failf(invalid, "the upload is malformed or was cut short: %v", err)
}

// writeWhole takes all of the content first, so that an upload which is refused
// or cut short leaves the file as it was.
func (c *call) writeWhole(name string, content io.Reader) error {
	spool, err := os.CreateTemp("", "bromure-upload-")
	if err != nil {
		return err
	}
	defer spool.Close()
	_ = os.Remove(spool.Name()) // at worst a temporary file stays
	size, err := io.Copy(spool, content)
	if err != nil {
		return brokenUpload(err)
	}
	return c.Files(c.root).Write(c.ctx, name, io.NewSectionReader(spool, 0, size))
}
