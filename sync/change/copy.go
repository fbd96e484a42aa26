package change

// CopyTo makes dir a store of its own with the same changes pending, and no
// apply to undo. dir must be on the same file system, where it takes next to no space.
func (s *Store) CopyTo(dir string) error {
	// A damaged result is no loss to a copy whose disk will be exported again.
	set, err := s.store.OpenAnyway()
	if err != nil {
		return err
	}
	defer set.Close()
	return set.CopyTo(dir)
}
