// A real Envoy for the cluster's Gateway, the backends behind it, and a relay that times what Chancery sends it.

package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	relayAddress = "127.0.0.1:18010"
	// probePause is the time between two requests that wait for a change, and so the resolution of its timing.
	probePause = 500 * time.Microsecond
)

// backendPorts are those of two servers, each of which answers with its own.
var backendPorts = [2]int{9001, 9002}

var startBackends = sync.OnceFunc(func() {
	for _, port := range backendPorts {
		answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, port) }
		go http.Serve(must(net.Listen("tcp", fmt.Sprint(nodeIP, ":", port))), http.HandlerFunc(answer))
	}
})

type envoy struct {
	*process
	relay net.Listener
	// lastSent is when configuration last came from Chancery, in Unix nanoseconds.
	lastSent atomic.Int64
	// gate holds that back from Envoy while it is locked.
	gate sync.Mutex
}

// startEnvoy returns one that has its configuration, which it gets as a pod would: over delta, with TLS and a token.
func startEnvoy() *envoy {
	startBackends()
	visitor = newVisitor()
	authority, token := proxyCredentials()
	bootstrap := output(*chanceryBin, "bootstrap", "--gateway", gatewayName, "--xds-server", relayAddress,
		"--tls-ca", save("ca.crt", string(authority)), "--token-file", save("token", token))
	e := &envoy{relay: must(net.Listen("tcp", relayAddress))}
	go func() {
		for connection, err := e.relay.Accept(); err == nil; connection, err = e.relay.Accept() {
			go e.forward(connection)
		}
	}()
	e.process = start(envoyBin, "--config-path", save("envoy.yaml", bootstrap), "--concurrency", "1", "--disable-hot-restart")
	awaitReady("http://127.0.0.1:9901/ready")
	return e
}

func proxyCredentials() (authority []byte, token string) {
	encoded := kubectl("get", "--namespace", "chancery-system", "secret/chancery-ca", "--output", `jsonpath={.data.tls\.crt}`)
	token = kubectl("create", "token", "envoy", "--audience", "chancery.dev/gateway-controller")
	return must(base64.StdEncoding.DecodeString(encoded)), strings.TrimSpace(token)
}

func (e *envoy) stop() {
	e.kill()
	check(e.relay.Close())
}

func (e *envoy) forward(proxy net.Conn) {
	// The bytes are encrypted, so only their number tells configuration from HTTP/2's own frames.
	const largestControlFrames = 128
	defer proxy.Close()
	chancery, err := net.Dial("tcp", xdsAddress)
	if err != nil {
		return
	}
	go func() {
		defer chancery.Close()
		_, _ = io.Copy(chancery, proxy)
	}()
	buffer := make([]byte, 4<<20)
	for err == nil {
		var count int
		if count, err = chancery.Read(buffer); count > largestControlFrames {
			e.lastSent.Store(time.Now().UnixNano())
		}
		e.gate.Lock()
		_, _ = proxy.Write(buffer[:count])
		e.gate.Unlock()
	}
}

// visitor sends the requests for the latest Envoy.
var visitor *http.Client

// newVisitor connects only once. Go would otherwise hide a lost connection, by sending the request again on another.
func newVisitor() *http.Client {
	var hasConnected atomic.Bool
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		require(!hasConnected.Swap(true), "Envoy closed the connection")
		return net.Dial(network, address)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, MaxConnsPerHost: 1}}
}

// answerer is the port of the backend that answers for an app, or 0 for a 404. Any other outcome fails the run.
func answerer(app string) int {
	request := must(http.NewRequest("GET", fmt.Sprint("http://127.0.0.1:", gatewayPort), nil))
	request.Host = hostOf(app)
	response := must(visitor.Do(request))
	defer response.Body.Close()
	body := string(must(io.ReadAll(response.Body)))
	if response.StatusCode == http.StatusNotFound {
		return 0
	}
	require(response.StatusCode == http.StatusOK, "%s answers %s: %s", app, response.Status, body)
	return must(strconv.Atoi(body))
}

// probe sends requests for an app until the backend `to` answers in place of `from`, and returns how long that took.
func probe(app string, from, to int) time.Duration {
	started := time.Now()
	for port := answerer(app); port != to; port = answerer(app) {
		require(port == from && time.Since(started) < patience, "%s is answered by %d, not %d", app, port, to)
		// Go's own timers round up to a millisecond.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: int64(probePause)}, nil)
	}
	return time.Since(started)
}

func probeNewRoute(app string) time.Duration { return probe(app, 0, backendPorts[0]) }
