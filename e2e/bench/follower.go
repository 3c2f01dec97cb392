// A delta client of any control plane, which follows listeners to routes and clusters to endpoints as Envoy does.

package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	xds "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// access is how a proxy reaches a control plane.
type access struct {
	address     string
	credentials credentials.TransportCredentials
	token       string
	node        *corev3.Node
}

type follower struct {
	close context.CancelFunc
	sync.Mutex
	// seen holds, by the suffix that they share, the hosts of the route tables and the assignments with an endpoint on a port.
	seen map[string]map[string]bool
}

// follow connects again for as long as it is refused.
func follow(to access) *follower {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+to.token))
	f := &follower{close: cancel, seen: map[string]map[string]bool{}}
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			connection := must(grpc.NewClient("passthrough:///"+to.address, grpc.WithTransportCredentials(to.credentials),
				grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30))))
			if stream, err := discovery.NewAggregatedDiscoveryServiceClient(connection).DeltaAggregatedResources(ctx); err == nil {
				f.listen(stream, to.node)
			}
			check(connection.Close())
		}
	}()
	return f
}

func (f *follower) count(suffix string, wanted int) bool {
	f.Lock()
	defer f.Unlock()
	return len(f.seen[suffix]) == wanted
}

// listen returns when the stream ends. A request that cannot be sent ends it too.
func (f *follower) listen(stream discovery.AggregatedDiscoveryService_DeltaAggregatedResourcesClient, node *corev3.Node) {
	send := func(typeURL, nonce string, names []string) {
		_ = stream.Send(&discovery.DeltaDiscoveryRequest{Node: node, TypeUrl: typeURL, ResponseNonce: nonce, ResourceNamesSubscribe: names})
	}
	send(xds.ClusterType, "", nil)
	send(xds.ListenerType, "", nil)
	asked := map[key]bool{}
	for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
		news := map[string][]string{}
		for _, resource := range response.Resources {
			if resource.Resource == nil {
				continue
			}
			for _, need := range f.take(resource.Name, must(resource.Resource.UnmarshalNew())) {
				if !asked[need] && need.name != "" {
					asked[need], news[need.typeURL] = true, append(news[need.typeURL], need.name)
				}
			}
		}
		for typeURL, names := range news {
			send(typeURL, "", names)
		}
		send(response.TypeUrl, response.Nonce, nil)
	}
}

// take notes what a resource holds, and returns what it refers to.
func (f *follower) take(name string, message proto.Message) (needs []key) {
	f.Lock()
	defer f.Unlock()
	see := func(suffix, what string) {
		if f.seen[suffix] == nil {
			f.seen[suffix] = map[string]bool{}
		}
		f.seen[suffix][what] = true
	}
	switch own := message.(type) {
	case *listenerv3.Listener:
		for _, chain := range append(own.FilterChains, own.DefaultFilterChain) {
			for _, filter := range chain.GetFilters() {
				if manager := new(managerv3.HttpConnectionManager); filter.GetTypedConfig().UnmarshalTo(manager) == nil {
					needs = append(needs, key{xds.RouteType, manager.GetRds().GetRouteConfigName()})
				}
			}
		}
	case *clusterv3.Cluster:
		if eds := own.EdsClusterConfig; eds != nil {
			needs = append(needs, key{xds.EndpointType, cmp.Or(eds.ServiceName, name)})
		}
	case *routev3.RouteConfiguration:
		for _, host := range own.VirtualHosts {
			if _, domain, _ := strings.Cut(host.Domains[0], "."); len(host.Routes) > 0 {
				see("."+domain, host.Domains[0])
			}
		}
	default:
		for _, address := range addresses(message) {
			see(fmt.Sprint(":", address.GetPortValue()), name)
		}
	}
	return needs
}
