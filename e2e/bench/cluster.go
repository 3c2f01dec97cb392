// End to end in a large cluster, where every route has a Service and an EndpointSlice of its own.

package main

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"
)

const churnPerSecond = 50

// estate is a cluster whose apps are numbered from 0, with its Chancery and its Envoy.
type estate struct {
	*cluster
	chancery *process
	proxy    *envoy
	watch    *routeWatch
	apps     int
}

func largeCluster(size size) {
	e := &estate{cluster: startCluster()}
	defer e.stop()
	e.chancery, e.watch = e.serve(), e.watchRoutes()
	few := size.routes / 100
	e.grow(few)
	smallMove, _ := e.moveEndpoints(few, size.changes)
	e.proxy.stop()
	e.grow(size.routes)

	var idle, resident, restarted, envoyResident sample
	before := e.chancery.cpu()
	elapsed := timed(func() { time.Sleep(size.idle) })
	idle.add(100*(e.chancery.cpu()-before).Seconds()/elapsed.Seconds(), "% of a core")
	envoyResident.addMemory(e.proxy.residentKiB())
	largeMove, moveCPU := e.moveEndpoints(size.routes, size.changes)
	var alone, route, routeCPU, busyRoute sample
	for range size.changes {
		alone.addTime(e.applyTableAlone())
		name := e.prepareApp()
		routeCPU.addTime(e.chancery.cost(func() {
			route.addTime(e.addRoute(name))
			await("the route's status", func() bool { _, known := e.watch.accepted.Load(name); return known })
		}))
	}
	stopChurn := e.churn(size.routes)
	for range size.changes {
		busyRoute.addTime(e.addRoute(e.prepareApp()))
	}
	rate := stopChurn()
	resident.addMemory(e.chancery.residentKiB())

	e.chancery.signal(syscall.SIGTERM)
	e.chancery = e.serve()
	defer e.chancery.kill()
	e.addRoute(e.prepareApp())
	restarted.addMemory(e.chancery.residentKiB())

	e.proxy.stop()
	kubectl("create", "--filename", save("shards.yaml", inShards))
	await("the shards", func() bool {
		return strings.Contains(get("http://"+debugAddress+"/debug/snapshots/"+gatewayName+"?type=scope"), routeTableName)
	})
	e.proxy = startEnvoy()
	defer e.proxy.stop()
	e.rest()
	var shardedRoute sample
	for range size.changes {
		shardedRoute.addTime(e.addRoute(e.prepareApp()))
	}

	table(grouped(size.routes)+" routes, Services and EndpointSlices in a cluster", "", "Measured")
	row("Resident, having seen them created and changed", resident, atMost(resident.median(), 45, " MiB"))
	row("Resident, after a restart", restarted, atMost(restarted.median(), 45, " MiB"))
	row("CPU when idle", idle, atMost(idle.median(), 0.5, "%"))
	row("Envoy, resident", envoyResident, noTarget)
	row("Envoy alone, from a new route table to its first 200", alone, noTarget)
	row("A new route and cluster, to the first 200; ÷ Envoy alone", route, atMost(route.over(alone), 2, "×"))
	row("The same: Chancery's CPU, with the status", routeCPU, atMost(routeCPU.median(), 16, " ms"))
	row(fmt.Sprintf("The same during %.0f endpoint changes a second; ÷ without", rate), busyRoute, atMost(busyRoute.over(route), 1.5, "×"))
	row("A new route and cluster in a table in shards; Envoy alone ÷ this", shardedRoute, atLeast(alone.over(shardedRoute), 4, "×"))
	row(fmt.Sprintf("An endpoint change among %d routes, to the first request that follows it", few), smallMove, noTarget)
	row(fmt.Sprintf("The same among %s; ÷ among %d", grouped(size.routes), few), largeMove, atMost(largeMove.over(smallMove), 2, "×"))
	row("The same: Chancery's CPU", moveCPU, noTarget)
}

// grow creates apps until there are so many, and then starts an Envoy.
func (e *estate) grow(apps int) {
	burst(e.apps, apps, func(index int) {
		e.createService(appName(index))
		e.create(routesPath, serviceRoute(appName(index), "bench", appName(index)))
	})
	e.apps = apps
	e.watch.awaitAccepted(apps)
	e.proxy = startEnvoy()
	e.rest()
}

func (e *estate) rest() {
	e.chancery.settle()
	e.proxy.settle()
}

// moveEndpoints times changes to the first few apps, from the API server's reply. Each is moved back afterwards.
func (e *estate) moveEndpoints(apps, changes int) (times, cpu sample) {
	for change := range changes + changes%2 {
		name, from, to := appName(change/2%apps), backendPorts[change%2], backendPorts[1-change%2]
		probe(name, from, from)
		e.proxy.settle()
		cpu.addTime(e.chancery.cost(func() {
			e.moveEndpoint(name, to)
			times.addTime(probe(name, from, to))
		}))
	}
	return times, cpu
}

// prepareApp creates all of one more app but its route.
func (e *estate) prepareApp() string {
	name := appName(e.apps)
	e.apps++
	e.createService(name)
	// The churn never lets a process rest, so every route gets the same pause instead.
	time.Sleep(300 * time.Millisecond)
	return name
}

// addRoute returns the time from the API server's reply to the first 200.
func (e *estate) addRoute(name string) time.Duration {
	e.create(routesPath, serviceRoute(name, "bench", name))
	return probeNewRoute(name)
}

// applyTableAlone adds a route to a known cluster, and keeps the new table from Envoy until all else is at rest.
func (e *estate) applyTableAlone() time.Duration {
	name := fmt.Sprint("alone-", e.apps)
	e.rest()
	e.proxy.gate.Lock()
	created := time.Now()
	e.create(routesPath, serviceRoute(name, "bench", appName(0)))
	await("the route table", func() bool { return e.proxy.lastSent.Load() > created.UnixNano() })
	e.rest()
	e.proxy.gate.Unlock()
	return probeNewRoute(name)
}

// churn moves one app's endpoint after another until it is stopped. It then checks that Envoy followed every move, and tells
// how many there were each second.
func (e *estate) churn(apps int) (stop func() float64) {
	var group sync.WaitGroup
	done, started, moves := make(chan struct{}), time.Now(), 0
	group.Go(func() {
		for ticks := time.Tick(time.Second / churnPerSecond); ; moves++ {
			select {
			case <-done:
				return
			case <-ticks:
				name, port := appName(moves%apps), backendPorts[1-moves/apps%2]
				group.Go(func() { e.moveEndpoint(name, port) })
			}
		}
	})
	return func() float64 {
		close(done)
		group.Wait()
		rate := float64(moves) / time.Since(started).Seconds()
		require(rate >= 0.95*churnPerSecond, "only %.0f endpoints were moved each second", rate)
		for move := max(0, moves-apps); move < moves; move++ {
			probe(appName(move%apps), backendPorts[move/apps%2], backendPorts[1-move/apps%2])
		}
		return rate
	}
}
