// What a route edit costs Envoy in a large table: whole, in shards, and beside routes that every host falls back to.

package main

import (
	"fmt"
	"strings"
)

var inShards = fmt.Sprintf(onGateway, "ListenerPolicy", "shardedRoutes: {}")

func hostlessRoutes() (all string) {
	for n := range 50 {
		all += "---\n" + onHost(90000+n, "[]")
	}
	return all
}

func tables(size size) {
	startBackends()
	whole, sharded, wide := shape{app: hostedApp}, shape{app: hostedApp, more: inShards}, shape{app: hostedApp, more: hostlessRoutes()}
	few := size.routes / 100
	small, large, split := whole.measure("small", few, size), whole.measure("large", size.routes, size), sharded.measure("split", size.routes, size)
	table("A route edit", "", grouped(few)+" hosts", grouped(size.routes)+" hosts", "The same in shards")
	row("Envoy's CPU; last ÷ first", small.editInProxy, large.editInProxy, split.editInProxy, atMost(split.editInProxy.over(small.editInProxy), 4, "×"))
	row("Time until it is live", small.live, large.live, split.live, noTarget)
	perRoute := func(many, fewer sample) float64 {
		return 1024 * (many.median() - fewer.median()) / float64(size.routes-few)
	}
	row("Envoy's memory; middle, for each route", small.inProxy, large.inProxy, split.inProxy, atMost(perRoute(large.inProxy, small.inProxy), 22.5, " KiB"))
	row("Chancery's memory; middle, for each route", small.own, large.own, split.own, atMost(perRoute(large.own, small.own), 5, " KiB"))

	hosts := size.routes * 2 / 5
	without, with := whole.measure("without", hosts, size), wide.measure("with", hosts, size)
	table(grouped(hosts)+" hosts, and 50 routes without a hostname", "", "Without those", "With them")
	row("A route edit: time until it is live", without.live, with.live, atMost(with.live.over(without.live), 2, "×"))
	row("A route edit: Envoy's CPU", without.editInProxy, with.editInProxy, noTarget)
	row("Envoy's memory", without.inProxy, with.inProxy, atMost(with.inProxy.over(without.inProxy), 2, "×"))
	row("Chancery's memory", without.own, with.own, atMost(with.own.over(without.own), 2, "×"))

	table("Requests for each second of Envoy's CPU, among "+grouped(hosts)+" hosts", "", "Without", "With")
	for _, other := range []struct {
		name string
		shape
	}{{"Shards", sharded}, {"50 routes without a hostname", wide}} {
		var pair [2]*contender
		for side, own := range []shape{whole, other.shape} {
			folder, edit := own.write(fmt.Sprint(other.name, side), hosts)
			edit("/api")
			// Among hosts that share their wider routes, one that sorts last is tried last.
			last := strings.Replace(routeManifest("last", "bench", "/api", "{name: probe, port: 80}"), hostOf("last"), hostOf(appName(hosts-1)+"z"), 1)
			save(fmt.Sprint(other.name, side, "/last.yaml"), last)
			pair[side] = contend(*chanceryBin, folder, side)
			pair[side].host = hostOf(appName(hosts-1) + "z")
		}
		ratios := alternate(pair)
		row(other.name, pair[0].rate, pair[1].rate, atLeast(ratios.median(), 97, "%"))
		pair[0].stop()
		pair[1].stop()
	}
}
