// Writing the statuses of many new routes, beside what the API server needs for the same writes without Chancery.

package main

import "fmt"

// bareStatus is like the one that Chancery writes.
const bareStatus = `{"status": {"parents": [{
  "parentRef": {"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "other"},
  "controllerName": "example.com/gateway-controller",
  "conditions": [
    {"type": "Accepted", "status": "True", "reason": "Accepted", "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"},
    {"type": "ResolvedRefs", "status": "True", "reason": "ResolvedRefs", "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}
  ]}]}}`

func statusBurst(size size) {
	c := startCluster()
	defer c.stop()
	c.createService("shared")
	watch, routes := c.watchRoutes(), 0
	create := func(gateway string) {
		burst(routes, routes+size.burst, func(index int) { c.create(routesPath, serviceRoute(appName(index), gateway, "shared")) })
		routes += size.burst
	}

	var creating, patching, total, lag sample
	for range size.runs {
		creating.addTime(timed(func() { create("other") }))
		patching.addTime(timed(func() {
			burst(routes-size.burst, routes, func(index int) { c.patch(routesPath+"/"+appName(index)+"/status", bareStatus) })
			watch.awaitAccepted(routes)
		}))
	}
	chancery := c.serve()
	defer chancery.kill()
	for range size.runs {
		chancery.settle()
		total.addTime(timed(func() {
			create("bench")
			lag.addTime(timed(func() { watch.awaitAccepted(routes) }))
		}))
	}

	table(fmt.Sprintf("%s routes created at once", grouped(size.burst)), "", "Measured")
	row("Creating them, without Chancery", creating, noTarget)
	row("Patching their statuses, without Chancery", patching, noTarget)
	row("From the last creation to Chancery's last status", lag, noTarget)
	row("From the first creation to Chancery's last status; ÷ the patching", total, atMost(total.over(patching), 1.5, "×"))
}
