// The resources that load clients receive. Each distinct one is decoded once, however many clients get it.

package main

import (
	"sync"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	xds "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

type key struct{ typeURL, name string }

type resource struct {
	key
	// slot is the same for every version of the resource, and counts from 0.
	slot    int
	message proto.Message
	// needs is what Envoy would ask for next.
	needs []key
}

type catalog struct {
	mutex sync.Mutex
	// byBytes is keyed by the type and the encoded message.
	byBytes map[key]*resource
	slots   map[key]int
}

func newCatalog() *catalog {
	return &catalog{byBytes: map[key]*resource{}, slots: map[key]int{}}
}

func (c *catalog) decode(bodies []*anypb.Any) []*resource {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	resources := make([]*resource, len(bodies))
	for index, body := range bodies {
		if resources[index] = c.byBytes[key{body.TypeUrl, string(body.Value)}]; resources[index] != nil {
			continue
		}
		message := must(body.UnmarshalNew())
		name := key{body.TypeUrl, cache.GetResourceName(message)}
		if _, known := c.slots[name]; !known {
			c.slots[name] = len(c.slots)
		}
		resources[index] = &resource{name, c.slots[name], message, needs(message)}
		c.byBytes[key{body.TypeUrl, string(body.Value)}] = resources[index]
	}
	return resources
}

func needs(message proto.Message) (keys []key) {
	switch message := message.(type) {
	case *clusterv3.Cluster:
		keys = append(keys, key{xds.EndpointType, message.Name})
	case *listenerv3.Listener:
		var manager hcmv3.HttpConnectionManager
		chains := append(message.FilterChains, message.DefaultFilterChain)
		check(chains[0].Filters[0].GetTypedConfig().UnmarshalTo(&manager))
		for _, filter := range manager.HttpFilters {
			if filter.GetConfigDiscovery() != nil {
				keys = append(keys, key{xds.ExtensionConfigType, filter.Name})
			}
		}
		keys = append(keys, key{xds.RouteType, manager.GetRds().RouteConfigName})
	}
	return keys
}

// addresses is empty unless the message is a load assignment.
func addresses(message proto.Message) (all []*corev3.SocketAddress) {
	assignment, _ := message.(*endpointv3.ClusterLoadAssignment)
	for _, locality := range assignment.GetEndpoints() {
		for _, endpoint := range locality.LbEndpoints {
			all = append(all, endpoint.GetEndpoint().Address.GetSocketAddress())
		}
	}
	return all
}

// withPort copies a load assignment.
func withPort(assignment proto.Message, port int) proto.Message {
	moved := proto.Clone(assignment)
	for _, address := range addresses(moved) {
		address.PortSpecifier = &corev3.SocketAddress_PortValue{PortValue: uint32(port)}
	}
	return moved
}
