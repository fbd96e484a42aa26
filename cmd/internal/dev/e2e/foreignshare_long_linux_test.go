//go:build long

package e2e

import "testing"

func TestMoreRoundTripsOverForeignShares(t *testing.T) {
	underEachShare(t, map[string]func(*testing.T){
		"random edits": TestAcceptingEverythingGivesTheGuestsTree,
		"host edits":   TestHostEditsDoNotDisturbTheGuest,
		"dependencies": TestReinstalledDependenciesLeaveTheHostsAlone,
		"odd paths":    TestOddAndLongPaths,
		"read-only":    TestGuestRootCannotReachPastTheShare,
	})
}

func TestCopyThatDoesNotFitSaysSo(t *testing.T) {
	w := newWorld(t)
	w.Setenv("BROMURE_SHARE", "copy")
	w.Do(w.Shell("yes | head -c 80000000 > big")).OK()
	w.Guest("true", "--disk", "64M").Exits(125).Says("does not fit", "raise --disk")
}
