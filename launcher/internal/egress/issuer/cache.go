package issuer

import (
	"context"
	"io"
	"sync"
	"time"
)

// A guest can provoke rejections, and must not make the host run a command without end.
const leastInterval = 10 * time.Second

// A Cache keeps an issuer's credential until it expires. It is safe for concurrent use.
type Cache struct {
	issuer *Issuer

	mu       sync.Mutex // held while a credential is issued
	current  Credential
	err      error
	issuedAt time.Time
}

// NewCache starts with the issuer's first credential.
func NewCache(i *Issuer) *Cache { return &Cache{issuer: i, current: i.First} }

// Current returns a credential that has not expired, if one can be had.
func (c *Cache) Current(ctx context.Context) (Credential, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.current.expired() {
		return c.current, nil
	}
	return c.renew(ctx)
}

// Renewed is Current for when a server has rejected the credential.
func (c *Cache) Renewed(ctx context.Context) (Credential, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.renew(ctx)
}

// Stored returns the latest credential, and starts nothing.
func (c *Cache) Stored() Credential {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

func (c *Cache) renew(ctx context.Context) (Credential, error) {
	if time.Since(c.issuedAt) >= leastInterval {
		var fresh Credential
		if fresh, c.err = c.issuer.Issue(ctx, io.Discard); c.err == nil {
			c.current = fresh
		}
		c.issuedAt = time.Now()
	}
	return c.current, c.err
}
