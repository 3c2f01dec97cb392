// Memory while routes are created and deleted without end, and one client has stopped reading.

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	xds "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
)

const deafID = "deaf-client"

func churn(size size) {
	c := startCluster()
	defer c.stop()
	c.createService("shared")
	chancery := c.serve()
	defer chancery.kill()
	watch, proxy := c.watchRoutes(), startEnvoy()
	defer proxy.stop()
	defer connectDeaf().Close()

	var resident sample
	routes := 0
	for started := time.Now(); time.Since(started) < size.churn || len(resident.values) < 3; {
		burst(routes, routes+size.burst, func(index int) { c.create(routesPath, serviceRoute(appName(index), "bench", "shared")) })
		routes += size.burst
		watch.awaitAccepted(routes)
		probeNewRoute(appName(routes - 1))
		resident.addMemory(chancery.residentKiB())
		c.call("DELETE", routesPath, "", "")
		probe(appName(routes-1), backendPorts[0], 0)
	}
	require(strings.Contains(get("http://"+debugAddress+"/debug/nodes"), deafID), "the client that does not read was dropped")

	rounds := len(resident.values)
	third := func(index int) sample {
		return sample{resident.unit, resident.values[index*rounds/3 : (index+1)*rounds/3]}
	}
	title := fmt.Sprintf("%s new routes created and deleted %d times in %s", grouped(size.burst), rounds, size.churn)
	table(title, "", "First third", "Second third", "Last third")
	row("Resident; last ÷ second", third(0), third(1), third(2), atMost(third(2).over(third(1)), 1.1, "×"))
}

// connectDeaf subscribes to clusters, listeners and routes, and never reads. It still answers pings, so it is not dropped.
func connectDeaf() *grpc.ClientConn {
	const window = 64 << 10
	authority, token := proxyCredentials()
	connection := must(grpc.NewClient("passthrough:///"+xdsAddress, grpc.WithStaticStreamWindowSize(window),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: trusting(authority)}))))
	call := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+token)
	deaf := deltaStream{must(discovery.NewAggregatedDiscoveryServiceClient(connection).DeltaAggregatedResources(call))}
	check(deaf.request(&corev3.Node{Id: deafID, Cluster: gatewayName}, response{typeURL: xds.ClusterType}, nil))
	check(deaf.request(nil, response{typeURL: xds.ListenerType}, nil))
	check(deaf.request(nil, response{typeURL: xds.RouteType}, []string{routeTableName}))
	return connection
}
