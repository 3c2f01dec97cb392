// End to end as a route table grows: routes are added one by one, and each is probed until it answers.

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func growth(size size) {
	c := startCluster()
	defer c.stop()
	c.createService("shared")
	defer c.serve().kill()
	watch, proxy := c.watchRoutes(), startEnvoy()
	defer proxy.stop()

	var total, ours sample
	for index := range size.added {
		name := appName(index)
		var replied time.Time
		total.addTime(timed(func() {
			c.create(routesPath, serviceRoute(name, "bench", "shared"))
			replied = time.Now()
			probeNewRoute(name)
		}))
		sent := time.Unix(0, proxy.lastSent.Load())
		var seen any
		await("the route's event", func() (known bool) { seen, known = watch.seen.Load(name); return known })
		// The event can reach Chancery before it reaches this program, so the API server's reply counts if that is earlier.
		ours.addTime(max(0, sent.Sub(seen.(time.Time)), sent.Sub(replied)))
		require(answerer(appName(index/2)) == backendPorts[0], "an earlier route is gone")
	}

	table(grouped(size.added)+" routes added one by one, with no failed request", "", "Measured")
	row("From the request to create a route to its first 200", total, noTarget)
	row("Of that, from the watch event to the last byte sent; share of the sum", ours, atMost(100*sum(ours)/sum(total), 20, "%"))
	chart(total, ours)
}

func sum(s sample) (total float64) {
	for _, value := range s.values {
		total += value
	}
	return total
}

// chart draws the medians of each tenth of the routes, one series in front of the other.
func chart(series ...sample) {
	const bars = 10
	width := len(series[0].values) / bars
	var ends []string
	for bar := range bars {
		ends = append(ends, fmt.Sprint((bar+1)*width))
	}
	fmt.Printf("\n```mermaid\nxychart-beta\n  x-axis \"Routes\" [%s]\n  y-axis \"Milliseconds\"\n", strings.Join(ends, ", "))
	for _, s := range series {
		var medians []string
		for values := range slices.Chunk(s.values, width) {
			medians = append(medians, fmt.Sprintf("%.1f", sample{values: values}.median()))
		}
		fmt.Printf("  bar [%s]\n", strings.Join(medians, ", "))
	}
	fmt.Println("```")
}
