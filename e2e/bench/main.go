// Bench measures a release build of Chancery from outside, and prints each result beside its target as Markdown.
//
// A wrong answer from a server ends the run with an error. A missed target is only reported.
// Run it from the repository's root, as `make bench` does.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// size holds every count that differs between a quick run and a full one.
type size struct {
	runs, changes     int // How often a server is started, and how often each kind of change is made to it.
	clusters, clients int
	routes            int // The cases also take a hundredth, a tenth and ten times of this.
	added, burst      int
	idle, churn       time.Duration
}

var sizes = map[string]size{
	"quick": {
		runs: 1, changes: 5, clusters: 200, clients: 200, routes: 500, added: 200, burst: 100,
		idle: 5 * time.Second, churn: 20 * time.Second,
	},
	"full": {
		runs: 3, changes: 21, clusters: 1000, clients: 1000, routes: 5000, added: 3000, burst: 1000,
		idle: time.Minute, churn: 10 * time.Minute,
	},
}

type benchmark struct {
	name string
	run  func(size)
}

var benchmarks = []benchmark{
	{"serving", serving},
	{"fleet", largeFleet},
	{"files", files},
	{"cluster", largeCluster},
	{"rivals", rivals},
	{"growth", growth},
	{"status", statusBurst},
	{"unrelated", unrelated},
	{"churn", churn},
	{"ingresses", ingresses},
	{"tables", tables},
	{"shapes", shapes},
	{"revisions", twoRevisions},
	{"baseline", baseline},
}

var (
	sizeName    = flag.String("size", "quick", "quick or full")
	chanceryBin = flag.String("chancery", "target/release/chancery", "the binary to measure")
	baselineBin = flag.String("baseline", "", "another build, for the case baseline")
)

const (
	peerBin       = "target/bench/peer"
	envoyBin      = ".tools/bin/envoy"
	kubernetesBin = ".tools/kubernetes/bin/"
	gatewayCRDs   = ".tools/gateway-api/v1.7.0/config/crd/standard/"

	// Every address here is in the run's own network namespace. An EndpointSlice may not name 127.0.0.1.
	nodeIP        = "10.244.0.1"
	xdsAddress    = "127.0.0.1:18000"
	debugAddress  = "127.0.0.1:18001"
	healthAddress = "127.0.0.1:18002"
)

// scratch holds manifests and logs. It is set only inside the namespace.
var scratch = os.Getenv("BENCH_SCRATCH")

func main() {
	log.SetFlags(log.Ltime)
	flag.Parse()
	size, known := sizes[*sizeName]
	require(known, "-size is quick or full")
	for _, name := range flag.Args() {
		require(slices.ContainsFunc(benchmarks, func(b benchmark) bool { return b.name == name }), "there is no case %q", name)
	}
	if scratch == "" {
		isolate()
		return
	}
	output("ip", "link", "set", "lo", "up")
	output("ip", "address", "add", nodeIP, "dev", "lo")
	for _, benchmark := range benchmarks {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), benchmark.name) {
			started := time.Now()
			benchmark.run(size)
			log.Printf("%s took %s", benchmark.name, time.Since(started).Round(time.Second))
		}
	}
}

// isolate runs this program again in a network namespace with no way out, where every port is free.
func isolate() {
	folder := must(os.MkdirTemp("", "chancery-bench-"))
	self := exec.Command(must(os.Executable()), os.Args[1:]...)
	self.Env = append(os.Environ(), "BENCH_SCRATCH="+folder, "PATH="+os.Getenv("PATH")+":/usr/sbin")
	self.Stdout, self.Stderr = os.Stdout, os.Stderr
	self.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	err := self.Run()
	require(err == nil, "the run failed (%v); its logs are in %s", err, folder)
	check(os.RemoveAll(folder))
}

func require(holds bool, format string, arguments ...any) {
	if !holds {
		log.Fatal("bench: " + fmt.Sprintf(format, arguments...))
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
