// What a Gateway without policies costs under this build, beside another: in requests through Envoy, and in memory.

package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// contender is one build with a proxy of its own.
type contender struct {
	chancery, envoy    *process
	url, host          string
	rate, own, inProxy sample
}

const (
	baselineRounds  = 41
	baselineClients = 8
	// baselineRequests are those of one client in one round. Rounds are short, so that both builds meet the same noise.
	baselineRequests = 500
)

func baseline(size size) {
	if *baselineBin == "" {
		fmt.Println("\nThe case `baseline` needs BASELINE=PATH, another build to compare with.")
		return
	}
	startBackends()
	small, large := baselineSite(size.routes/10), baselineSite(size.routes)
	var builds [2]*contender
	for index, program := range []string{*baselineBin, *chanceryBin} {
		few := contend(program, small, index)
		own, inProxy := few.chancery.residentKiB(), few.envoy.residentKiB()
		few.stop()
		c, added := contend(program, large, index), float64(size.routes-size.routes/10)
		defer c.stop()
		c.own.add(float64(c.chancery.residentKiB()-own)/added, "KiB")
		c.inProxy.add(float64(c.envoy.residentKiB()-inProxy)/added, "KiB")
		builds[index] = c
	}
	ratios := alternate(builds)
	other, this := builds[0], builds[1]
	table("A Gateway without policies, at "+grouped(size.routes)+" routes", "", "The other build", "This build")
	row("Requests for each second of Envoy's CPU", other.rate, this.rate, atLeast(ratios.median(), 97, "%"))
	row("Chancery's memory for each route", other.own, this.own, atMost(100*this.own.over(other.own), 103, "%"))
	row("Envoy's memory for each route", other.inProxy, this.inProxy, atMost(100*this.inProxy.over(other.inProxy), 103, "%"))
}

// alternate loads both in turn, and returns the second's rate in each round as a percentage of the first's.
func alternate(pair [2]*contender) (ratios sample) {
	for round := range baselineRounds {
		pair[round%2].load()
		pair[1-round%2].load()
		ratios.add(100*pair[1].rate.values[round]/pair[0].rate.values[round], "%")
	}
	return ratios
}

// baselineSite returns a folder whose first app leads to a real server.
func baselineSite(routes int) string {
	site := newSite(routes)
	real := appFile(appName(0), "/api", backendPorts[0])
	real = strings.Replace(real[:strings.Index(real, "    - {address: 10.0.0.2")], "10.0.0.1", nodeIP, 1)
	save(site.folder+"/"+appName(0)+".yaml", real)
	return filepath.Join(scratch, site.folder)
}

// contend serves a folder at a loopback address that the other build does not use.
func contend(program, folder string, index int) *contender {
	ip := fmt.Sprint("127.0.1.", index+1)
	c := &contender{url: fmt.Sprint("http://", ip, ":", gatewayPort, "/api"), host: hostOf(appName(0))}
	c.chancery = start(program, "serve", "--files", folder, "--state-dir", folder+ip, "--bind-address", ip,
		"--xds-address", ip+":18000", "--debug-address", ip+":18001", "--metrics-address", ip+":18002")
	awaitReady("http://" + ip + ":18002/readyz")
	admin := fmt.Sprint(9901 + index)
	bootstrap := output(program, "bootstrap", "--gateway", gatewayName, "--xds-server", ip+":18000", "--admin-port", admin)
	c.envoy = start(envoyBin, "--config-path", save(ip+".yaml", bootstrap), "--concurrency", "1", "--disable-hot-restart")
	awaitReady("http://127.0.0.1:" + admin + "/ready")
	c.chancery.settle()
	return c
}

func (c *contender) stop() {
	c.envoy.kill()
	c.chancery.kill()
}

// load runs one round. The clients and the backend share the machine with Envoy, so its worker's CPU is the clock.
func (c *contender) load() {
	worker := func() time.Duration { return c.envoy.threadCPU("wrk:worker_0") }
	before := worker()
	var clients sync.WaitGroup
	for range baselineClients {
		clients.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			request := must(http.NewRequest("GET", c.url, nil))
			request.Host = c.host
			for range baselineRequests {
				response := must(client.Do(request))
				must(io.Copy(io.Discard, response.Body))
				check(response.Body.Close())
				require(response.StatusCode == http.StatusOK, "%s answers %s", c.url, response.Status)
			}
		})
	}
	clients.Wait()
	c.rate.add(baselineClients*baselineRequests/(worker()-before).Seconds(), "/s")
}
