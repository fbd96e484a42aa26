package provision

import (
	"path/filepath"

	"bromure/detect/agent"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/conversation"
)

// Conversations returns the store of the profile's conversations in the project.
func Conversations(h Host, project project.Project, profile agent.Profile) *conversation.Store {
	p := forAgent(h, project, profile)
	main := project.Root
	if filepath.Base(project.CommonDir) == ".git" {
		main = filepath.Dir(project.CommonDir)
	}
	fields := agent.PlaceFields(project.Cwd, main)
	store := &conversation.Store{Dir: conversation.Dir(h.Dirs.State, project.Repository(), profile.Name)}
	for _, listed := range profile.Conversations.Folders {
		folder, dir := conversation.Folder{ConversationFolder: listed}, fields.Replace(listed.Dir)
		folder.Dir, folder.Mark = p.agentFile(dir), fields.Replace(listed.Mark)
		if !listed.Private {
			folder.Host = p.hostPath(dir)
		}
		if !p.inProject(p.guestPath(dir)) {
			store.Folders = append(store.Folders, folder)
		}
	}
	return store
}
