// What a second revision costs while a change rolls out.

package main

import (
	"fmt"
	"strings"
	"time"
)

// twoRevisions keeps one edit at its first step.
func twoRevisions(size size) {
	var memory [2]sample
	for side, more := range []string{"", fmt.Sprintf(onGateway, "RolloutPolicy", "steps: [{proxies: 1, hold: 1h}]")} {
		folder, edit := shape{app: hostedApp, more: more}.write(fmt.Sprint("revisions-", side), size.routes)
		c := contend(*chanceryBin, folder, 0)
		edit("/v1")
		c.awaitRoute("/v1")
		isStaged := strings.Contains(get("http://127.0.1.1:18001/debug/rollouts"), "rolling")
		require(isStaged == (more != ""), "whether the edit is rolling out is %t", isStaged)
		time.Sleep(5 * time.Second)
		memory[side].addMemory(c.chancery.residentKiB())
		c.stop()
	}
	table("After one edit among "+grouped(size.routes)+" routes", "", "One revision", "Two revisions")
	row("Chancery's memory", memory[0], memory[1], atMost(100*memory[1].over(memory[0]), 105, "%"))
}
