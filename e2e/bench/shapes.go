// How the costs of Chancery and of Envoy grow in the shapes that configurations really have.

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// shape has a route `probe` on the host of the first app. An edit gives that route a new prefix.
type shape struct {
	name string
	// share is the larger size, in fifths of the usual number of routes.
	share int
	// app is the manifests of the nth part, and more those that there are once.
	app  func(n int) string
	more string
	// isOneFile puts everything into the file that is edited.
	isOneFile bool
}

// shapeCosts are those of one shape at one size.
type shapeCosts struct{ start, own, inProxy, edit, editInProxy, live, explain sample }

func hostedApp(n int) string { return appFile(appName(n), "/api", 8000) }

func onHost(n int, hostnames string) string {
	return strings.Replace(appFile(appName(n), "/"+appName(n), 8000), "["+hostOf(appName(n))+"]", hostnames, 1)
}

func ownGateway(n int) string {
	name := appName(n)
	return strings.Replace(gatewayManifest, "{name: bench}", "{name: "+name+"}", 1) + "---\n" +
		strings.Replace(onHost(n, "[]"), "[{name: bench}]", "[{name: "+name+"}]", 1)
}

const onGateway = `---
apiVersion: chancery.dev/v1alpha1
kind: %s
metadata: {name: bench}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: bench}]
  %s
`

var allShapes = []shape{
	{name: "A host for each route, all in one file", share: 5, app: hostedApp, isOneFile: true},
	{name: "A policy on the Gateway", share: 5, app: hostedApp,
		more: fmt.Sprintf(onGateway, "AuthPolicy", "authorization: {defaultAction: Allow, rules: [{action: Deny, clientCIDRs: [192.0.2.0/24]}]}")},
	{name: "All routes on one host", share: 5, app: func(n int) string { return onHost(n, "["+hostOf(appName(0))+"]") }},
	{name: "A wildcard for each route", share: 5, app: func(n int) string { return onHost(n, "['*."+hostOf(appName(n))+"']") }},
	{name: "Hosts, and 50 routes without one", share: 2, app: hostedApp, more: hostlessRoutes()},
	{name: "A Gateway for each route", share: 2, app: ownGateway},
}

func shapes(size size) {
	startBackends()
	for index, shape := range allShapes {
		large := size.routes * shape.share / 5
		few, many := shape.measure(fmt.Sprint("few-", index), large/10, size), shape.measure(fmt.Sprint("many-", index), large, size)
		table(shape.name, "", grouped(large/10), grouped(large))
		compare := func(label string, few, many sample) { row(label, few, many, atMost(many.over(few), 12, "×")) }
		compare("Chancery's CPU until a proxy is ready", few.start, many.start)
		compare("Chancery's memory", few.own, many.own)
		compare("Envoy's memory", few.inProxy, many.inProxy)
		compare("A route edit: Chancery's CPU", few.edit, many.edit)
		compare("A route edit: Envoy's CPU", few.editInProxy, many.editInProxy)
		compare("A route edit: time until it is live", few.live, many.live)
		compare("Explaining a request: Chancery's CPU", few.explain, many.explain)
	}
	rollingUpdate(size)
}

// write returns the folder's path, and a function that gives the probe a prefix.
func (s shape) write(folder string, count int) (string, func(prefix string)) {
	var beside strings.Builder
	for n := range count {
		if s.isOneFile {
			beside.WriteString("---\n" + s.app(n+1))
		} else {
			save(folder+"/"+appName(n+1)+".yaml", s.app(n+1))
		}
	}
	save(folder+"/gateway.yaml", gatewayManifest+s.more+"---\n"+serviceManifest("probe")+"---\n"+sliceManifest("probe", backendPorts[0]))
	edit := func(prefix string) {
		save(folder+"/probe.yaml", routeManifest(appName(0), "bench", prefix, "{name: probe, port: 80}")+beside.String())
	}
	edit("/v0")
	return filepath.Join(scratch, folder), edit
}

func (s shape) measure(name string, count int, size size) (costs shapeCosts) {
	folder, edit := s.write(name, count)
	c := contend(*chanceryBin, folder, 0)
	costs.start.addTime(c.chancery.cpu())
	// The allocator takes a second or two to give back what the start took.
	time.Sleep(3 * time.Second)
	c.envoy.settle()
	costs.own.addMemory(c.chancery.residentKiB())
	costs.inProxy.addMemory(c.envoy.residentKiB())
	for serial := range size.changes/3 + 1 {
		prefix, before := fmt.Sprint("/v", serial+1), c.envoy.threadCPU("envoy")
		costs.edit.addTime(c.chancery.cost(func() { costs.live.addTime(timed(func() { edit(prefix); c.awaitRoute(prefix) })) }))
		c.envoy.settle()
		costs.editInProxy.addTime(c.envoy.threadCPU("envoy") - before)
		costs.explain.addTime(c.chancery.cost(func() {
			answer := get(fmt.Sprint("http://127.0.1.1:18001/debug/explain?url=http://", hostOf(appName(0)), ":", gatewayPort, prefix))
			require(strings.Contains(answer, "default/probe"), "the explanation is %s", answer)
		}))
	}
	c.stop()
	check(os.RemoveAll(folder))
	return costs
}

func (c *contender) awaitRoute(prefix string) {
	request := must(http.NewRequest("GET", strings.TrimSuffix(c.url, "/api")+prefix, nil))
	request.Host = hostOf(appName(0))
	await(prefix+" is served", func() bool {
		response := must(http.DefaultClient.Do(request))
		check(response.Body.Close())
		return response.StatusCode == http.StatusOK
	})
}

// rollingUpdate changes one of a Service's slices of 100 endpoints, as Kubernetes does for each pod.
func rollingUpdate(size size) {
	var own, inProxy [2]sample
	counts := [2]int{size.routes / 500, size.routes / 50}
	for side, slices := range counts {
		name := fmt.Sprint("rolling-", side)
		write := func(index, count int) {
			endpoints := make([]string, count)
			for n := range endpoints {
				endpoints[n] = fmt.Sprintf("{addresses: [10.1.%d.%d]}", index, n+1)
			}
			slice, _, _ := strings.Cut(strings.Replace(sliceManifest("large", 8000), "{name: large", fmt.Sprint("{name: large-", index), 1), "endpoints:")
			save(fmt.Sprint(name, "/", index, ".yaml"), slice+"endpoints: ["+strings.Join(endpoints, ", ")+"]\n")
		}
		save(name+"/gateway.yaml", strings.Join([]string{gatewayManifest, serviceRoute("large", "bench", "large"), serviceManifest("large")}, "---\n"))
		for index := range slices {
			write(index, 100)
		}
		c := contend(*chanceryBin, filepath.Join(scratch, name), 0)
		for serial := range size.changes {
			before := c.envoy.threadCPU("envoy")
			own[side].addTime(c.chancery.cost(func() { write(0, 99-serial); time.Sleep(200 * time.Millisecond) }))
			c.envoy.settle()
			inProxy[side].addTime(c.envoy.threadCPU("envoy") - before)
			held := get("http://127.0.0.1:9901/stats?filter=large.*membership_total")
			require(strings.HasSuffix(held, fmt.Sprintln(":", slices*100-1-serial)), "Envoy has %s", held)
		}
		c.stop()
	}
	table("One Service in a rolling update", "", grouped(counts[0]*100)+" endpoints", grouped(counts[1]*100)+" endpoints")
	row("One endpoint less: Chancery's CPU", own[0], own[1], atMost(own[1].over(own[0]), 12, "×"))
	row("One endpoint less: Envoy's CPU", inProxy[0], inProxy[1], atMost(inProxy[1].over(inProxy[0]), 12, "×"))
}
