package provision

import (
	"path/filepath"

	"bromure/detect/agent"
	"bromure/launcher/internal/agent/conversation"
)

// Conversations returns the store of the profile's conversations in the
// project. Of in, it needs Profile, Project, Dirs and Getenv.
func Conversations(in Input) *conversation.Store {
	p := &planner{Input: in}
	main := in.Project.Root
	if filepath.Base(in.Project.CommonDir) == ".git" {
		main = filepath.Dir(in.Project.CommonDir)
	}
	fields := agent.PlaceFields(in.Project.Cwd, main)
	store := &conversation.Store{Dir: conversation.Dir(in.Dirs.State, in.Project.Repository(), in.Profile.Name)}
	for _, listed := range in.Profile.Conversations.Shelves {
		shelf, dir := conversation.Shelf{Shelf: listed}, fields.Replace(listed.Dir)
		shelf.Dir, shelf.Mark = p.agentFile(dir), fields.Replace(listed.Mark)
		if !listed.Private {
			shelf.Host = p.hostPath(dir)
		}
		if !p.inProject(p.guestPath(dir)) {
			store.Shelves = append(store.Shelves, shelf)
		}
	}
	return store
}
