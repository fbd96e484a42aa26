package anthropicworker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/bmatcuk/doublestar/v4"

	"bromure/guest/wire"
)

// The limits on results are those of the SDK's own tools.
const (
	largestFile  = 20 << 20
	largestText  = 110_000
	largestImage = 5 << 20 / 4 * 3
	mostMatches  = 200
	deepestGlob  = 64
)

func (b *toolbox) load(ctx context.Context, name string) (content []byte, err error) {
	if name == "" {
		return nil, errors.New("file_path is required")
	}
	full, err := b.resolve(name)
	if err != nil {
		return nil, err
	}
	file, err := b.sandbox.Files(false).Open(ctx, full)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if content, err = io.ReadAll(io.LimitReader(file, largestFile+1)); len(content) > largestFile {
		return nil, fmt.Errorf("%s is larger than %d bytes; use bash for it", name, largestFile)
	}
	return content, err
}

func (b *toolbox) store(ctx context.Context, name, content string) error {
	if name == "" {
		return errors.New("file_path is required")
	}
	full, err := b.resolve(name)
	if err != nil {
		return err
	}
	return b.sandbox.Files(false).Write(ctx, full, strings.NewReader(content))
}

func (b *toolbox) read(ctx context.Context, in input) (blocks, error) {
	content, err := b.load(ctx, in.FilePath)
	if err != nil {
		return nil, err
	}
	if slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"}, strings.ToLower(path.Ext(in.FilePath))) {
		if shown, err := media(content); shown != nil || err != nil {
			return shown, err
		}
	}
	switch len(in.ViewRange) {
	case 0:
	case 2:
		content = linesOf(content, in.ViewRange[0], in.ViewRange[1])
	default:
		return nil, errors.New("view_range must be [start_line, end_line]")
	}
	if len(content) > largestText {
		return nil, fmt.Errorf("that is %d bytes, and the limit is %d; read fewer lines with view_range, such as [1, 500]", len(content), largestText)
	}
	if !utf8.Valid(content) {
		return nil, fmt.Errorf("%s is not UTF-8 text, an image or a PDF", in.FilePath)
	}
	return text(string(content)), nil
}

// linesOf counts from 1. A last line below 1 stands for the end.
func linesOf(content []byte, first, last int) []byte {
	var chosen []byte
	number := 0
	for line := range bytes.Lines(content) {
		if number++; number == last && number >= first {
			return append(chosen, bytes.TrimSuffix(line, []byte("\n"))...)
		} else if number >= first && (last < 1 || number < last) {
			chosen = append(chosen, line...)
		}
	}
	return chosen
}

func media(content []byte) (blocks, error) {
	switch kind := http.DetectContentType(content); kind {
	case "application/pdf":
		document := &anthropic.BetaRequestDocumentBlockParam{}
		document.Source.OfBase64 = &anthropic.BetaBase64PDFSourceParam{Data: base64.StdEncoding.EncodeToString(content)}
		return blocks{{OfDocument: document}}, nil
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		if len(content) > largestImage {
			return nil, fmt.Errorf("the image is larger than %d bytes", largestImage)
		}
		image := &anthropic.BetaImageBlockParam{}
		image.Source.OfBase64 = &anthropic.BetaBase64ImageSourceParam{
			Data: base64.StdEncoding.EncodeToString(content), MediaType: anthropic.BetaBase64ImageSourceMediaType(kind),
		}
		return blocks{{OfImage: image}}, nil
	}
	return nil, nil
}

func (b *toolbox) write(ctx context.Context, in input) (blocks, error) {
	return text(fmt.Sprintf("wrote %d bytes to %s", len(in.Content), in.FilePath)), b.store(ctx, in.FilePath, in.Content)
}

func (b *toolbox) edit(ctx context.Context, in input) (blocks, error) {
	if in.OldString == "" {
		return nil, errors.New("old_string is required")
	}
	content, err := b.load(ctx, in.FilePath)
	if err != nil {
		return nil, err
	}
	found := bytes.Count(content, []byte(in.OldString))
	switch {
	case found == 0:
		return nil, fmt.Errorf("old_string is not in %s", in.FilePath)
	case found > 1 && !in.ReplaceAll:
		return nil, fmt.Errorf("old_string occurs %d times in %s; make it unique, or set replace_all", found, in.FilePath)
	case len(content)+found*(len(in.NewString)-len(in.OldString)) > largestFile:
		return nil, fmt.Errorf("%s would grow past %d bytes; use bash for it", in.FilePath, largestFile)
	}
	edited := strings.ReplaceAll(string(content), in.OldString, in.NewString)
	return text(fmt.Sprintf("edited %s (%d replaced)", in.FilePath, found)), b.store(ctx, in.FilePath, edited)
}

func (b *toolbox) glob(ctx context.Context, in input) (blocks, error) {
	if in.Pattern == "" || !doublestar.ValidatePattern(in.Pattern) {
		return nil, errors.New("pattern must be a glob, such as **/*.go")
	}
	base, pattern := doublestar.SplitPattern(in.Pattern)
	if !path.IsAbs(base) {
		base = path.Join(in.Path, base)
	}
	top, err := b.resolve(base)
	if err != nil {
		return nil, err
	}
	job := wire.Job{Op: wire.OpList, Path: top, Depth: strings.Count(pattern, "/") + 1}
	if strings.Contains(pattern, "**") {
		job.Depth = deepestGlob
	}
	entries, err := b.sandbox.Files(false).Do(ctx, job)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e wire.Entry) bool {
		return !doublestar.MatchUnvalidated(pattern, strings.TrimPrefix(e.Path, top+"/"))
	})
	slices.SortStableFunc(entries, func(a, b wire.Entry) int { return b.Modified.Compare(a.Modified) })
	var listed clipped
	for i, entry := range entries {
		if i == mostMatches {
			fmt.Fprintf(&listed, "[%d older matches were left out]\n", len(entries)-i)
			break
		}
		fmt.Fprintln(&listed, entry.Path)
	}
	return text(cmp.Or(listed.String(), "no matches")), nil
}

// An image of the user's may lack ripgrep.
const grepScript = `exec 2>&1 </dev/null
if command -v rg >/dev/null; then rg --line-number --with-filename --no-heading -e "$1" -- "$2"; else grep -rnIHE -e "$1" -- "$2"; fi`

func (b *toolbox) grep(ctx context.Context, in input) (blocks, error) {
	if in.Pattern == "" {
		return nil, errors.New("pattern is required")
	}
	top, err := b.resolve(in.Path)
	if err != nil {
		return nil, err
	}
	search, err := b.sandbox.Command(b.workdirs[0], "sh", "-c", grepScript, "grep", in.Pattern, top)
	if err != nil {
		return nil, err
	}
	defer search.Close()
	defer context.AfterFunc(ctx, func() { search.Close() })()
	var found clipped
	_, err = io.Copy(&found, search)
	return text(cmp.Or(found.String(), "no matches")), err
}
