package egress

import (
	"context"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"bromure/detect/config"
	"bromure/launcher/internal/egress/meter"
	"bromure/launcher/netlog"
)

// serveModel answers every call with 1,000 input and 100 output tokens, and counts the calls.
func serveModel(w *world) *atomic.Int32 {
	const usage = `"usage":{"input_tokens":1000,"output_tokens":100}`
	calls := new(atomic.Int32)
	w.serve(modelAPI, func(rw http.ResponseWriter, r *http.Request) {
		if !isWebSocket(r.Header) {
			_, _ = io.Copy(io.Discard, r.Body)
			calls.Add(1)
			rw.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(rw, gzipped("{"+usage+"}"))
			return
		}
		conn := must(websocket.Accept(rw, r, nil))
		for ctx := context.Background(); ; {
			if _, _, err := conn.Read(ctx); err != nil {
				return
			}
			calls.Add(1)
			_ = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"response.completed","response":{`+usage+`}}`))
		}
	})
	return calls
}

func (s *sandbox) callModel(model string) reply {
	return s.send("POST", modelAPI+"/v1/messages", `{"model":"`+model+`"}`, bearer, "Accept-Encoding: gzip")
}

func TestTokensAndCostAreLoggedByModel(t *testing.T) {
	w := newWorld(t)
	serveModel(w)
	for _, c := range []Config{withAPI(modelAPI), withSecret("api.example.com")} {
		c.Prices = map[string]config.Price{"own": {Input: 1, Output: 10}}
		s := w.sandbox(c)
		for _, model := range []string{"claude-opus-4-5-20251101", "own", "own", "unheard-of"} {
			s.callModel(model).want(t, http.StatusOK)
		}
		s.get(modelAPI+"/v1/responses/earlier", bearer).want(t, http.StatusOK)
		s.end()

		got := must(netlog.Read(s.dir)).Models
		if len(got) != 3 {
			t.Fatalf("logged %+v", got)
		}
		if m := got[0]; m.Calls != 1 || math.Abs(*m.Cost-0.0075) > 1e-9 || m.PricedOn != meter.PriceDate {
			t.Errorf("logged %+v", m)
		}
		if m := got[1]; m.Calls != 2 || m.Input != 2000 || m.Output != 200 || math.Abs(*m.Cost-0.004) > 1e-9 || m.PricedOn != "config" {
			t.Errorf("logged %+v", m)
		}
		if m := got[2]; m.Name != "unheard-of" || m.Total() != 1100 || m.Cost != nil {
			t.Errorf("logged %+v", m)
		}
	}
}

func TestBudgetRefusesFurtherCallsAlsoAfterAResume(t *testing.T) {
	for _, c := range []struct {
		budget      config.Budget
		model, want string
	}{
		{config.Budget{Tokens: 2000}, "unheard-of", "the budget of 2000 tokens is spent;"},
		{config.Budget{Dollars: 0.01}, "claude-opus-4-5", "the budget of $0.01 is spent;"},
		{config.Budget{Dollars: 0.04}, "unheard-of", "a model with no price"},
	} {
		w := newWorld(t)
		calls := serveModel(w)
		settings := withAPI(modelAPI)
		settings.Budget = c.budget
		s := w.sandbox(settings)
		s.callModel(c.model).want(t, http.StatusOK)
		s.callModel(c.model).want(t, http.StatusOK)
		s.callModel(c.model).want(t, http.StatusPaymentRequired, c.want, "--budget")
		s.end()
		resumed := w.sandboxIn(s.dir, settings)
		resumed.callModel(c.model).want(t, http.StatusPaymentRequired, c.want)
		if calls.Load() != 2 {
			t.Errorf("%v: the model was called %d times", c.budget, calls.Load())
		}
		resumed.get(modelAPI+"/v1/models", bearer).want(t, http.StatusOK)
	}
}

func TestBudgetEndsAWebSocket(t *testing.T) {
	w := newWorld(t)
	calls := serveModel(w)
	c := withAPI(modelAPI)
	c.Budget.Tokens = 2000
	s := w.sandbox(c)
	conn := dialWebSocket(t, s, modelAPI+"/v1/responses")
	for range 2 {
		converse(t, conn, `{"type":"response.create","model":"asked-for"}`)
	}
	if got := converse(t, conn, strings.Repeat("x", 1<<20)); !strings.HasPrefix(got, `{"type":"error","status":402,`) || !strings.Contains(got, "budget") {
		t.Errorf("got %s", got)
	}
	if _, _, err := conn.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("got %v", err)
	}
	s.get(modelAPI+"/v1/responses", bearer, "Connection: Upgrade", "Upgrade: websocket").want(t, http.StatusPaymentRequired)
	if m := s.log.Summary().Models; calls.Load() != 2 || len(m) != 1 || m[0].Name != "asked-for" || m[0].Calls != 2 || m[0].Total() != 2200 {
		t.Errorf("after %d calls, logged %+v", calls.Load(), m)
	}
}

func TestAReplyThatCannotBeCountedIsNotFree(t *testing.T) {
	const start = `data: {"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1}}}` + "\n\n"
	for name, c := range map[string]struct {
		path, reply string
		status      int
		free        bool
	}{
		"cut before its counts":     {"/v1/responses", `data: {"type":"response.created"}` + "\n\n", http.StatusOK, false},
		"cut after its first count": {"/v1/messages", start + strings.Repeat(`data: {"delta":"word"}`+"\n\n", 50), http.StatusOK, false},
		"cut inside its counts":     {"/v1/messages", `{"usage":{"input_tokens":5,`, http.StatusOK, false},
		"not JSON":                  {"/an/api/of/its/own", "\x00\x01 protobuf", http.StatusOK, false},
		"empty":                     {"/v1/messages", "", http.StatusOK, false},
		"refused":                   {"/v1/messages", "overloaded", http.StatusServiceUnavailable, true},
		"failed at once":            {"/v1/messages", `data: {"type":"error"}`, http.StatusOK, true},
		"a count of tokens":         {"/v1/messages/count_tokens", `{"input_tokens":5}`, http.StatusOK, true},
	} {
		w := newWorld(t)
		w.serve(modelAPI, func(rw http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			rw.WriteHeader(c.status)
			_, _ = io.WriteString(rw, c.reply)
		})
		settings := withAPI(modelAPI)
		settings.Budget.Tokens = 1000
		s := w.sandbox(settings)
		s.send("POST", modelAPI+c.path, `{"model":"m"}`, bearer).want(t, c.status)
		s.end()
		if free := w.sandboxIn(s.dir, settings).callModel("m").StatusCode != http.StatusPaymentRequired; free != c.free {
			t.Errorf("%s: free is %t, with %+v", name, free, must(netlog.Read(s.dir)).Models)
		}
	}
}

func TestACallThatTheGuestDropsIsChargedForItsPrompt(t *testing.T) {
	prompt := `{"type":"response.create","model":"m","input":"` + strings.Repeat("word ", 60_000) + `"}`
	for _, webSocket := range []bool{false, true} {
		w := newWorld(t)
		ctx, drop := context.WithCancel(t.Context())
		w.serve(modelAPI, func(rw http.ResponseWriter, r *http.Request) {
			defer drop()
			if !webSocket {
				_, _ = io.Copy(io.Discard, r.Body)
				drop()
				<-r.Context().Done()
				return
			}
			conn := must(websocket.Accept(rw, r, nil))
			conn.SetReadLimit(-1)
			_, _, _ = conn.Read(context.Background())
		})
		s := w.sandbox(withAPI(modelAPI))
		if webSocket {
			_ = dialWebSocket(t, s, modelAPI+"/v1/responses").Write(t.Context(), websocket.MessageText, []byte(prompt))
			<-ctx.Done()
		} else if res, err := s.client(true).Do(request("POST", modelAPI+"/v1/responses", prompt, bearer).WithContext(ctx)); err == nil {
			res.Body.Close()
		}
		s.end()
		if m := must(netlog.Read(s.dir)).Models; len(m) != 1 || m[0].Name != "m" || m[0].Estimated != 1 || m[0].Input < 60_000 {
			t.Errorf("WebSocket %t: logged %+v", webSocket, m)
		}
	}
}
