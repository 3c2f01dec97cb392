// Serving xDS to many clients: beside go-control-plane, and as the fleet grows.

package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	xds "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// changesPerRun is small, since each takes the peer seconds.
const changesPerRun = 3

// server is a running control plane that holds a site.
type server interface {
	// moveEndpoints changes one load assignment, and waits until the whole fleet has it.
	moveEndpoints(*fleet)
	verify(configuration)
	// collect has the server give back what memory it can.
	collect()
}

func (*site) collect() {}

type costs struct {
	connectCPU, connectTime, changeCPU, changeTime sample
	peak, steady, collected, unloaded              sample
}

// measure adds one run, and ends the process.
func (c *costs) measure(p *process, s server, clients int, variant variant) {
	defer p.kill()
	p.settle()
	c.unloaded.addMemory(p.residentKiB())
	var f *fleet
	c.connectCPU.addTime(p.cost(func() { c.connectTime.addTime(timed(func() { f = connect(clients, variant) })) }))
	defer f.close()
	c.peak.addMemory(p.peakKiB())
	s.verify(f.configuration())
	for range changesPerRun {
		c.changeCPU.addTime(p.cost(func() { c.changeTime.addTime(timed(func() { s.moveEndpoints(f) })) }))
		s.verify(f.configuration())
	}
	c.steady.addMemory(p.residentKiB())
	s.collect()
	c.collected.addMemory(p.residentKiB())
}

func serving(size size) {
	site := newSite(size.clusters)
	chancery := site.serve()
	scout := connect(1, sotw)
	resources := scout.configuration()
	site.verify(resources)
	scout.close()
	chancery.kill()

	for _, variant := range []variant{delta, sotw} {
		var ours, snapshot, linear costs
		for range size.runs {
			ours.measure(site.serve(), site, size.clients, variant)
			for cache, costs := range map[string]*costs{"snapshot": &snapshot, "linear": &linear} {
				peer := &peer{held: maps.Clone(resources)}
				costs.measure(peer.serve(cache), peer, size.clients, variant)
			}
		}
		title := fmt.Sprintf("%s clusters, %s clients, %s", grouped(size.clusters), grouped(size.clients), variant)
		table(title, "", "Chancery", "Peer, snapshot cache", "Peer, linear cache")
		compare := func(label string, target float64, of func(costs) sample) {
			ratio := min(of(snapshot).over(of(ours)), of(linear).over(of(ours)))
			row(label, of(ours), of(snapshot), of(linear), atLeast(ratio, target, "×"))
		}
		compare("One endpoint change: CPU", map[bool]float64{true: 20, false: 10}[variant == delta],
			func(c costs) sample { return c.changeCPU })
		compare("One endpoint change: time", 1, func(c costs) sample { return c.changeTime })
		compare("All connect: CPU", 5, func(c costs) sample { return c.connectCPU })
		compare("All connect: time", 1, func(c costs) sample { return c.connectTime })
		compare("All connect: peak memory", 5, func(c costs) sample { return c.peak })
		compare("Steady memory", 10, func(c costs) sample { return c.steady })
		compare("The same, once the peer is made to collect and release", 10, func(c costs) sample { return c.collected })
	}
}

func largeFleet(size size) {
	fleetCosts(size, delta)
	fleetCosts(size, sotw)
}

func fleetCosts(size size, variant variant) {
	site, few, many := newSite(size.clusters/10), size.clients, size.clients*10
	var small, large costs
	for range size.runs {
		small.measure(site.serve(), site, few, variant)
		large.measure(site.serve(), site, many, variant)
	}
	table(fmt.Sprintf("%d clusters, %s: cost per client", len(site.apps), variant), "", grouped(few)+" clients", grouped(many)+" clients")
	compare := func(label, unit string, of func(c costs, index int) float64, count int) {
		var a, b sample
		for index := range count {
			a.add(of(small, index)/float64(few), unit)
			b.add(of(large, index)/float64(many), unit)
		}
		row(label, a, b, atMost(b.over(a), 1.5, "×"))
	}
	compare("Connecting: CPU", "µs", func(c costs, i int) float64 { return 1000 * c.connectCPU.values[i] }, size.runs)
	compare("One endpoint change: CPU", "µs", func(c costs, i int) float64 { return 1000 * c.changeCPU.values[i] }, size.runs*changesPerRun)
	compare("Memory", "KiB", func(c costs, i int) float64 { return 1024 * (c.steady.values[i] - c.unloaded.values[i]) }, size.runs)
}

// peer drives the program in ./peer.
type peer struct {
	held  configuration
	edits int
}

func (p *peer) serve(cache string) *process {
	var all discovery.DiscoveryResponse
	for _, message := range p.held {
		all.Resources = append(all.Resources, must(anypb.New(message)))
	}
	file := save("resources.binpb", string(must(proto.Marshal(&all))))
	process := start(peerBin, "-cache", cache, "-resources", file, "-xds", xdsAddress, "-control", healthAddress)
	awaitReady("http://" + healthAddress + "/readyz")
	return process
}

func (p *peer) moveEndpoints(f *fleet) {
	p.edits++
	port := 10000 + p.edits
	for name, message := range p.held {
		if name.typeURL == xds.EndpointType {
			p.held[name] = withPort(message, port)
			f.deliver(hasPort(port), func() { p.post("/assignment", must(proto.Marshal(p.held[name]))) })
			return
		}
	}
}

func (p *peer) verify(held configuration) {
	require(maps.EqualFunc(held, p.held, proto.Equal), "the clients do not hold what the peer was given")
}

func (p *peer) collect() { p.post("/collect", nil) }

func (p *peer) post(path string, body []byte) {
	response := must(http.Post("http://"+healthAddress+path, "application/protobuf", bytes.NewReader(body)))
	check(response.Body.Close())
	require(response.StatusCode == http.StatusOK, "the peer answers %s with %s", path, response.Status)
}
