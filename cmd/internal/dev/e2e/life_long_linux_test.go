//go:build long

package e2e

import "testing"

func TestAThousandKillsLoseNoLine(t *testing.T) {
	var total kills
	for seed := *lifeSeed + 100; total.vm+total.apply+total.undo < 1000 && !t.Failed(); seed++ {
		killed := live(t, seed, 30, 16)
		total = kills{total.vm + killed.vm, total.apply + killed.apply, total.undo + killed.undo}
	}
	t.Logf("killed %+v", total)
}

func TestAPowerCutAtEveryStepOfARun(t *testing.T)    { cutPowerDuringARun(t, 1) }
func TestAPowerCutAtEveryStepOfAResume(t *testing.T) { cutPowerDuringAResume(t, 1) }
