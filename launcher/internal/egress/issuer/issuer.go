// Package issuer gets credentials that expire, as the user's own agent would: from
// a command, or from a cloud's SDK. They stay on the host.
//
// Each is fetched by a process of its own, which has the user's variables. So the
// SDKs' usual chains work in a supervisor too, which has none.
package issuer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/bounded"
	"bromure/launcher/internal/vm/child"
)

const (
	// A sign-in may wait for the user's browser.
	timeLimit = 3 * time.Minute
	maxOutput = 64 << 10
	// expiryMargin is how long before its end a credential is replaced.
	expiryMargin = time.Minute
)

// An Issuer says how to get a credential. It is plain data, and holds real secrets.
type Issuer struct {
	agent.Issuer
	// Env and Dir are those of each process that it starts.
	Env []string
	Dir string
	// First is what it gave when the run began, while the user could still be asked.
	First Credential
}

// A Credential is a token, or else AWS keys.
type Credential struct {
	Token string
	// Headers are those that go with it, or all that an issuer of headers gives.
	Headers map[string]string

	// The names are those that AWS's credential_process prints.
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string
	Expiration      time.Time
}

// Value returns the token, or what an issuer of headers gave for that header.
func (c Credential) Value(header string) string { return cmp.Or(c.Token, c.Headers[header]) }

func (c Credential) expired() bool { return time.Until(c.Expiration) < expiryMargin }

// Issue gets a new credential. What the commands tell the user goes to messages.
func (i *Issuer) Issue(ctx context.Context, messages io.Writer) (Credential, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errors.New("it took more than three minutes"))
	defer cancel()
	credential, err := i.fetch(ctx, messages)
	if err != nil && len(i.SignIn) > 0 {
		if err = i.run(ctx, i.command(i.SignIn), messages, messages); err == nil {
			credential, err = i.fetch(ctx, messages)
		}
	}
	if credential.Expiration.IsZero() {
		credential.Expiration = time.Now().Add(cmp.Or(i.Lifetime, 5*time.Minute) + expiryMargin)
	}
	return credential, err
}

func (i *Issuer) fetch(ctx context.Context, messages io.Writer) (Credential, error) {
	if len(i.Command) == 0 {
		return i.askSDK(ctx)
	}
	out := bounded.Buffer{Limit: maxOutput}
	if err := i.run(ctx, i.command(i.Command), &out, messages); err != nil {
		return Credential{}, err
	}
	return parse(i.Kind, strings.TrimSpace(config.Text(out.Data)))
}

// parse never quotes the output, which may hold the credential.
func parse(kind agent.IssuerKind, output string) (c Credential, err error) {
	switch kind {
	case agent.AWS:
		nested := struct {
			*Credential
			Credentials *Credential
		}{&c, &c}
		if json.Unmarshal([]byte(output), &nested) != nil || c.AccessKeyID == "" || c.SecretAccessKey == "" {
			return c, errors.New("its command printed no AccessKeyId and SecretAccessKey as JSON")
		}
	case agent.Headers:
		if json.Unmarshal([]byte(output), &c.Headers) != nil {
			return c, errors.New("its command printed no JSON object of headers")
		}
	default:
		if c.Token = output; output == "" || strings.ContainsFunc(output, unicode.IsControl) {
			return c, errors.New("its command must print the key alone, on one line")
		}
	}
	return c, nil
}

func (i *Issuer) askSDK(ctx context.Context) (c Credential, err error) {
	cmd, err := child.Self(Role)
	if err != nil {
		return c, err
	}
	cmd.Stdin = strings.NewReader(string(i.Kind))
	out := bounded.Buffer{Limit: maxOutput}
	var complaints bounded.Tail
	if err := i.run(ctx, cmd, &out, &complaints); err != nil {
		return c, errors.New(cmp.Or(strings.TrimPrefix(complaints.Line(), "bromure: "), err.Error()))
	}
	return c, json.Unmarshal(out.Data, &c)
}

// command leaves the search of PATH to env, since this process may have none.
func (i *Issuer) command(args []string) *exec.Cmd {
	return &exec.Cmd{Path: "/usr/bin/env", Args: append([]string{"env", "--"}, args...)}
}

func (i *Issuer) run(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer) error {
	cmd.Env, cmd.Dir = i.Env, i.Dir
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// A password manager may leave its daemon behind, holding the pipe.
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(os.Kill) })() // it may have ended already
	if err := cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("its command failed (%w)", err))
	}
	return nil
}
