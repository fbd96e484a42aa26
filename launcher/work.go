package launcher

import (
	"context"

	"bromure/sync/land"
)

// Work says how to show and land what was last stored. It fails for a sandbox that is LogOnly.
func (s *Sandbox) Work() (land.Source, error) {
	changes, err := s.Changes()
	if err != nil {
		return land.Source{}, err
	}
	commits, err := s.History()
	if err != nil {
		return land.Source{}, err
	}
	return land.Source{
		Name: s.Label(), Changes: changes, History: commits, ShownFile: s.stored.Shown(),
		Fetch: func(ctx context.Context, paths []string, progress land.Progress) error {
			return s.Reporting(progress).Refresh(ctx, paths...)
		},
	}, nil
}
