package e2b

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"bromure/cmd/internal/sdk"
)

func (s *Server) addControlRoutes() {
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, []byte) error{
		"POST /sandboxes":                 s.create,
		"POST /v2/sandboxes":              s.create,
		"GET /sandboxes":                  s.list,
		"GET /v2/sandboxes":               s.list,
		"GET /sandboxes/{id}":             withSandbox(s, getInfo),
		"DELETE /sandboxes/{id}":          withSandbox(s, kill),
		"POST /sandboxes/{id}/connect":    withSandbox(s, connect),
		"POST /v2/sandboxes/{id}/connect": withSandbox(s, connect),
		"POST /sandboxes/{id}/resume":     withSandbox(s, connect),
		"POST /sandboxes/{id}/pause":      withSandbox(s, pause),
		"POST /sandboxes/{id}/timeout":    withSandbox(s, setTimeout),
	} {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var body []byte
			err := cmp.Or(s.checkKey(r), limitBody(w, r, maxControlBody))
			if err == nil {
				body, err = io.ReadAll(r.Body)
			}
			if err == nil {
				err = handle(w, r, body)
			}
			if err != nil {
				refuse(w, r, err)
			}
		})
	}
}

// A sandboxRequest is the body of any call on one sandbox.
type sandboxRequest struct {
	Timeout *float64 `json:"timeout"`
	Memory  *bool    `json:"memory"`
}

func withSandbox(s *Server, handle func(http.ResponseWriter, *http.Request, *sandbox, sandboxRequest) error) func(http.ResponseWriter, *http.Request, []byte) error {
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		b := s.find(r.PathValue("id"))
		if b == nil {
			return unknownSandbox(r.PathValue("id"))
		}
		given, err := decode[sandboxRequest](body)
		if err != nil {
			return err
		}
		return handle(w, r, b, given)
	}
}

// A description has the fields of every reply about a sandbox.
type description struct {
	SandboxID   string            `json:"sandboxID"`
	TemplateID  string            `json:"templateID"`
	ClientID    string            `json:"clientID"`
	EnvdVersion string            `json:"envdVersion"`
	AccessToken string            `json:"envdAccessToken"`
	Domain      string            `json:"domain"`
	State       string            `json:"state"`
	StartedAt   time.Time         `json:"startedAt"`
	EndAt       time.Time         `json:"endAt"`
	CPUs        int               `json:"cpuCount"`
	MemoryMB    int64             `json:"memoryMB"`
	DiskMB      int64             `json:"diskSizeMB"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	Internet    *bool             `json:"allowInternetAccess,omitempty"`
	Network     *network          `json:"network,omitempty"`
	Lifecycle   struct {
		OnTimeout  string `json:"onTimeout"`
		AutoResume bool   `json:"autoResume"`
	} `json:"lifecycle"`
}

func (b *sandbox) describe() description {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.machine.Size
	d := description{
		SandboxID: b.id, TemplateID: baseTemplate, ClientID: "bromure", EnvdVersion: envdVersion, AccessToken: b.token,
		// Otherwise getHost would name a host of E2B's, and send it the client's traffic.
		Domain: "bromure.invalid",
		State:  "running", StartedAt: b.startedAt, EndAt: b.endAt, CPUs: size.CPUs, MemoryMB: size.Memory >> 20, DiskMB: size.Disk >> 20,
		Metadata: b.asked.Metadata, Internet: b.asked.Internet, Network: b.asked.Network,
	}
	if b.paused {
		d.State = "paused"
	}
	d.Lifecycle.OnTimeout, d.Lifecycle.AutoResume = "kill", b.asked.AutoResume.Enabled
	if b.asked.AutoPause {
		d.Lifecycle.OnTimeout = "pause"
	}
	return d
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, body []byte) error {
	asked, err := decode[newSandbox](body)
	if err != nil {
		return err
	}
	timeout, err := lifetime(asked.Timeout)
	if err != nil {
		return err
	}
	b := &sandbox{server: s, token: randomHex(32), asked: asked, startedAt: time.Now()}
	if b.spec, err = asked.spec(); err != nil {
		return err
	}
	b.spec.Workspaces = s.options.Workspaces
	b.changing.Lock()
	defer b.changing.Unlock()
	if err := b.boot(r.Context(), func(ctx context.Context) (*sdk.Box, error) { return s.options.Source.Start(ctx, b.spec) }); err != nil {
		return err
	}
	b.setTimeout(timeout, false)
	answer(w, http.StatusCreated, b.describe())
	return nil
}

func getInfo(w http.ResponseWriter, _ *http.Request, b *sandbox, _ sandboxRequest) error {
	answer(w, http.StatusOK, b.describe())
	return nil
}

func kill(w http.ResponseWriter, _ *http.Request, b *sandbox, _ sandboxRequest) error {
	b.kill()
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func connect(w http.ResponseWriter, r *http.Request, b *sandbox, given sandboxRequest) error {
	timeout, err := lifetime(given.Timeout)
	if err != nil {
		return err
	}
	resumed, err := b.wake(r.Context(), timeout, isNotFalse(given.Memory))
	if err == nil && resumed {
		answer(w, http.StatusCreated, b.describe())
	} else if err == nil {
		answer(w, http.StatusOK, b.describe())
	}
	return err
}

func pause(w http.ResponseWriter, _ *http.Request, b *sandbox, given sandboxRequest) error {
	err := b.pause(isNotFalse(given.Memory))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func setTimeout(w http.ResponseWriter, _ *http.Request, b *sandbox, given sandboxRequest) error {
	timeout, err := lifetime(given.Timeout)
	if err == nil {
		b.setTimeout(timeout, false)
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, _ []byte) error {
	query := r.URL.Query()
	if r.URL.Path == "/sandboxes" {
		query.Set("state", "running")
	}
	var all []description
	for _, b := range s.all() {
		all = append(all, b.describe())
	}
	page, next, err := choosePage(all, query)
	if err != nil {
		return err
	}
	if next != "" {
		w.Header().Set("X-Next-Token", next)
	}
	answer(w, http.StatusOK, page)
	return nil
}

// choosePage's token is the last start time, so a kill between pages skips nothing.
func choosePage(all []description, query url.Values) (page []description, next string, err error) {
	wanted, err := listFilter(query)
	if err != nil {
		return nil, "", err
	}
	limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	last, tokenErr := strconv.ParseInt(cmp.Or(query.Get("nextToken"), "0"), 10, 64)
	if limitErr != nil || limit < 1 || tokenErr != nil {
		return nil, "", failf(invalid, "limit must be a positive number, and nextToken one that was given out")
	}
	direction := -1
	if query.Get("order") == "asc" {
		direction = 1
	}
	page = []description{}
	for _, d := range all {
		if wanted(d) && (last == 0 || cmp.Compare(d.StartedAt.UnixNano(), last) == direction) {
			page = append(page, d)
		}
	}
	slices.SortFunc(page, func(a, b description) int {
		return direction * cmp.Compare(a.StartedAt.UnixNano(), b.StartedAt.UnixNano())
	})
	if len(page) > limit {
		return page[:limit], strconv.FormatInt(page[limit-1].StartedAt.UnixNano(), 10), nil
	}
	return page, "", nil
}

func listFilter(query url.Values) (func(description) bool, error) {
	pairs, err := url.ParseQuery(query.Get("metadata"))
	var after time.Time
	if err == nil && query.Has("startedAfter") {
		after, err = time.Parse(time.RFC3339, query.Get("startedAfter"))
	}
	if err != nil {
		return nil, failf(invalid, "the list's filter is malformed: %v", err)
	}
	// Clients escape each key and value once more before they join them.
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	states := strings.Join(query["state"], ",")
	return func(d description) bool {
		for key := range pairs {
			if value, found := d.Metadata[unescape(key)]; !found || value != unescape(pairs.Get(key)) {
				return false
			}
		}
		return (states == "" || slices.Contains(strings.Split(states, ","), d.State)) &&
			!d.StartedAt.Before(after) && cmp.Or(query.Get("template"), baseTemplate) == baseTemplate
	}, nil
}
