// Peer is a small control plane on go-control-plane, which serves a file of resources to every client.
//
// It is set up to cost as little as the library allows: all clients share one snapshot or one cache for each type,
// and a change replaces only the one load assignment.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"runtime/debug"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	xds "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

var (
	cacheKind      = flag.String("cache", "", "snapshot or linear")
	resourcesFile  = flag.String("resources", "", "an encoded DiscoveryResponse with resources of every type")
	xdsAddress     = flag.String("xds", "", "where clients connect")
	controlAddress = flag.String("control", "", "where the benchmark sends changes")
)

type (
	byType = map[string][]types.Resource
	update = func(*endpointv3.ClusterLoadAssignment) error
)

func main() {
	flag.Parse()
	caches := map[string]func(byType) (cache.Cache, update){"snapshot": snapshotCache, "linear": linearCaches}
	resources, change := caches[*cacheKind](load(*resourcesFile))

	ads := grpc.NewServer()
	discovery.RegisterAggregatedDiscoveryServiceServer(ads, server.NewServer(context.Background(), resources, nil))
	listener := must(net.Listen("tcp", *xdsAddress))
	go func() { check(ads.Serve(listener)) }()

	http.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/assignment", func(_ http.ResponseWriter, request *http.Request) {
		var assignment endpointv3.ClusterLoadAssignment
		check(proto.Unmarshal(must(io.ReadAll(request.Body)), &assignment))
		check(change(&assignment))
	})
	http.HandleFunc("/collect", func(http.ResponseWriter, *http.Request) {
		// The second collection empties the buffer pools.
		debug.FreeOSMemory()
		debug.FreeOSMemory()
	})
	check(http.ListenAndServe(*controlAddress, nil))
}

func load(path string) byType {
	var file discovery.DiscoveryResponse
	check(proto.Unmarshal(must(os.ReadFile(path)), &file))
	all := byType{}
	for _, body := range file.Resources {
		all[body.TypeUrl] = append(all[body.TypeUrl], must(body.UnmarshalNew()))
	}
	return all
}

type oneGroup struct{}

func (oneGroup) ID(*corev3.Node) string { return "" }

func snapshotCache(all byType) (cache.Cache, update) {
	snapshots := cache.NewSnapshotCache(true, oneGroup{}, nil, cache.WithReuseUnchangedResources())
	current, version := must(cache.NewSnapshot("0", all)), 0
	check(snapshots.SetSnapshot(context.Background(), "", current))
	return snapshots, func(assignment *endpointv3.ClusterLoadAssignment) error {
		version++
		// The other types keep their version, so they are not sent again.
		current = &cache.Snapshot{Resources: current.Resources}
		assignments := maps.Clone(current.Resources[types.Endpoint].Items)
		assignments[assignment.ClusterName] = types.ResourceWithTTL{Resource: assignment}
		current.Resources[types.Endpoint] = cache.Resources{Version: fmt.Sprint(version), Items: assignments}
		return snapshots.SetSnapshot(context.Background(), "", current)
	}
}

func linearCaches(all byType) (cache.Cache, update) {
	mux := &cache.MuxCache{
		Classify:      (*cache.Request).GetTypeUrl,
		ClassifyDelta: (*cache.DeltaRequest).GetTypeUrl,
		Caches:        map[string]cache.Cache{},
	}
	for typeURL, resources := range all {
		mux.Caches[typeURL] = cache.NewLinearCache(typeURL, cache.WithInitialResources(cache.IndexRawResourcesByName(resources)))
	}
	return mux, func(assignment *endpointv3.ClusterLoadAssignment) error {
		return mux.Caches[xds.EndpointType].(*cache.LinearCache).UpdateResource(assignment.ClusterName, assignment)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
