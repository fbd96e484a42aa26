package delta

// Row is a change as listings show it.
type Row struct {
	*Change
	// Members are the changes that an ignored folder's row stands for.
	Members []Change
	// Tie is set on rows that land together or not at all. It is the first one's path.
	Tie string
}

// fold makes an ignored folder one row. A folder that is made or removed along
// with its content gets none.
func fold(changes []Change) []Row {
	rows := make([]Row, 0, len(changes))
	for i := 0; i < len(changes); i++ {
		c := &changes[i]
		switch {
		case c.Group != "" && !c.Withheld:
			end := i + 1
			for end < len(changes) && changes[end].Group == c.Group {
				end++
			}
			rows = append(rows, groupRow(changes[i:end]))
			i = end - 1
		case isImplied(c) && i+1 < len(changes) && Within(changes[i+1].Path, c.Path):
		default:
			rows = append(rows, Row{Change: c})
		}
	}
	return rows
}

func isImplied(c *Change) bool {
	if c.Old.Type == Folder {
		return c.New.Type == Absent
	}
	return c.Old.Type == Absent && c.New.Type == Folder && (c.New.Mode == 0o755 || c.New.Mode == 0o775)
}

func groupRow(members []Change) Row {
	row := Row{Change: new(members[0]), Members: members}
	if row.Path != row.Group {
		folder := Node{Type: Folder, Mode: 0o755}
		row.Change = &Change{Path: row.Group, Old: folder, New: folder, Traits: Traits{Ignored: true, Group: row.Group}}
	}
	row.Files, row.Bytes = 0, 0
	for i := range members {
		if m := &members[i]; m.Old.Type != Folder && m.New.Type != Folder {
			row.Files++
			row.Bytes += m.New.Size
		}
	}
	return row
}
