package history

import "testing"

func TestACommitUnderAnyRefIsPending(t *testing.T) {
	for name, keep := range map[string]string{
		"a tag":          "git tag kept",
		"its own ref":    "git update-ref refs/backup/kept HEAD",
		"a remote's ref": "git update-ref refs/remotes/origin/kept HEAD",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oneCommit)
			w.guest("git checkout -q --detach; save b detached; " + keep + "; git checkout -q main")
			h := w.collect()
			equal(t, subjects(h), []string{"b detached"})
			w.importAs(h, "x")
			equal(t, w.host("git show x:b"), "detached")
			equal(t, h.Pending(), false)
		})
	}
}

func TestWhatWasFetchedIsNotTheAgents(t *testing.T) {
	w := newWorld(t, oneCommit)
	w.guest(`git clone -q . ../upstream; (cd ../upstream; save b upstream; git tag -am v2 v2)
		git remote add origin ../upstream; git fetch -q origin; git remote set-url origin https://example.com/upstream`)
	equal(t, w.collect().Pending(), false)
	w.guest("git tag mine")
	equal(t, len(w.collect().Tags()), 1)
}

func TestTagsComeHomeAsTags(t *testing.T) {
	w := newWorld(t, oneCommit+"; git tag taken; git branch topic; git update-ref refs/remotes/origin/main HEAD")
	w.guest(`git tag old; save b tagged; git tag -am notes v1; git tag -f taken > /dev/null; git tag topic; git tag origin/next; git tag '$(x)'`)
	made, _, err := w.collect().ImportTags(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tag := range made {
		names = append(names, tag.Name)
	}
	equal(t, names, []string{"bromure-x", "old", "bromure-origin-next", "bromure-taken", "bromure-topic", "v1"})
	equal(t, w.host("git rev-parse v1; git cat-file -t v1"), w.guest("git rev-parse v1; echo tag"))
	equal(t, w.host("git rev-parse taken topic old | uniq"), w.host("git rev-parse HEAD"))
	equal(t, w.host("git fsck --no-dangling; git branch --format='%(refname:short)'"), "main\ntopic")
	equal(t, w.collect().Pending(), false)
}

func TestAFastForwardBringsTheTagsOnItsBranch(t *testing.T) {
	w := newWorld(t, oneCommit)
	w.guest("save b two; git tag -am v1 v1; git checkout -q --detach; save c aside; git tag aside; git checkout -q main")
	w.apply("b")
	h := w.collect()
	w.forward(h)
	equal(t, w.host("git tag"), "v1")
	equal(t, h.Pending(), true)
}

func TestADamagedQuarantineIsFilledAgain(t *testing.T) {
	w := newWorld(t, oneCommit)
	w.guest("save b tagged; git tag -am notes v1")
	equal(t, w.collect().Incomplete(t.Context()), false)
	w.sh("sandbox", "for pack in quarantine-*/objects/pack/*.pack; do : > $pack; done")
	equal(t, w.open().Incomplete(t.Context()), true)
	equal(t, w.importAs(w.collect(), "x"), []string{"x", "v1"})
}
